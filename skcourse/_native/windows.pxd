cimport cython


cdef extern from "windows.h" nogil:
    const double FAR_AWAY

    ctypedef enum Profile:
        GAUSSIAN, EXPONENTIAL, TOPHAT, PARZEN

    ctypedef struct Windows:
        # out = ‖(row − query) · inverse‖², at most FAR_AWAY, for p = 1, 2 or ∞. The rows are given
        # as d columns, which lie `step` apart.
        void (*squared_distances)(
            const double* columns, Py_ssize_t step, const double* query, const double* inverse,
            Py_ssize_t d, double p, double* out, Py_ssize_t n,
        ) noexcept nogil
        # out = weights · k(√squared / h), and returns its sum. A profile with tails is divided by
        # its value at `nearest`, and is 0 where that leaves less than exp(−depth).
        double (*weigh)(
            Profile profile, double h, double nearest, double depth, const double* squared,
            const double* weights, double* out, Py_ssize_t n,
        ) noexcept nogil
        # out = (x − origin) · unit
        void (*offsets)(
            const double* x, double origin, double unit, double* out, Py_ssize_t n
        ) noexcept nogil
        # out = x · y
        void (*multiply)(const double* x, const double* y, double* out, Py_ssize_t n) noexcept nogil
        # Σ w · x · y
        double (*inner)(
            const double* w, const double* x, const double* y, Py_ssize_t n
        ) noexcept nogil

    const Windows* windows_at(int level)

cdef const Windows* windows


@cython.final
cdef class Neighbourhood:
    cdef const double[:, ::1] columns
    cdef const double[:, :, ::1] boxes
    cdef const double[::1] weights, totals, shrink, least_shrink, widths
    cdef const Py_ssize_t[::1] starts
    cdef Py_ssize_t n_leaves, dimension
    cdef Profile profile
    cdef double p, depth, sphere
    cdef bint skips_copies, has_tails, needs_nearest
    cdef double[::1] inverse, offsets

    # Within this squared distance the window is 1. If it is positive, `gather` measures no box that
    # lies wholly inside, and adds that box's weight to `covered`.
    cdef double flat_reach, covered

    # Set by `gather`: some leaves, the squared distances to their boxes, and those to their rows.
    cdef Py_ssize_t[::1] leaves
    cdef double[::1] gaps, squared
    cdef Py_ssize_t n_gathered
    cdef double nearest

    # Set by `weigh`: runs of rows as (start, length), and each row's weight times its height.
    cdef Py_ssize_t[:, ::1] runs
    cdef double[::1] weighted
    cdef Py_ssize_t n_runs, size
    cdef Py_ssize_t heaviest_run

    cdef double reach(self, double h) noexcept nogil
    cdef void gather(self, const double* query, double h, Py_ssize_t absent) noexcept nogil
    cdef double box_gap(self, Py_ssize_t node, const double* query) noexcept nogil
    cdef double box_span(self, Py_ssize_t node, const double* query) noexcept nogil
    cdef void measure(
        self, const double* query, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil
    cdef void find_nearest(self, double* squared, Py_ssize_t count) noexcept nogil
    cdef double weigh(self, Profile profile, double h) noexcept nogil
    cdef Py_ssize_t place_of(self, Py_ssize_t row) noexcept nogil
    cdef Py_ssize_t heavy_row(self) noexcept nogil
    cdef double dot(self, const double* factors, const double* column) noexcept nogil
    cdef void take(
        self, const double* column, double origin, double unit, double* out
    ) noexcept nogil
