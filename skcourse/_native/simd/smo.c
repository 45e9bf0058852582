/* A maximum vectorises and an argmax does not. So each scan keeps LANES running maxima, lane l over
the entries l, l + LANES, …, and then searches the winning lane alone.

Values within TIE of the best count as equal, and their positions decide. Exact ties are common,
and if rounding broke them, shifting or rescaling the data would change the path of the solver.
*/
#include "smo.h"

#include <math.h>

#define LANES 16
#define TIE 1e-7

INLINE double larger(double a, double b) { return a > b ? a : b; }

INLINE double largest(const double *lanes) {
    double quarter[4];
    for (int l = 0; l < 4; l++)
        quarter[l] = larger(larger(lanes[l], lanes[l + 4]), larger(lanes[l + 8], lanes[l + 12]));
    return larger(larger(quarter[0], quarter[2]), larger(quarter[1], quarter[3]));
}

INLINE int first_lane(const double *lanes, double threshold) {
    int first = LANES;
#pragma omp simd reduction(min : first)
    for (int l = 0; l < LANES; l++) {
        const int lane = lanes[l] >= threshold ? l : LANES - 1;
        first = lane < first ? lane : first;
    }
    return first;
}

INLINE void update_run(ptrdiff_t length, double *restrict residual, const double *up,
                       const double *low, double step, const double *row_i, const double *row_j,
                       double *restrict tops, double *restrict depths) {
#pragma omp simd
    for (ptrdiff_t l = 0; l < length; l++) {
        const double value = residual[l] - step * (row_i[l] - row_j[l]);
        residual[l] = value;
        tops[l] = larger(value + up[l], tops[l]);
        depths[l] = larger(-value - low[l], depths[l]);
    }
}

static ptrdiff_t update_and_select(ptrdiff_t n, double *residual, const double *up,
                                   const double *low, double step, const double *row_i,
                                   const double *row_j, double *violation) {
    double tops[LANES], depths[LANES];
    for (int l = 0; l < LANES; l++) tops[l] = depths[l] = -INFINITY;
    ptrdiff_t k = 0;
    for (; k + LANES <= n; k += LANES)
        update_run(LANES, residual + k, up + k, low + k, step, row_i + k, row_j + k, tops, depths);
    update_run(n - k, residual + k, up + k, low + k, step, row_i + k, row_j + k, tops, depths);

    const double top = largest(tops);
    *violation = top + largest(depths);
    const double threshold = top - TIE * *violation;
    ptrdiff_t i = -1;
    for (k = first_lane(tops, threshold); k < n; k += LANES)
        i = residual[k] + up[k] >= threshold ? k : i;
    return i;
}

/* Twice the rise of the objective from an unclipped step. */
INLINE double gain(double slope, double curvature, double tau) {
    slope = larger(slope, 0.0);
    return slope * slope / larger(curvature, tau);
}

#define GAIN(k) gain(top - (residual[k] + low[k]), diagonal_i + diagonal[k] - 2 * row_i[k], tau)

static ptrdiff_t select_partner(ptrdiff_t n, const double *residual, const double *low,
                                const double *diagonal, const double *row_i, double diagonal_i,
                                double top, double tau) {
    double gains[LANES] = {0};
    ptrdiff_t k = 0;
    for (; k + LANES <= n; k += LANES) {
#pragma omp simd
        for (ptrdiff_t l = 0; l < LANES; l++) gains[l] = larger(GAIN(k + l), gains[l]);
    }
#pragma omp simd
    for (ptrdiff_t l = 0; l < n - k; l++) gains[l] = larger(GAIN(k + l), gains[l]);

    const double threshold = (1 - TIE) * largest(gains);
    ptrdiff_t j = -1;
    for (k = first_lane(gains, threshold); k < n; k += LANES) j = GAIN(k) >= threshold ? k : j;
    return threshold > 0 ? j : -1;
}

const Scans AT_LEVEL(scans_at) = {update_and_select, select_partner};
