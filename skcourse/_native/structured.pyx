"""The dynamic programmes of the subsequence and subset-tree kernels.

`skcourse.kernels._strings` and `skcourse.kernels._trees` state the recurrences.
"""

cimport cython
from libc.stdint cimport uint64_t

from skcourse._native.vectors cimport level, vectors

import numpy as np


cdef extern from "structured.h" nogil:
    enum:
        STRINGS

    # Each array has a line for each place j, and in it an entry for each of the strings t.
    ctypedef struct Subsequences:
        # K″[j] = decay · K″[j − 1] + [t_j = symbol] · shorter[j]
        # longer[j] = decay · longer[j] + K″[j]
        void (*extend)(
            uint64_t symbol, const uint64_t* strings, Py_ssize_t n_places, double decay,
            const double* shorter, double* longer,
        ) noexcept nogil
        # totals += Σ_j [t_j = symbol] · values[j]
        void (*add_matches)(
            uint64_t symbol, const uint64_t* strings, Py_ssize_t n_places, const double* values,
            double* totals,
        ) noexcept nogil

    const Subsequences* subsequences_at(int level)

cdef const Subsequences* subsequences = subsequences_at(level)

SIDE_BY_SIDE = STRINGS

cdef enum:
    ROOT = -1


def subsequence_features(
    const Py_ssize_t[::1] codes, Py_ssize_t n_symbols, Py_ssize_t length, double decay
):
    """φ_u of one string for each word u of `length` symbols, with the last changing slowest."""
    # Row k holds the words of k symbols, each weighted from its start to the present symbol.
    result = np.zeros((length + 1, int(n_symbols) ** int(length)))
    cdef double[:, ::1] table = result
    cdef Py_ssize_t i, k, word, n_words
    table[0, 0] = 1
    with nogil:
        for i in range(codes.shape[0]):
            n_words = table.shape[1]
            for k in range(length, 0, -1):
                for word in range(n_words if k < length else 0):
                    table[k, word] *= decay
                n_words //= n_symbols
                vectors.axpy(decay, &table[k - 1, 0], &table[k, codes[i] * n_words], n_words)
    return result[length]


def append_symbols(
    const uint64_t[::1] symbols,
    const uint64_t[:, ::1] strings,
    double decay,
    double[:, :, ::1] prefixes,
    double[::1] totals,
):
    """Append `symbols` to s, and compare it with each column t of `strings`.

    prefixes[k, j] is K′_k(s, t[:j]) / λ^(2k), and `totals` is K(s, t) / λ^(2 · length).
    """
    cdef Py_ssize_t i, k, last = prefixes.shape[0] - 1, n_places = strings.shape[0]
    cdef const uint64_t* t = &strings[0, 0]
    with nogil:
        for i in range(symbols.shape[0]):
            subsequences.add_matches(symbols[i], t, n_places, &prefixes[last, 0, 0], &totals[0])
            for k in range(last, 0, -1):
                subsequences.extend(
                    symbols[i], t, n_places, decay, &prefixes[k - 1, 0, 0], &prefixes[k, 1, 0]
                )


def child_positions(const Py_ssize_t[::1] parents):
    """Which child of its parent each node is, and how many children it has."""
    results = np.zeros((2, parents.shape[0]), dtype=np.intp)
    cdef Py_ssize_t[::1] position = results[0], n_children = results[1]
    cdef Py_ssize_t node
    with nogil:
        for node in range(parents.shape[0]):
            if parents[node] != ROOT:
                position[node] = n_children[parents[node]]
                n_children[parents[node]] += 1
    return results[0], results[1]


def post_order(const Py_ssize_t[::1] parents):
    """Order the nodes with children before parents, and give each a row of the table of Δ.

    The nodes come in pre-order. A node holds its row from when its first child is done. With the
    largest child first, only about 2·log₂(size) rows are ever in use, however deep the tree is.
    """
    cdef Py_ssize_t node, parent, n = parents.shape[0]
    results = np.zeros((2, n), dtype=np.intp)
    cdef Py_ssize_t[::1] order = results[0], table_row = results[1]
    cdef Py_ssize_t[::1] size = np.ones(n, np.intp), largest_child = np.full(n, -1, np.intp)
    # Where in the order a node's subtree begins, and where that of its next child will.
    cdef Py_ssize_t[::1] begin = np.arange(n, dtype=np.intp), next_begin = np.zeros(n, np.intp)
    with nogil:
        for node in reversed(range(n)):
            parent = parents[node]
            if parent != ROOT:
                size[parent] += size[node]
                if largest_child[parent] < 0 or size[node] > size[largest_child[parent]]:
                    largest_child[parent] = node
        for node in range(n):
            parent = parents[node]
            # The rows go in pairs. A chain of largest children takes turns with one pair.
            if parent != ROOT and node == largest_child[parent]:
                begin[node] = begin[parent]
                table_row[node] = table_row[parent] + (-1 if table_row[parent] % 2 else 1)
            elif parent != ROOT:
                begin[node] = next_begin[parent]
                table_row[node] = (table_row[parent] // 2 + 1) * 2
                next_begin[parent] += size[node]
            next_begin[node] = begin[node]
            if largest_child[node] >= 0:
                next_begin[node] += size[largest_child[node]]
            order[begin[node] + size[node] - 1] = node
    return results[0], results[1]


@cython.final
cdef class Nodes:
    """For each node of some trees: its tree, its parent's place or −1, and which child it is."""

    cdef const Py_ssize_t[::1] tree, parent, position

    def __init__(self, tree, parent, position):
        self.tree, self.parent, self.position = tree, parent, np.ascontiguousarray(position)


def add_fragments(
    Nodes ours,
    Nodes theirs,
    const Py_ssize_t[::1] first_match,
    const Py_ssize_t[::1] n_matches,
    const Py_ssize_t[:] table_row,
    double[:, ::1] table,
    double decay,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[:, ::1] out,
):
    """For our nodes from `start` to `stop`, add Δ with each of theirs that has the same production.

    Ours come in post-order, and theirs sorted by production. A node's row of `table` starts as
    `decay` for each of its matches, and its children multiply their 1 + Δ into it.
    """
    cdef Py_ssize_t node, parent, position, match, other, parent_match, parent_first, parent_matches
    cdef double delta
    cdef double* kernel
    cdef double* deltas
    cdef double* parent_deltas
    with nogil:
        for node in range(start, stop):
            if n_matches[node] == 0:
                continue
            kernel, deltas = &out[ours.tree[node], 0], &table[table_row[node], 0]
            parent, position = ours.parent[node], ours.position[node]
            parent_deltas, parent_first, parent_matches = NULL, 0, 0
            if parent != ROOT:
                parent_deltas = &table[table_row[parent], 0]
                parent_first, parent_matches = first_match[parent], n_matches[parent]
            for match in range(n_matches[node]):
                other = first_match[node] + match
                delta, deltas[match] = deltas[match], decay
                kernel[theirs.tree[other]] += delta
                parent_match = theirs.parent[other] - parent_first
                # As unsigned, a place before the first match is also beyond the last: one test.
                if <size_t>parent_match < <size_t>parent_matches:
                    if theirs.position[other] == position:
                        parent_deltas[parent_match] *= 1 + delta
