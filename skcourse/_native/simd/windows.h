/* The loops over the rows of one leaf. windows.pyx says what each computes. */
#ifndef SKCOURSE_WINDOWS_H
#define SKCOURSE_WINDOWS_H

#include "levels.h"

#define FAR_AWAY 1e300 /* a squared distance that has overflowed */

typedef enum {
    GAUSSIAN, EXPONENTIAL, TOPHAT, PARZEN, EPANECHNIKOV, BIWEIGHT, LINEAR, TRICUBE, COSINE
} Profile;

typedef struct {
    void (*squared_distances)(const double *columns, ptrdiff_t step, const double *query,
                              const double *inverse, ptrdiff_t d, double p, double *out,
                              ptrdiff_t n);
    double (*weigh)(Profile profile, double h, double nearest, double depth, const double *squared,
                    const double *weights, double *out, ptrdiff_t n);
    void (*offsets)(const double *x, double origin, double unit, double *out, ptrdiff_t n);
    void (*multiply)(const double *x, const double *y, double *out, ptrdiff_t n);
    double (*inner)(const double *w, const double *x, const double *y, ptrdiff_t n);
} Windows;

DECLARE_LEVELS(Windows, windows_at)

#endif
