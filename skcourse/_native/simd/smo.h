/* The two scans of an SMO step. smo.pyx says what they compute. */
#ifndef SKCOURSE_SMO_H
#define SKCOURSE_SMO_H

#include "levels.h"

typedef struct {
    ptrdiff_t (*update_and_select)(ptrdiff_t n, double *residual, const double *up,
                                   const double *low, double step, const double *row_i,
                                   const double *row_j, double *violation);
    ptrdiff_t (*select_partner)(ptrdiff_t n, const double *residual, const double *low,
                                const double *diagonal, const double *row_i, double diagonal_i,
                                double top, double tau);
} Scans;

DECLARE_LEVELS(Scans, scans_at)

#endif
