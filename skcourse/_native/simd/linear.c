#include "linear.h"

#include <math.h>

static double standardise(const double *x, const double *centre, const double *gain,
                          const double *w, ptrdiff_t n, double *restrict z, double *square) {
    double output = 0, total = 0;
#pragma omp simd reduction(+ : output, total)
    for (ptrdiff_t i = 0; i < n; i++) {
        z[i] = (x[i] - centre[i]) * gain[i];
        output += z[i] * w[i];
        total += z[i] * z[i];
    }
    *square = total;
    return output;
}

/* Whatever only decays would end among the subnormal numbers, where arithmetic is slow. */
INLINE double flushed(double value) { return fabs(value) < 1e-200 ? 0.0 : value; }

static void shrink(double *restrict w, const double *ridge, double step, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) w[i] = flushed(w[i] / (1 + step * ridge[i]));
}

static void descend(double *restrict w, double *restrict velocity, double *restrict gradient,
                    const double *ridge, ptrdiff_t n, double data_rate, double ridge_rate,
                    double momentum, int nesterov) {
    for (ptrdiff_t i = 0; i < n; i++) {
        const double push = data_rate * gradient[i] + ridge_rate * ridge[i] * w[i];
        const double speed = momentum * velocity[i] - push;
        w[i] = flushed(w[i] + (nesterov ? momentum * speed - push : speed));
        velocity[i] = flushed(speed);
        gradient[i] = 0;
    }
}

const LinearLoops AT_LEVEL(linear_loops_at) = {standardise, shrink, descend};
