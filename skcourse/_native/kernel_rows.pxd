cimport cython


cdef enum:
    ROWS_TOGETHER = 6  # the height of a block in the matrix product


cdef class KernelRows:
    cdef Py_ssize_t n, n_computed
    cdef Py_ssize_t[::1] members, slot_of
    cdef double[::1] cache

    cdef void reserve(self, Py_ssize_t capacity)
    cdef void select(self, Py_ssize_t n) noexcept nogil
    cdef const double* row(self, Py_ssize_t i) noexcept nogil
    cdef bint is_missing(self, Py_ssize_t i) noexcept nogil
    cdef void fetch(self, Py_ssize_t* wanted, Py_ssize_t count) noexcept nogil
    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil
    cdef double diagonal(self, Py_ssize_t i) noexcept nogil


@cython.final
cdef class ActiveRows(KernelRows):
    cdef KernelRows whole
