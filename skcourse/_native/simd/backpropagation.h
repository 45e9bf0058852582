/* The loops over units and weights. backpropagation_loops.h says what each computes. */
#ifndef SKCOURSE_BACKPROPAGATION_H
#define SKCOURSE_BACKPROPAGATION_H

#include "levels.h"

enum { IDENTITY, LOGISTIC, TANH, RELU, STOCHASTIC, SOFTMAX, EXP };

/* The arrays hold floats or doubles, according to the table. */
typedef struct {
    void (*add_scaled)(void *y, double a, const void *x, ptrdiff_t n);
    void (*add_biases)(void *z, const void *biases, ptrdiff_t n_rows, ptrdiff_t n);
    void (*add_rows)(void *sums, const void *rows, ptrdiff_t n_rows, ptrdiff_t n);
    void (*activate)(int activation, double slope, void *z, ptrdiff_t n);
    void (*times_derivative)(int activation, double slope, const void *outputs, void *deltas,
                             ptrdiff_t n);
    void (*logistic_loss)(void *margins, void *chances, ptrdiff_t n);
    double (*regularise)(void *weights, void *gradient, ptrdiff_t n, double share, double penalty,
                         double kept);
    void (*momentum_step)(void *weights, const void *gradient, void *velocity, ptrdiff_t n,
                          double rate, double momentum, int nesterov);
    void (*adam_step)(void *weights, const void *gradient, void *mean, void *square, ptrdiff_t n,
                      double rate, double beta_1, double beta_2, double epsilon);
} Loops;

DECLARE_LEVELS(Loops, loops32_at)
DECLARE_LEVELS(Loops, loops64_at)

#endif
