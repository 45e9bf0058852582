"""The distances between sparse rows, and estimates of them through an inverted index."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from skcourse._native.neighbors cimport norm

import numpy as np


@cython.final
cdef class SparseRows:
    """A CSR matrix of float64 whose columns are sorted in each row."""

    cdef const double[::1] values
    cdef const Py_ssize_t[::1] columns, starts
    cdef readonly Py_ssize_t longest

    def __init__(self, X):
        self.values = np.ascontiguousarray(X.data)
        self.columns = np.ascontiguousarray(X.indices, dtype=np.intp)
        self.starts = np.ascontiguousarray(X.indptr, dtype=np.intp)
        self.longest = np.diff(X.indptr).max(initial=0)


cdef inline Py_ssize_t _list_gaps(
    SparseRows A, Py_ssize_t a_row, SparseRows B, Py_ssize_t b_row, double* gaps
) noexcept nogil:
    """Merge two rows, write |a_j − b_j| for each column that either has, and return how many."""
    cdef Py_ssize_t a = A.starts[a_row], a_end = A.starts[a_row + 1]
    cdef Py_ssize_t b = B.starts[b_row], b_end = B.starts[b_row + 1], count = 0, j
    cdef bint from_a, from_b
    while a < a_end and b < b_end:
        from_a, from_b = A.columns[a] <= B.columns[b], B.columns[b] <= A.columns[a]
        gaps[count] = fabs(A.values[a] * from_a - B.values[b] * from_b)
        a, b, count = a + from_a, b + from_b, count + 1
    for j in range(a, a_end):
        gaps[count], count = fabs(A.values[j]), count + 1
    for j in range(b, b_end):
        gaps[count], count = fabs(B.values[j]), count + 1
    return count


def sparse_minkowski(SparseRows queries, SparseRows X, const Py_ssize_t[:, ::1] rows, double p):
    """`minkowski` for sparse rows, without weights. A row past the last is infinitely far."""
    result = np.full((queries.starts.shape[0] - 1, rows.shape[1]), INFINITY)
    cdef double[:, ::1] out = result
    cdef double[::1] gaps = np.empty(queries.longest + X.longest + 1), ones = np.ones(len(gaps))
    cdef Py_ssize_t query, i, row, count
    with nogil:
        for query in range(out.shape[0]):
            for i in range(out.shape[1]):
                row = rows[min(query, rows.shape[0] - 1), i]
                if row < X.starts.shape[0] - 1:
                    count = _list_gaps(queries, query, X, row, &gaps[0])
                    out[query, i] = norm(&gaps[0], &ones[0], count, p)
    return result


def sparse_estimates(
    SparseRows queries, SparseRows by_column, const double[::1] sizes, double p,
    const Py_ssize_t[::1] postings,
):
    """Σ |x_j − z_j|^p − Σ |z_j|^p for each query z and each row x, where p is 1 or 2.

    That is the row's size Σ |x_j|^p, less a term for each column that the two share. Line
    `postings[e]` of `by_column` lists the rows that share entry e of the queries. The difference
    may cancel, so it cannot serve as a distance.
    """
    result = np.empty((queries.starts.shape[0] - 1, sizes.shape[0]))
    cdef double[:, ::1] out = result
    cdef double a, b
    cdef Py_ssize_t query, entry, shared, line
    with nogil:
        for query in range(out.shape[0]):
            memcpy(&out[query, 0], &sizes[0], sizes.shape[0] * sizeof(double))
            for entry in range(queries.starts[query], queries.starts[query + 1]):
                a, line = queries.values[entry], postings[entry]
                for shared in range(by_column.starts[line], by_column.starts[line + 1]):
                    b = by_column.values[shared]
                    out[query, by_column.columns[shared]] -= (
                        2 * a * b if p == 2 else fabs(a) + fabs(b) - fabs(a - b)
                    )
    return result
