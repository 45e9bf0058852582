#include "windows.h"

#include <math.h>

#include "exponential.h"

INLINE double smaller(double a, double b) { return a < b ? a : b; }
INLINE double larger(double a, double b) { return a > b ? a : b; }
INLINE double square(double x) { return x * x; }
INLINE double cube(double x) { return x * x * x; }

static void squared_distances(const double *columns, ptrdiff_t step, const double *query,
                              const double *inverse, ptrdiff_t d, double p, double *restrict out,
                              ptrdiff_t n) {
    for (ptrdiff_t k = 0; k < d; k++) {
        const double *x = columns + k * step, centre = query[k], factor = inverse[k];
        if (k == 0 && (p != 1 || d == 1))
            for (ptrdiff_t j = 0; j < n; j++)
                out[j] = smaller(square((x[j] - centre) * factor), FAR_AWAY);
        else if (p == 2)
            for (ptrdiff_t j = 0; j < n; j++)
                out[j] = smaller(out[j] + square((x[j] - centre) * factor), FAR_AWAY);
        else if (p == 1)
            for (ptrdiff_t j = 0; j < n; j++)
                out[j] = (k ? out[j] : 0) + fabs(x[j] - centre) * factor;
        else
            for (ptrdiff_t j = 0; j < n; j++)
                out[j] = smaller(larger(out[j], square((x[j] - centre) * factor)), FAR_AWAY);
    }
    if (p == 1 && d > 1)
        for (ptrdiff_t j = 0; j < n; j++) out[j] = smaller(square(out[j]), FAR_AWAY);
}

/* cos(πt/2) / (1 − t²), by its Taylor series in s = t². With its root divided out, the cosine keeps
   its relative accuracy up to the edge of the window. */
INLINE double cosine_quotient(double s) {
    double sum = 1.8278159503151055e-17;
    sum = sum * s - 3.4194610195954536e-15;
    sum = sum * s + 5.260205590538665e-13;
    sum = sum * s - 6.513361059074082e-11;
    sum = sum * s + 6.321469473201108e-09;
    sum = sum * s - 4.6476600840861586e-07;
    sum = sum * s + 2.4737276364651986e-05;
    sum = sum * s - 0.0008945229984747743;
    sum = sum * s + 0.019968957764878184;
    sum = sum * s - 0.2337005501361698;
    return sum * s + 1;
}

/* exp(−x), or 0 from x = depth on. Products with smaller heights might be subnormal, and slow. */
INLINE double decay(double x, double depth) {
    return power_of_two(x < depth ? -LOG2_E * x : -1023.0);
}

#ifdef _MSC_VER
#define SUM_IN_ANY_ORDER __pragma(omp simd reduction(+ : total))
#else
#define SUM_IN_ANY_ORDER _Pragma("omp simd reduction(+ : total)")
#endif

/* A loop for each profile, with the height as an expression in the squared distance s. */
#define WEIGH(height)                                  \
    SUM_IN_ANY_ORDER                                   \
    for (ptrdiff_t j = 0; j < n; j++) {                \
        const double s = squared[j];                   \
        total += out[j] = weights[j] * (height);       \
    }                                                  \
    break

static double weigh(Profile profile, double h, double nearest, double depth, const double *squared,
                    const double *weights, double *restrict out, ptrdiff_t n) {
    const double h2 = h * h, inverse = 1 / h2, rate = 1 / h, root = sqrt(nearest);
    double total = 0;
    /* Subtracting before dividing gives exactly 0 on the edge of a compact window. */
    switch (profile) {
    case GAUSSIAN: WEIGH(decay((s - nearest) * (0.5 * inverse), depth));
    case EXPONENTIAL: WEIGH(decay((sqrt(s) - root) * rate, depth));
    case TOPHAT: WEIGH(s < h2 ? 1.0 : 0.0);
    case PARZEN: WEIGH(s <= h2 ? 1.0 : 0.0);
    case EPANECHNIKOV: WEIGH(larger(h2 - s, 0) * inverse);
    case BIWEIGHT: WEIGH(square(larger(h2 - s, 0) * inverse));
    case LINEAR: WEIGH(larger(h - sqrt(s), 0) * rate);
    case TRICUBE: WEIGH(s < h2 ? cube(larger(1 - cube(sqrt(s) * rate), 0)) : 0.0);
    case COSINE: WEIGH(larger(h2 - s, 0) * inverse * cosine_quotient(smaller(s * inverse, 1)));
    }
    return total;
}

static void offsets(const double *x, double origin, double unit, double *out, ptrdiff_t n) {
#pragma omp simd
    for (ptrdiff_t j = 0; j < n; j++) out[j] = (x[j] - origin) * unit;
}

static void multiply(const double *x, const double *y, double *out, ptrdiff_t n) {
#pragma omp simd
    for (ptrdiff_t j = 0; j < n; j++) out[j] = x[j] * y[j];
}

const Windows AT_LEVEL(windows_at) = {squared_distances, weigh, offsets, multiply};
