"""Where SMO gets its rows of K from: a stored matrix, or a formula on vectors."""

cimport cython
from libc.string cimport memcpy

from skcourse._native.kernel_sums cimport Formula, Tiles

import numpy as np

cdef enum:
    WIDE = 32  # from so many columns on, a single row takes longer to read X than to multiply


cdef class KernelRows:
    """The rows of K among some examples, the `members`. Each is computed once, when first used."""

    cdef void reserve(self, Py_ssize_t capacity):
        """Make room for up to `capacity` members."""
        self.members, self.slot_of = np.empty((2, capacity), dtype=np.intp)
        self.cache = np.empty(capacity * capacity)  # only the rows that get used take memory

    cdef void select(self, Py_ssize_t n) noexcept nogil:
        """Start afresh, with the first `n` entries of `members`."""
        cdef Py_ssize_t k
        self.n, self.n_computed = n, 0
        for k in range(n):
            self.slot_of[k] = -1

    cdef const double* row(self, Py_ssize_t i) noexcept nogil:
        if self.slot_of[i] < 0:
            self.slot_of[i] = self.n_computed
            self.n_computed += 1
            self.compute(i, &self.cache[self.slot_of[i] * self.n])
        return &self.cache[self.slot_of[i] * self.n]

    cdef bint is_missing(self, Py_ssize_t i) noexcept nogil:
        """Whether row i is still to be computed, and `fetch` would do that faster than `row`."""
        return False

    cdef void fetch(self, Py_ssize_t* wanted, Py_ssize_t count) noexcept nogil:
        """Compute up to ROWS_TOGETHER missing rows in one pass. It may overwrite `wanted`."""

    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil:
        pass

    cdef double diagonal(self, Py_ssize_t i) noexcept nogil:
        return 0


@cython.final
cdef class GramRows(KernelRows):
    """Rows read from a stored matrix, in which example k stands at `positions[k]`."""

    cdef const double[:, ::1] gram
    cdef const Py_ssize_t[:] positions
    cdef Py_ssize_t[::1] columns
    cdef bint is_contiguous

    def __init__(self, const double[:, ::1] gram, const Py_ssize_t[:] positions):
        self.gram, self.positions = gram, positions
        self.columns = np.empty(positions.shape[0], dtype=np.intp)

    cdef void select(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t k
        KernelRows.select(self, n)
        self.is_contiguous = True
        for k in range(n):
            self.columns[k] = self.positions[self.members[k]]
            self.is_contiguous &= self.columns[k] == self.columns[0] + k

    cdef const double* row(self, Py_ssize_t i) noexcept nogil:
        if self.is_contiguous:
            return &self.gram[self.columns[i], self.columns[0]]
        return KernelRows.row(self, i)

    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil:
        _gather(&self.gram[self.columns[i], 0], &self.columns[0], self.n, out)

    cdef double diagonal(self, Py_ssize_t i) noexcept nogil:
        return self.gram[self.columns[i], self.columns[i]]


@cython.final
cdef class FormulaRows(KernelRows):
    """Rows computed from vectors. A solver that needs few of them never pays for the rest."""

    cdef Formula formula
    cdef const double[:, ::1] X
    cdef const double[:] diagonals
    cdef double[:, ::1] chosen  # the vectors whose rows are computed next
    cdef Tiles tiles

    def __init__(self, Formula formula, const double[:, ::1] X, const double[:] diagonals):
        self.formula, self.X, self.diagonals = formula, X, diagonals
        self.chosen = np.empty((ROWS_TOGETHER, X.shape[1]))

    cdef void reserve(self, Py_ssize_t capacity):
        KernelRows.reserve(self, capacity)
        self.tiles = Tiles(self.formula, self.chosen, self.X, capacity)
        self.tiles.columns = self.members

    cdef void select(self, Py_ssize_t n) noexcept nogil:
        KernelRows.select(self, n)
        self.choose(0, 0)
        self.choose(1, n // 2)
        self.choose(2, n - 1)
        self.tiles.centre_among(0, 1, 2)
        self.tiles.pack_columns(n)

    cdef inline void choose(self, Py_ssize_t place, Py_ssize_t i) noexcept nogil:
        memcpy(&self.chosen[place, 0], &self.X[self.members[i], 0], self.chosen.strides[0])

    cdef bint is_missing(self, Py_ssize_t i) noexcept nogil:
        return self.slot_of[i] < 0 and self.X.shape[1] >= WIDE

    cdef void fetch(self, Py_ssize_t* wanted, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(count):
            self.choose(place, wanted[place])
            self.slot_of[wanted[place]] = self.n_computed + place
        self.tiles.set_rows(0, count)
        self.tiles.fill_rows(&self.cache[self.n_computed * self.n], self.n)
        self.n_computed += count

    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil:
        self.choose(0, i)
        self.tiles.set_rows(0, 1)
        self.tiles.fill_rows(out, self.n)

    cdef double diagonal(self, Py_ssize_t i) noexcept nogil:
        return self.diagonals[self.members[i]]


@cython.final
cdef class ActiveRows(KernelRows):
    """Rows cut down to the active variables of a larger problem."""

    def __init__(self, KernelRows whole):
        self.whole = whole

    cdef bint is_missing(self, Py_ssize_t i) noexcept nogil:
        return self.whole.is_missing(self.members[i])

    cdef void fetch(self, Py_ssize_t* wanted, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(count):
            wanted[place] = self.members[wanted[place]]
        self.whole.fetch(wanted, count)

    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil:
        _gather(self.whole.row(self.members[i]), &self.members[0], self.n, out)

    cdef double diagonal(self, Py_ssize_t i) noexcept nogil:
        return self.whole.diagonal(self.members[i])


cdef inline void _gather(
    const double* values, const Py_ssize_t* places, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out[k] = values[places[k]]
