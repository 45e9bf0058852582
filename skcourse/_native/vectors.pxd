cdef extern from "vectors.h" nogil:
    ctypedef struct Vectors:
        double (*dot)(const double* x, const double* y, Py_ssize_t n) noexcept nogil
        double (*squared_distance)(const double* x, const double* y, Py_ssize_t n) noexcept nogil
        # y += a · x
        void (*axpy)(double a, const double* x, double* y, Py_ssize_t n) noexcept nogil
        # x = 2^x
        void (*exp2)(double* x, Py_ssize_t n) noexcept nogil
        # x = (factor · x + offset)^degree
        void (*power)(
            double* x, Py_ssize_t n, double factor, double offset, Py_ssize_t degree
        ) noexcept nogil
        # x = tanh(factor · x + offset)
        void (*sigmoid)(double* x, Py_ssize_t n, double factor, double offset) noexcept nogil
        # C = AB, or with `add` C += AB, where A is m × k and B is k × n. Each matrix comes with the
        # step from one row to the next. A has one for columns too, so it can be read transposed.
        void (*product)(
            Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
            const double* a, Py_ssize_t a_row, Py_ssize_t a_column,
            const double* b, Py_ssize_t b_row, double* c, Py_ssize_t c_row, bint add,
        ) noexcept nogil
        void (*product32)(
            Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
            const float* a, Py_ssize_t a_row, Py_ssize_t a_column,
            const float* b, Py_ssize_t b_row, float* c, Py_ssize_t c_row, bint add,
        ) noexcept nogil

# The level in use, for a job to pick its own table with, and the shared primitives at that level.
cdef int level
cdef const Vectors* vectors
