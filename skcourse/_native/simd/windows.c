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

/* cos(πt/2) / (1 − t²), by its Taylor series in s = t². With its root divided out, the cosine
   keeps its relative accuracy up to the edge of the window. */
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

#define SUM_IN_ANY_ORDER _Pragma("omp simd reduction(+ : total)")

/* The profiles with tails. They are 0 from `depth` on, since products with smaller heights might be
   subnormal, and slow. */
INLINE double weigh_tails(int is_gaussian, double h, double nearest, double depth, const double *s,
                          const double *weights, double *restrict out, ptrdiff_t n) {
    enum { RUN = 512 };
    const double rate = LOG2_E / (is_gaussian ? 2 * h * h : h), lowest = -LOG2_E * depth;
    const double least = is_gaussian ? nearest : sqrt(nearest);
    double fractions[RUN], total = 0;
    for (; n > 0; n -= RUN) {
        const ptrdiff_t length = n < RUN ? n : RUN;
        for (ptrdiff_t j = 0; j < length; j++) {
            const double x = (least - (is_gaussian ? s[j] : sqrt(s[j]))) * rate;
            out[j] = weights[j] * power_of_nearest(x > lowest ? x : -1023.0, &fractions[j]);
        }
        SUM_IN_ANY_ORDER
        for (ptrdiff_t j = 0; j < length; j++) total += out[j] *= power_of_fraction(fractions[j]);
        s += length, weights += length, out += length;
    }
    return total;
}

/* Each compact profile gets a loop of its own, with its height as an expression in j. */
#define WEIGH(height)                                                          \
    SUM_IN_ANY_ORDER                                                           \
    for (ptrdiff_t j = 0; j < n; j++) total += out[j] = weights[j] * (height); \
    return total

static double weigh(Profile profile, double h, double nearest, double depth, const double *s,
                    const double *weights, double *restrict out, ptrdiff_t n) {
    if (profile == GAUSSIAN) return weigh_tails(1, h, nearest, depth, s, weights, out, n);
    if (profile == EXPONENTIAL) return weigh_tails(0, h, nearest, depth, s, weights, out, n);
    double total = 0;
    /* Subtracting before dividing gives exactly 0 on the edge of the window. */
    const double h2 = h * h, inverse = 1 / h2, rate = 1 / h;
    switch (profile) {
    case TOPHAT: WEIGH(s[j] < h2 ? 1.0 : 0.0);
    case PARZEN: WEIGH(s[j] <= h2 ? 1.0 : 0.0);
    case EPANECHNIKOV: WEIGH(larger(h2 - s[j], 0) * inverse);
    case BIWEIGHT: WEIGH(square(larger(h2 - s[j], 0) * inverse));
    case LINEAR: WEIGH(larger(h - sqrt(s[j]), 0) * rate);
    case TRICUBE: WEIGH(s[j] < h2 ? cube(larger(1 - cube(sqrt(s[j]) * rate), 0)) : 0.0);
    default: WEIGH(larger(h2 - s[j], 0) * inverse * cosine_quotient(smaller(s[j] * inverse, 1)));
    }
}

static void offsets(const double *x, double origin, double unit, double *out, ptrdiff_t n) {
#pragma omp simd
    for (ptrdiff_t j = 0; j < n; j++) out[j] = (x[j] - origin) * unit;
}

static void multiply(const double *x, const double *y, double *out, ptrdiff_t n) {
#pragma omp simd
    for (ptrdiff_t j = 0; j < n; j++) out[j] = x[j] * y[j];
}

/* The weight comes first, so that a row without any adds 0 even if x · y overflows. The two halves
   are summed apart, so that each addition need not wait for the one before it. */
static double inner(const double *w, const double *x, const double *y, ptrdiff_t n) {
    const ptrdiff_t half = n / 2;
    double first = n % 2 ? w[n - 1] * x[n - 1] * y[n - 1] : 0, second = 0;
#pragma omp simd reduction(+ : first, second)
    for (ptrdiff_t j = 0; j < half; j++) {
        first += w[j] * x[j] * y[j];
        second += w[half + j] * x[half + j] * y[half + j];
    }
    return first + second;
}

const Windows AT_LEVEL(windows_at) = {squared_distances, weigh, offsets, multiply, inner};
