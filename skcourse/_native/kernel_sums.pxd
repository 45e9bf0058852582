cimport cython


cpdef enum Shape:
    POLYNOMIAL  # (scale · ⟨x, z⟩ + offset)^degree
    DISTANCE  # scale · ‖x − z‖²
    GAUSSIAN  # 2^(scale · ‖x − z‖²)
    SIGMOID  # tanh(scale · ⟨x, z⟩ + offset)


@cython.final
cdef class Formula:
    cdef readonly Shape shape
    cdef readonly double scale, offset
    cdef readonly Py_ssize_t degree
    cdef bint is_radial

    cdef void finish(self, double* values, Py_ssize_t n) noexcept nogil


@cython.final
cdef class Tiles:
    cdef Formula formula
    cdef const double[:, ::1] X
    cdef double[::1] centre
    cdef double[:, ::1] left
    cdef double[:, :, ::1] panels
    cdef Py_ssize_t[::1] columns
    cdef Py_ssize_t n_columns, depth
    cdef const double[:, ::1] Z
    cdef Py_ssize_t top, height

    cdef void centre_among(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t k) noexcept nogil
    cdef void pack_columns(self, Py_ssize_t count) noexcept nogil
    cdef void set_rows(self, Py_ssize_t top, Py_ssize_t stop) noexcept nogil
    cdef void fill(self, Py_ssize_t panel, double* out, Py_ssize_t step) noexcept nogil
    cdef void fill_rows(self, double* out, Py_ssize_t step) noexcept nogil
