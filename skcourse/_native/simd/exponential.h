/* An exponential that the compiler can vectorise, which the C library's cannot be.

2^x = 2^k · 2^r, with k the integer nearest to x. The first factor is written straight into the
exponent bits of a double. The second is a polynomial, since |r| ≤ ½.
*/
#ifndef SKCOURSE_EXPONENTIAL_H
#define SKCOURSE_EXPONENTIAL_H

#include <stdint.h>
#include <string.h>

#include "levels.h"

#define LOG2_E 1.4426950408889634

/* 2^x for x ≤ 1023, to a relative error below 1e-15. From −1023 down it is exactly 0. */
INLINE double power_of_two(double x) {
    /* Adding this rounds x to k, and leaves the biased exponent k + 1023 in the lowest bits. */
    const double shift = 4503599627370496.0 + 1023.0;
    x = x < -1023.0 ? -1023.0 : x;
    double power = x + shift;
    const double r = x - (power - shift), r2 = r * r;
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof bits);

    /* The Chebyshev interpolant of (2^r − 1) / r, whose error is 1.3e-17. Two short chains of
       multiply-adds run side by side, where one long one would wait on itself. */
    double odd = 4.4549605981865186e-10, even = 7.072585949269223e-09;
    odd = odd * r2 + 1.0178062445845774e-07, even = even * r2 + 1.321544258792169e-06;
    odd = odd * r2 + 1.525273382983612e-05, even = even * r2 + 0.0001540353044173605;
    odd = odd * r2 + 0.0013333558146416936, even = even * r2 + 0.009618129107606888;
    odd = odd * r2 + 0.0555041086648216, even = even * r2 + 0.24022650695910097;
    odd = odd * r2 + 0.6931471805599453;
    return power * (1.0 + r * (odd + r * even));
}

#endif
