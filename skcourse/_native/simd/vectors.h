/* The primitives that several jobs share. vectors.pxd says what each computes. */
#ifndef SKCOURSE_VECTORS_H
#define SKCOURSE_VECTORS_H

#include "levels.h"

typedef struct {
    double (*dot)(const double *x, const double *y, ptrdiff_t n);
    double (*squared_distance)(const double *x, const double *y, ptrdiff_t n);
    void (*axpy)(double a, const double *x, double *y, ptrdiff_t n);
    void (*exp2)(double *x, ptrdiff_t n);
    void (*power)(double *x, ptrdiff_t n, double factor, double offset, ptrdiff_t degree);
    void (*sigmoid)(double *x, ptrdiff_t n, double factor, double offset);
    void (*product)(ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const double *a, ptrdiff_t a_row,
                    ptrdiff_t a_column, const double *b, ptrdiff_t b_row, double *c,
                    ptrdiff_t c_row, int add);
    void (*product32)(ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const float *a, ptrdiff_t a_row,
                      ptrdiff_t a_column, const float *b, ptrdiff_t b_row, float *c,
                      ptrdiff_t c_row, int add);
} Vectors;

DECLARE_LEVELS(Vectors, vectors_at)

#endif
