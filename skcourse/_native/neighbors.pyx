"""The k nearest rows so far, float32 candidates for them, and exact distances to rank them."""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs, isnan, pow, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from skcourse._native.vectors cimport level

import numpy as np


cdef extern from "neighbors.h" nogil:
    enum:
        PANEL_ROWS
        QUERIES_TOGETHER
        ROWS_TOGETHER
        TILE_HEIGHT
        TILE_WIDTH

    ctypedef enum Term:
        MAGNITUDE  # Σ w |x − z|
        SQUARE  # Σ w (x − z)²
        LARGEST  # max |x − z|
        PRODUCT  # Σ w x z
        KNOWN_SQUARE  # Σ w (x − z)², where neither is NaN

    ctypedef struct Search:
        # Add the terms for a few queries, which lie `step` apart, and each row of a panel, which
        # is stored column by column.
        void (*column_sums)(
            Term term, int n_queries, const double* queries, Py_ssize_t step, const double* panel,
            const double* weights, Py_ssize_t n_columns, double* sums,
        ) noexcept nogil
        # The whole sums for one query and a few rows, of float32 or float64.
        void (*row_sums)(
            Term term, bint is_single, const double* query, const void** rows,
            const double* weights, Py_ssize_t n_columns, double* sums,
        ) noexcept nogil
        # For one panel of queries. See the function of this name below.
        void (*keep_lowest)(
            const float* panels, int32_t start, int32_t stop, const float* queries,
            Py_ssize_t width, Py_ssize_t count, float* scores, int32_t* places,
        ) noexcept nogil
        # Likewise. It adds to `n_found`, and stores those pairs for which there is room.
        Py_ssize_t (*list_below)(
            const float* panels, int32_t start, int32_t stop, const float* queries,
            Py_ssize_t width, const float* limits, int32_t first_query, int32_t* pairs,
            Py_ssize_t n_found, Py_ssize_t room,
        ) noexcept nogil

    const Search* search_at(int level)

cdef const Search* search = search_at(level)

TILE_ROWS, TILE_QUERIES = TILE_HEIGHT, TILE_WIDTH

cdef enum:
    PANEL_COLUMNS = 128  # so many stay in the nearest cache

cdef Py_ssize_t NO_ROW = np.iinfo(np.intp).max
cdef Py_ssize_t CACHED_ENTRIES = 2**15

# A sum of powers outside this range may have overflowed, or lost its terms to underflow.
cdef double SMALLEST_SUM = 1e-280, LARGEST_SUM = 1e280


cdef inline bint _is_worse(
    double value, Py_ssize_t row, double other_value, Py_ssize_t other_row
) noexcept nogil:
    return value > other_value or (value == other_value and row > other_row)


cdef inline void _replace_top(
    double* values, Py_ssize_t* rows, Py_ssize_t size, double value, Py_ssize_t row
) noexcept nogil:
    """Drop the top of a heap, and sift (value, row) down from there."""
    cdef Py_ssize_t hole = 0, child = 1, sibling
    while child < size:
        sibling = min(child + 1, size - 1)
        if values[sibling] == values[child]:
            child += rows[sibling] > rows[child]
        else:
            child += values[sibling] > values[child]
        if not _is_worse(values[child], rows[child], value, row):
            break
        values[hole], rows[hole] = values[child], rows[child]
        hole, child = child, 2 * child + 1
    values[hole], rows[hole] = value, row


@cython.final
cdef class Heaps:
    """For each query, the k best rows so far, in a binary heap with the worst on top.

    Entries compare by value and then by row, so the order in which they come is immaterial. NaN
    counts as infinity, so that every heap fills with rows that exist.
    """

    cdef readonly object values, rows
    cdef double[:, ::1] _values
    cdef Py_ssize_t[:, ::1] _rows

    def __init__(self, Py_ssize_t n_queries, Py_ssize_t k):
        self._values = self.values = np.full((n_queries, k), INFINITY)
        self._rows = self.rows = np.full((n_queries, k), NO_ROW, dtype=np.intp)

    cdef inline bint push(self, Py_ssize_t query, double value, Py_ssize_t row) noexcept nogil:
        """Return whether the row is now among the best."""
        cdef double* values = &self._values[query, 0]
        cdef Py_ssize_t* rows = &self._rows[query, 0]
        if isnan(value):
            value = INFINITY
        if not _is_worse(values[0], rows[0], value, row):
            return False
        _replace_top(values, rows, self._values.shape[1], value, row)
        return True

    def push_block(self, const double[:, ::1] block, Py_ssize_t first_row):
        """block[i, j] is the value of row first_row + j for query i."""
        cdef Py_ssize_t query, j
        cdef double worst
        with nogil:
            for query in range(block.shape[0]):
                worst = self._values[query, 0]
                for j in range(block.shape[1]):
                    if not block[query, j] > worst:
                        self.push(query, block[query, j], first_row + j)
                        worst = self._values[query, 0]

    def push_candidates(self, const double[:, ::1] block, const Py_ssize_t[:, ::1] rows):
        """block[i, j] is the value of rows[i, j] for query i."""
        cdef Py_ssize_t query, j
        with nogil:
            for query in range(block.shape[0]):
                for j in range(block.shape[1]):
                    self.push(query, block[query, j], rows[query, j])

    def push_copies(
        self,
        const double[:, ::1] block,
        const Py_ssize_t[:, ::1] groups,
        const Py_ssize_t[::1] starts,
        const Py_ssize_t[::1] copies,
    ):
        """Likewise for groups of equal rows. copies[starts[g]:starts[g + 1]] lists g in order."""
        cdef Py_ssize_t query, j, copy
        with nogil:
            for query in range(block.shape[0]):
                for j in range(block.shape[1]):
                    for copy in range(starts[groups[query, j]], starts[groups[query, j] + 1]):
                        if not self.push(query, block[query, j], copies[copy]):
                            break

    def sorted(self):
        """Return the values and the rows, with the best first. The heaps are then used up."""
        cdef Py_ssize_t query, last, row
        cdef double value
        cdef double* values
        cdef Py_ssize_t* rows
        with nogil:
            for query in range(self._values.shape[0]):
                values, rows = &self._values[query, 0], &self._rows[query, 0]
                for last in range(self._values.shape[1] - 1, 0, -1):
                    value, row = values[last], rows[last]
                    values[last], rows[last] = values[0], rows[0]
                    _replace_top(values, rows, last, value, row)
        return self.values, self.rows


def standardise(
    const floating[:, ::1] X, const double[::1] centre, const double[::1] factors, double limit
):
    """(X − centre) · factors, clipped to ±limit. NaN becomes the limit too."""
    result = np.empty((X.shape[0], X.shape[1]))
    cdef double[:, ::1] points = result
    cdef double value
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                value = (X[i, j] - centre[j]) * factors[j]
                points[i, j] = value if fabs(value) < limit else -limit if value < 0 else limit
    return result


def pack(
    const double[:, ::1] points,
    const double[::1] last,
    float[:, :, ::1] panels,
    const Py_ssize_t[::1] places,
):
    """Write the points down the columns of panels[places], each followed by its entry of `last`.

    Padding is zeros and then infinity, so that it is never a candidate.
    """
    cdef Py_ssize_t row, j, width = points.shape[1], height = panels.shape[2]
    cdef float* column
    with nogil:
        for row in range(places.shape[0] * height):
            column = &panels[places[row // height], 0, row % height]
            for j in range(width):
                column[j * height] = points[row, j] if row < points.shape[0] else 0
            column[width * height] = last[row] if row < points.shape[0] else INFINITY


def keep_lowest(
    const float[:, :, ::1] queries,
    const float[:, :, ::1] panels,
    Py_ssize_t start,
    Py_ssize_t stop,
    float[:, :, ::1] scores,
    int32_t[:, :, ::1] places,
):
    """Bring each query's list of lowest scores up to date with the rows in panels[start:stop].

    A row x that `pack` wrote with the last entry c scores c + q·x, in float32. `scores` and
    `places` have the shape (panels of queries, rank, TILE_QUERIES), and the lowest come first.
    A place is panel · TILE_ROWS + the row's position in it.
    """
    cdef Py_ssize_t group, size = max(CACHED_ENTRIES // (panels.shape[1] * TILE_HEIGHT), 1)
    with nogil:
        while start < stop:  # all the queries visit a chunk of panels while it is in the cache
            for group in range(queries.shape[0]):
                search.keep_lowest(
                    &panels[0, 0, 0], start, min(start + size, stop), &queries[group, 0, 0],
                    panels.shape[1] - 1, scores.shape[1],
                    &scores[group, 0, 0], &places[group, 0, 0],
                )
            start += size


def list_below(
    const float[:, :, ::1] queries,
    const float[:, :, ::1] panels,
    const float[:, ::1] limits,
    int32_t[:, ::1] pairs,
):
    """Write each query and place whose score is below the query's limit, and return their number.

    That may exceed the room in `pairs`. Scores and places are those of `keep_lowest`.
    """
    cdef Py_ssize_t group, start = 0, n_found = 0
    cdef Py_ssize_t size = max(CACHED_ENTRIES // (panels.shape[1] * TILE_HEIGHT), 1)
    with nogil:
        while start < panels.shape[0]:
            for group in range(queries.shape[0]):
                n_found = search.list_below(
                    &panels[0, 0, 0], start, min(start + size, panels.shape[0]),
                    &queries[group, 0, 0], panels.shape[1] - 1, &limits[group, 0],
                    group * TILE_WIDTH, &pairs[0, 0], n_found, pairs.shape[0],
                )
            start += size
    return n_found


cdef _column_sums(
    Term term,
    const double[:, ::1] queries,
    const floating[:, ::1] X,
    const Py_ssize_t[:, ::1] rows,
    const double[::1] weights,
):
    """Sum a term over the columns, for query i and each of rows[i]. One line may serve all."""
    result = np.zeros((queries.shape[0], rows.shape[1]))
    cdef double[:, ::1] out = result
    cdef const Py_ssize_t[::1] line
    if rows.shape[0] == 1 and queries.shape[0] > 1:
        line = rows[0]
        _sum_by_panels(term, queries, X, line, weights, out)
    else:
        _sum_by_rows(term, queries, X, rows, weights, out)
    return result


cdef _sum_by_rows(
    Term term,
    const double[:, ::1] queries,
    const floating[:, ::1] X,
    const Py_ssize_t[:, ::1] rows,
    const double[::1] weights,
    double[:, ::1] out,
):
    cdef double[ROWS_TOGETHER] sums
    cdef const void* members[ROWS_TOGETHER]
    cdef Py_ssize_t query, band, first, height, i
    with nogil:
        for query in range(queries.shape[0] if X.shape[1] else 0):
            for band in range((rows.shape[1] + ROWS_TOGETHER - 1) // ROWS_TOGETHER):
                first = band * ROWS_TOGETHER
                height = min(ROWS_TOGETHER, rows.shape[1] - first)
                for i in range(ROWS_TOGETHER):
                    members[i] = &X[rows[query, first + min(i, height - 1)], 0]
                search.row_sums(
                    term, floating is float, &queries[query, 0], members, &weights[0], X.shape[1],
                    sums,
                )
                for i in range(height):
                    out[query, first + i] = sums[i]


cdef _sum_by_panels(
    Term term,
    const double[:, ::1] queries,
    const floating[:, ::1] X,
    const Py_ssize_t[::1] rows,
    const double[::1] weights,
    double[:, ::1] out,
):
    cdef double[PANEL_COLUMNS][PANEL_ROWS] panel
    cdef double[QUERIES_TOGETHER][PANEL_ROWS] sums
    cdef const floating* members[PANEL_ROWS]
    cdef Py_ssize_t band, chunk, group, first, left, height, width, query, count, i, j
    with nogil:
        memset(sums, 0, sizeof(sums))
        for band in range((rows.shape[0] + PANEL_ROWS - 1) // PANEL_ROWS):
            first = band * PANEL_ROWS
            height = min(PANEL_ROWS, rows.shape[0] - first)
            for chunk in range((X.shape[1] + PANEL_COLUMNS - 1) // PANEL_COLUMNS):
                left = chunk * PANEL_COLUMNS
                width = min(PANEL_COLUMNS, X.shape[1] - left)
                for i in range(PANEL_ROWS):
                    members[i] = &X[rows[first + min(i, height - 1)], left]
                for j in range(width):
                    for i in range(PANEL_ROWS):
                        panel[j][i] = members[i][j]
                for group in range((queries.shape[0] + QUERIES_TOGETHER - 1) // QUERIES_TOGETHER):
                    query = group * QUERIES_TOGETHER
                    count = min(QUERIES_TOGETHER, queries.shape[0] - query)
                    for j in range(count):
                        _copy_band(sums[j], &out[query + j, first], height)
                    search.column_sums(
                        term, count, &queries[query, left], queries.shape[1], panel[0],
                        &weights[left], width, sums[0],
                    )
                    for j in range(count):
                        _copy_band(&out[query + j, first], sums[j], height)


cdef inline void _copy_band(double* to, const double* source, Py_ssize_t height) noexcept nogil:
    if height == PANEL_ROWS:  # a copy of a constant size is a few instructions
        memcpy(to, source, PANEL_ROWS * sizeof(double))
    else:
        memcpy(to, source, height * sizeof(double))


def products(
    const double[:, ::1] queries, const floating[:, ::1] X, const Py_ssize_t[:, ::1] rows
):
    """x·z for query i and each of rows[i]. One line of rows may serve all the queries."""
    cdef const double[::1] ones = np.ones(X.shape[1])
    return _column_sums(PRODUCT, queries, X, rows, ones)


def known_squares(
    const double[:, ::1] queries, const double[:, ::1] X, const Py_ssize_t[:, ::1] rows
):
    """Likewise Σ (x_j − z_j)², over the columns in which neither is NaN."""
    cdef const double[::1] ones = np.ones(X.shape[1])
    return _column_sums(KNOWN_SQUARE, queries, X, rows, ones)


def squared_norms(const floating[:, ::1] X):
    """x·x for each row, summed in the same order as `products`."""
    result = np.zeros(X.shape[0])
    cdef double[::1] out = result
    cdef double total, value
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(X.shape[0]):
            total = 0
            for j in range(X.shape[1]):
                value = X[i, j]
                total += value * value
            out[i] = total
    return result


cdef inline double _power(double gap, double p) noexcept nogil:
    if p == 1 or p == 2:
        return gap if p == 1 else gap * gap
    if p == 3 or p == 4:  # `pow` takes ten times as long
        return gap * gap * (gap if p == 3 else gap * gap)
    return pow(gap, p)


cdef inline double _root(double total, double p) noexcept nogil:
    if p == 1 or p == 2:
        return total if p == 1 else sqrt(total)
    # 1 / p is rounded, so the fifth root of 5⁵ comes out above 5, and a radius of 5 would lose the
    # rows that lie on it. An exact root with few digits is restored.
    cdef double root = pow(total, 1 / p)
    cdef double rounded = <float>root
    return rounded if fabs(root - rounded) < 1e-14 * root and _power(rounded, p) == total else root


cdef inline double _sum_of_powers(
    const double* gaps, const double* weights, Py_ssize_t n, double p, double unit
) noexcept nogil:
    cdef double gap, total = 0
    cdef Py_ssize_t j
    for j in range(n):
        gap = gaps[j] / unit
        total += weights[j] * _power(gap, p)
    return total


cdef double norm(const double* gaps, const double* weights, Py_ssize_t n, double p) noexcept nogil:
    """The Minkowski norm of some gaps, which are ≥ 0 and of any magnitude."""
    cdef double total, largest = 0
    cdef Py_ssize_t j
    if p != INFINITY:
        total = _sum_of_powers(gaps, weights, n, p, 1)
        if SMALLEST_SUM < total < LARGEST_SUM or isnan(total):
            return _root(total, p)
    for j in range(n):
        largest = max(largest, gaps[j])
    if p == INFINITY or largest == 0 or largest == INFINITY:
        return largest
    return largest * _root(_sum_of_powers(gaps, weights, n, p, largest), p)


def minkowski(
    const double[:, ::1] queries,
    const floating[:, ::1] X,
    const Py_ssize_t[:, ::1] rows,
    const double[::1] weights,
    double p,
):
    """(Σ w_j |x_j − z_j|^p)^(1/p) for query i and each of rows[i]. One line may serve all."""
    if p == 1 or p == INFINITY:
        return _column_sums(MAGNITUDE if p == 1 else LARGEST, queries, X, rows, weights)
    if p == 2:
        result = _column_sums(SQUARE, queries, X, rows, weights)
    else:
        result = np.zeros((queries.shape[0], rows.shape[1]))
    cdef double[:, ::1] out = result
    cdef double[::1] gaps = np.empty(X.shape[1])
    cdef Py_ssize_t query, i, j, row
    with nogil:
        for query in range(out.shape[0]):
            for i in range(out.shape[1]):
                if SMALLEST_SUM < out[query, i] < LARGEST_SUM:
                    out[query, i] = sqrt(out[query, i])
                    continue
                # An extreme sum of squares, or another power.
                row = rows[min(query, rows.shape[0] - 1), i]
                for j in range(X.shape[1]):
                    gaps[j] = fabs(X[row, j] - queries[query, j])
                out[query, i] = norm(&gaps[0], &weights[0], X.shape[1], p)
    return result
