/* An exponential that the compiler can vectorise, which the C library's cannot be.

2^x = 2^k · 2^r, with k the integer nearest to x. The first factor is written straight into the
exponent bits of a double. The second is a polynomial, since |r| ≤ ½.
*/
#ifndef SKCOURSE_EXPONENTIAL_H
#define SKCOURSE_EXPONENTIAL_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "levels.h"

#define LOG2_E 1.4426950408889634

/* Return 2^k and write r, for x ≤ 1023. From −1023 down the result is exactly 0. */
INLINE double power_of_nearest(double x, double *r) {
    /* Adding this rounds x to k, and leaves the biased exponent k + 1023 in the lowest bits. */
    const double shift = 4503599627370496.0 + 1023.0;
    x = x < -1023.0 ? -1023.0 : x;
    double power = x + shift;
    *r = x - (power - shift);
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof bits);
    return power;
}

/* 2^r, from the Chebyshev interpolant of (2^r − 1) / r, whose error is 1.3e-17. Estrin's scheme
   runs short chains of multiply-adds side by side, where one long one would wait on itself. */
INLINE double power_of_fraction(double r) {
    const double r2 = r * r, r4 = r2 * r2;
    const double low = 1 + r * 0.6931471805599453 +
                       r2 * (0.24022650695910097 + r * 0.0555041086648216);
    const double middle = 0.009618129107606888 + r * 0.0013333558146416936 +
                          r2 * (0.0001540353044173605 + r * 1.525273382983612e-05);
    const double high = 1.321544258792169e-06 + r * 1.0178062445845774e-07 +
                        r2 * (7.072585949269223e-09 + r * 4.4549605981865186e-10);
    return low + r4 * (middle + r4 * high);
}

/* 2^x, to a relative error below 1e-15. Over many values, a loop for each factor is an eighth
   faster than this, as the processor overlaps more turns of a short loop. */
INLINE double power_of_two(double x) {
    double r;
    const double power = power_of_nearest(x, &r);
    return power * power_of_fraction(r);
}

INLINE double hyperbolic_tangent(double x) {
    const double x2 = x * x, small = power_of_two(-2 * LOG2_E * fabs(x));
    const double ratio = copysign((1 - small) / (1 + small), x); /* cancels near 0 */
    const double series = x + x * x2 * (-1. / 3 + x2 * (2. / 15 - x2 * (17. / 315)));
    return fabs(x) > 0.01 ? ratio : series;
}

#endif
