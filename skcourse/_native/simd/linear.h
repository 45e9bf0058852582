/* The loops over the weights in an epoch of LMS. linear.pyx says what each computes. */
#ifndef SKCOURSE_LINEAR_H
#define SKCOURSE_LINEAR_H

#include "levels.h"

typedef struct {
    double (*standardise)(const double *x, const double *centre, const double *gain,
                          const double *w, ptrdiff_t n, double *z, double *square);
    void (*shrink)(double *w, const double *ridge, double step, ptrdiff_t n);
    void (*descend)(double *w, double *velocity, double *gradient, const double *ridge, ptrdiff_t n,
                    double data_rate, double ridge_rate, double momentum, int nesterov);
} LinearLoops;

DECLARE_LEVELS(LinearLoops, linear_loops_at)

#define prefetch(address) __builtin_prefetch(address)

#endif
