# Where SMO gets its rows of K from. This file is part of smo.pyx.

from skcourse._native.kernel_sums cimport Formula, Tiles

import numpy as np

cdef enum:
    LARGEST_KEPT = 2048  # a problem with more variables keeps only its latest rows
    FEW_ROWS = 128
    VALUES_IN_FAST_MEMORY = 1 << 16


cdef class KernelRows:
    """The rows of K among some examples, the `members`. Each is computed once, when first used."""

    cdef Py_ssize_t n, n_slots, next_slot, last_slot
    cdef Py_ssize_t[::1] members, slot_of, owner_of
    cdef double[::1] cache

    cdef void reserve(self, Py_ssize_t capacity):
        """Make room for up to `capacity` members."""
        self.members, self.slot_of, self.owner_of = np.empty((3, capacity), dtype=np.intp)
        self.cache = np.empty(capacity * (capacity if capacity <= LARGEST_KEPT else FEW_ROWS))

    cdef void select(self, Py_ssize_t n) noexcept nogil:
        """Start afresh, with the first `n` entries of `members`."""
        cdef Py_ssize_t k
        self.n, self.n_slots = n, min(n, self.cache.shape[0] // n)
        self.next_slot, self.last_slot = 0, -1
        for k in range(n):
            self.slot_of[k] = self.owner_of[k] = -1

    cdef const double* row(self, Py_ssize_t i) noexcept nogil:
        """A full cache drops its oldest row, but never the one that was asked for last."""
        cdef Py_ssize_t slot = self.slot_of[i]
        if slot < 0:
            slot = self.next_slot
            if slot == self.last_slot:
                slot = slot + 1 if slot + 1 < self.n_slots else 0
            self.next_slot = slot + 1 if slot + 1 < self.n_slots else 0
            if self.owner_of[slot] >= 0:
                self.slot_of[self.owner_of[slot]] = -1
            self.owner_of[slot], self.slot_of[i] = i, slot
            self.compute(i, &self.cache[slot * self.n])
        self.last_slot = slot
        return &self.cache[slot * self.n]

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
    cdef Tiles tiles

    def __init__(self, Formula formula, const double[:, ::1] X, const double[:] diagonals):
        self.formula, self.X, self.diagonals = formula, X, diagonals

    cdef void reserve(self, Py_ssize_t capacity):
        KernelRows.reserve(self, capacity)
        self.tiles = Tiles(self.formula, self.X, self.X, capacity)
        self.tiles.columns = self.members

    cdef void select(self, Py_ssize_t n) noexcept nogil:
        KernelRows.select(self, n)
        self.tiles.centre_among(self.members[0], self.members[n // 2], self.members[n - 1])
        self.tiles.pack_columns(n)

    cdef void compute(self, Py_ssize_t i, double* out) noexcept nogil:
        self.tiles.set_rows(self.members[i], self.members[i] + 1)
        self.tiles.fill_rows(out, self.n)

    cdef const double* row(self, Py_ssize_t i) noexcept nogil:
        """A single row of wide examples waits for memory, and costs several times its share of a
        tile. So once a tenth of such rows have been needed, all of them are computed.
        """
        cdef Py_ssize_t width = self.X.shape[1]
        cdef bint is_wide = width >= 32 and self.n * width > VALUES_IN_FAST_MEMORY
        if is_wide and self.slot_of[i] < 0 and self.n_slots == self.n <= 10 * self.next_slot:
            self.compute_the_rest()
        return KernelRows.row(self, i)

    cdef void compute_the_rest(self) noexcept nogil:
        cdef Py_ssize_t k, start = 0, stop
        while start < self.n:
            # A run of examples that are adjacent in X, and whose rows are missing.
            stop = start
            while stop < self.n and self.slot_of[stop] < 0:
                if self.members[stop] != self.members[start] + stop - start:
                    break
                stop += 1
            if stop > start:
                self.tiles.set_rows(self.members[start], self.members[stop - 1] + 1)
                self.tiles.fill_rows(&self.cache[self.next_slot * self.n], self.n)
                stop = start + self.tiles.height
                for k in range(start, stop):
                    self.slot_of[k] = self.next_slot
                    self.next_slot += 1
            start = max(stop, start + 1)

    cdef double diagonal(self, Py_ssize_t i) noexcept nogil:
        return self.diagonals[self.members[i]]


@cython.final
cdef class ActiveRows(KernelRows):
    """Rows cut down to the active variables of a larger problem."""

    cdef KernelRows whole

    def __init__(self, KernelRows whole):
        self.whole = whole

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
