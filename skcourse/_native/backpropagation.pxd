"""What layers, networks and update rules hold, and the primitives that work on them."""

cimport cython
from libc.stdint cimport uint64_t

from skcourse._native.matrices cimport size


cdef struct Layer:
    size n_inputs, n_units
    int activation
    void* W
    void* b
    void* dW  # ∂E/∂W
    void* db  # ∂E/∂b
    # The rest have a row for each row of the block.
    void* inputs  # the outputs of the layer below, or NULL for sparse rows of X
    void* outputs
    void* expected  # of the outputs; only stochastic units keep the two apart
    void* deltas


cdef struct Block:
    const size* rows
    size n_rows


@cython.final
cdef class Optimizer:
    cdef int solver
    cdef readonly str name
    cdef readonly double momentum, beta_1, beta_2, epsilon, penalty, decay
    cdef bint nesterov
    cdef void* first
    cdef void* second
    cdef readonly object memory
    cdef public long long n_steps


@cython.final
cdef class Network:
    cdef Layer* layers
    cdef Layer* top
    cdef const Loops* loops
    cdef size n_coefs, n_weights, block_rows, work_done
    cdef int loss, task
    cdef double slope
    cdef uint64_t random_state
    cdef void* values  # of X
    cdef const size[::1] columns, starts  # of a sparse X
    cdef const double[:, ::1] targets
    cdef const double[::1] row_weights
    cdef double[::1] errors, missed
    cdef void* spare
    cdef list arrays  # the owners of the memory behind the pointers
    cdef object checkpoint
    cdef readonly object weights, gradient, misses
    cdef public double error, worst, norm_by_batch, norm_by_row

    cdef void* new(self, size length) except NULL
    cdef int connect(self, sizes, activations, void* inputs) except -1
    cdef void clear_totals(self) noexcept


# simd/backpropagation_loops.h says what each of these computes.
cdef extern from "backpropagation.h" nogil:
    enum: IDENTITY, LOGISTIC, TANH, RELU, STOCHASTIC, SOFTMAX, EXP

    ctypedef struct Loops:
        void (*add_scaled)(void*, double, const void*, size) noexcept nogil
        void (*add_biases)(void*, const void*, size, size) noexcept nogil
        void (*add_rows)(void*, const void*, size, size) noexcept nogil
        void (*activate)(int, double, void*, size) noexcept nogil
        void (*times_derivative)(int, double, const void*, void*, size) noexcept nogil
        void (*logistic_loss)(void*, void*, size) noexcept nogil
        double (*regularise)(void*, void*, size, double, double, double) noexcept nogil
        void (*momentum_step)(void*, const void*, void*, size, double, double, int) noexcept nogil
        void (*adam_step)(
            void*, const void*, void*, void*, size, double, double, double, double
        ) noexcept nogil

    const Loops* loops32_at(int level)
    const Loops* loops64_at(int level)
