#include "vectors.h"

#include "exponential.h"

#define REAL double
#define PRODUCT product
#include "product.h"

#define REAL float
#define PRODUCT product32
#include "product.h"

enum { RUN = 256 }; /* the values that a loop of several passes takes at a time */

/* The two halves are summed apart, so that each addition need not wait for the one before it. */
static double dot(const double *x, const double *y, ptrdiff_t n) {
    const ptrdiff_t half = n / 2;
    double first = n % 2 ? x[n - 1] * y[n - 1] : 0, second = 0;
#pragma omp simd reduction(+ : first, second)
    for (ptrdiff_t i = 0; i < half; i++) {
        first += x[i] * y[i];
        second += x[half + i] * y[half + i];
    }
    return first + second;
}

static double squared_distance(const double *x, const double *y, ptrdiff_t n) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (ptrdiff_t i = 0; i < n; i++) total += (x[i] - y[i]) * (x[i] - y[i]);
    return total;
}

static void axpy(double a, const double *restrict x, double *restrict y, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) y[i] += a * x[i];
}

static void exp2_each(double *x, ptrdiff_t n) {
    double fractions[RUN];
    for (; n > 0; n -= RUN, x += RUN) {
        const ptrdiff_t length = n < RUN ? n : RUN;
        for (ptrdiff_t i = 0; i < length; i++) x[i] = power_of_nearest(x[i], &fractions[i]);
        for (ptrdiff_t i = 0; i < length; i++) x[i] *= power_of_fraction(fractions[i]);
    }
}

/* By repeated squaring. */
static void power(double *x, ptrdiff_t n, double factor, double offset, ptrdiff_t degree) {
    double square[RUN];
    for (ptrdiff_t start = 0; start < n; start += RUN) {
        const ptrdiff_t length = n - start < RUN ? n - start : RUN;
        double *run = x + start;
        for (ptrdiff_t i = 0; i < length; i++) {
            square[i] = factor * run[i] + offset;
            run[i] = degree % 2 ? square[i] : 1.0;
        }
        for (ptrdiff_t rest = degree / 2; rest; rest /= 2)
            for (ptrdiff_t i = 0; i < length; i++) {
                square[i] *= square[i];
                run[i] *= rest % 2 ? square[i] : 1.0;
            }
    }
}

static void sigmoid(double *x, ptrdiff_t n, double factor, double offset) {
    for (ptrdiff_t i = 0; i < n; i++) x[i] = hyperbolic_tangent(factor * x[i] + offset);
}

const Vectors AT_LEVEL(vectors_at) = {
    dot, squared_distance, axpy, exp2_each, power, sigmoid, product, product32,
};
