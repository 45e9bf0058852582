"""Sums of a window over the rows of a k-d tree, for densities and for kernel regression.

A `Neighbourhood` finds the rows around one query and weighs each by the window. The total of those
weights is a density, and a least-squares fit under them is a kernel regression.

Distances come from plain differences, so they are right at any origin. A window with tails is
divided by its height at the nearest row, so that it never underflows as a whole.
"""

cimport cython
from libc.math cimport INFINITY, asin, fabs, log, pow, sqrt

from skcourse._native.vectors cimport level, vectors

import numpy as np

windows = windows_at(level)

# A box and a row on its side may be measured a little differently.
cdef double SLACK = 1 + 1e-12


@cython.final
cdef class Neighbourhood:
    """The rows of a `BoxTree` around one query at a time. Each thread needs its own.

    Distance is the p-norm of the offsets over `widths`. If the rows lie on a sphere about the
    origin, whose radius is `sphere` widths, it is the arc. Heights below exp(−`depth`) of the
    nearest row's count as 0. With `skips_copies`, so do rows at distance 0.
    """

    def __init__(
        self, tree, widths, double p, int profile, double depth, *,
        double sphere=0, bint skips_copies=False,
    ):
        self.columns, self.weights, self.starts = tree.columns, tree.weights, tree.starts
        self.boxes, self.shrink, self.least_shrink = tree.boxes, tree.shrink, tree.least_shrink
        self.totals = tree.totals
        self.dimension, self.n_leaves = self.columns.shape[0], self.starts.shape[0] - 1
        self.widths, self.inverse, self.offsets = widths, 1 / widths, np.empty(self.dimension)
        self.p, self.profile, self.depth = p if self.dimension > 1 else 2, <Profile>profile, depth
        self.sphere, self.skips_copies = sphere, skips_copies
        self.needs_nearest = self.has_tails = profile == GAUSSIAN or profile == EXPONENTIAL
        self.leaves, self.gaps = np.empty(self.n_leaves, np.intp), np.empty(self.n_leaves)
        self.runs = np.empty((self.n_leaves, 2), np.intp)
        self.squared, self.weighted = np.empty((2, self.columns.shape[1] + 1))

    cdef double reach(self, double h) noexcept nogil:
        """The squared distance beyond which no row matters at the bandwidth h."""
        if self.profile == GAUSSIAN:
            return SLACK * (self.nearest + 2 * self.depth * h * h)
        if self.profile == EXPONENTIAL:
            return SLACK * (sqrt(self.nearest) + self.depth * h) ** 2
        return SLACK * (max(self.nearest, h * h) if self.needs_nearest else h * h)

    cdef void gather(self, const double* query, double h, Py_ssize_t absent) noexcept nogil:
        """Measure the leaves that bandwidths up to h reach, near ones first. Skip row `absent`."""
        cdef Py_ssize_t[64] nodes  # a stack of the boxes to visit
        cdef double[64] gaps
        cdef Py_ssize_t node, start, count, top = 1, filled = 0
        cdef double gap, left, right
        nodes[0], gaps[0], self.n_gathered, self.nearest = 1, 0, 0, INFINITY
        self.covered = 0
        while top:
            top -= 1
            node, gap = nodes[top], gaps[top]
            if gap > self.reach(h):
                continue
            if gap < self.flat_reach and self.box_span(node, query) * SLACK < self.flat_reach:
                self.covered += self.totals[node]
                continue
            if node < self.n_leaves:
                left, right = self.box_gap(2 * node, query), self.box_gap(2 * node + 1, query)
                nodes[top], gaps[top] = 2 * node + (left <= right), max(left, right)
                nodes[top + 1], gaps[top + 1] = 2 * node + (left > right), min(left, right)
                top += 2
                continue
            node -= self.n_leaves
            start, count = self.starts[node], self.starts[node + 1] - self.starts[node]
            if count == 0:
                continue
            self.measure(query, start, count, &self.squared[filled])
            if start <= absent < start + count:
                self.squared[filled + absent - start] = INFINITY
            if (self.needs_nearest or self.skips_copies) and gap <= self.nearest * SLACK:
                self.find_nearest(&self.squared[filled], count)
            self.leaves[self.n_gathered], self.gaps[self.n_gathered] = node, gap
            self.n_gathered += 1
            filled += count

    cdef double box_gap(self, Py_ssize_t node, const double* query) noexcept nogil:
        """A lower bound on the squared distances to a node's rows."""
        cdef Py_ssize_t k
        cdef double outside
        for k in range(self.dimension):
            outside = max(self.boxes[node, k, 0] - query[k], query[k] - self.boxes[node, k, 1])
            self.offsets[k] = max(outside, 0.0) * self.inverse[k]
        return squared_norm(&self.offsets[0], self.dimension, self.p) * self.least_shrink[node]

    cdef double box_span(self, Py_ssize_t node, const double* query) noexcept nogil:
        """The squared distance to the farthest corner of a node's box."""
        cdef Py_ssize_t k
        cdef double farthest
        for k in range(self.dimension):
            farthest = max(query[k] - self.boxes[node, k, 0], self.boxes[node, k, 1] - query[k])
            self.offsets[k] = farthest * self.inverse[k]
        return squared_norm(&self.offsets[0], self.dimension, self.p)

    cdef void measure(
        self, const double* query, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil:
        """Write the squared distances to some consecutive rows."""
        cdef Py_ssize_t j, k
        cdef double diameter = 2 * self.sphere
        if self.p == 2 or self.p == 1 or self.p == INFINITY:
            windows.squared_distances(
                &self.columns[0, start], self.columns.shape[1], query, &self.inverse[0],
                self.dimension, self.p, out, count,
            )
        else:
            for j in range(count):
                for k in range(self.dimension):
                    self.offsets[k] = fabs(self.columns[k, start + j] - query[k]) * self.inverse[k]
                out[j] = squared_norm(&self.offsets[0], self.dimension, self.p)
        if diameter:
            for j in range(count):
                out[j] = (diameter * asin(min(sqrt(out[j]) / diameter, 1.0))) ** 2
        if self.shrink.shape[0]:
            windows.multiply(out, &self.shrink[start], out, count)

    cdef void find_nearest(self, double* squared, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t j
        cdef double nearest = self.nearest
        for j in range(count):
            if squared[j] < nearest:
                if self.skips_copies and squared[j] == 0:
                    squared[j] = INFINITY
                else:
                    nearest = squared[j]
        self.nearest = nearest

    cdef double weigh(self, Profile profile, double h) noexcept nogil:
        """Weigh the gathered rows that the bandwidth h reaches, and return their total."""
        cdef Py_ssize_t i, start, count, filled = 0
        cdef double part, largest = -1, total = 0, reach = self.reach(h)
        self.n_runs = self.size = 0
        for i in range(self.n_gathered):
            start = self.starts[self.leaves[i]]
            count = self.starts[self.leaves[i] + 1] - start
            if self.gaps[i] <= reach:
                part = windows.weigh(
                    profile, h, self.nearest, self.depth, &self.squared[filled],
                    &self.weights[start], &self.weighted[self.size], count,
                )
                total += part
                if part > largest:
                    self.heaviest_run, largest = self.n_runs, part
                self.runs[self.n_runs, 0], self.runs[self.n_runs, 1] = start, count
                self.n_runs += 1
                self.size += count
            filled += count
        return total

    cdef Py_ssize_t place_of(self, Py_ssize_t row) noexcept nogil:
        """Where a row of the tree stands among the weighed rows, or −1."""
        cdef Py_ssize_t i, filled = 0
        for i in range(self.n_runs):
            if 0 <= row - self.runs[i, 0] < self.runs[i, 1]:
                return filled + row - self.runs[i, 0]
            filled += self.runs[i, 1]
        return -1

    cdef Py_ssize_t heavy_row(self) noexcept nogil:
        """The row of the tree that weighs most in the run that weighs most."""
        cdef Py_ssize_t j, best = 0, start = self.runs[self.heaviest_run, 0]
        cdef const double* weighted = &self.weighted[self.place_of(start)]
        for j in range(self.runs[self.heaviest_run, 1]):
            if weighted[j] > weighted[best]:
                best = j
        return start + best

    cdef double dot(self, const double* factors, const double* column) noexcept nogil:
        """Σ factors · column over the weighed rows. `column` covers all rows of the tree."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.n_runs):
            total += vectors.dot(factors, column + self.runs[i, 0], self.runs[i, 1])
            factors += self.runs[i, 1]
        return total

    cdef void take(
        self, const double* column, double origin, double unit, double* out
    ) noexcept nogil:
        """Write (column − origin) · unit for the weighed rows."""
        cdef Py_ssize_t i
        for i in range(self.n_runs):
            windows.offsets(column + self.runs[i, 0], origin, unit, out, self.runs[i, 1])
            out += self.runs[i, 1]


cdef double squared_norm(const double* sizes, Py_ssize_t d, double p) noexcept nogil:
    """The squared p-norm of d numbers ≥ 0, but at most FAR_AWAY."""
    cdef Py_ssize_t k
    cdef double total = 0, largest = 0
    if p == 2:
        for k in range(d):
            total += sizes[k] * sizes[k]
        return total if total < FAR_AWAY else FAR_AWAY
    for k in range(d):
        total, largest = total + sizes[k], max(largest, sizes[k])
    if p == INFINITY:
        total = largest
    elif p != 1 and largest > 0:
        total = 0
        for k in range(d):  # relative to the largest, no power overflows
            total += 1 if sizes[k] == largest else pow(sizes[k] / largest, p)
        total = largest * pow(total, 1 / p)
    return total * total if total * total < FAR_AWAY else FAR_AWAY


def log_sums(
    Neighbourhood near, const double[:, ::1] queries, const double[::1] scales, double[:, ::1] out
):
    """out[i, s] = log Σ_j weights_j k(distance_ij / scales[s]), where `scales` rise."""
    cdef Py_ssize_t i, s
    cdef double h
    if near.profile in (TOPHAT, PARZEN) and not (near.skips_copies or near.sphere):
        near.flat_reach = 0 if near.shrink.shape[0] else scales[0] * scales[0]
    with nogil:
        for i in range(queries.shape[0]):
            near.gather(&queries[i, 0], scales[scales.shape[0] - 1], -1)
            for s in range(scales.shape[0]):
                h = scales[s]
                out[i, s] = log(near.covered + near.weigh(near.profile, h))
                if near.has_tails and near.nearest >= FAR_AWAY:
                    out[i, s] = -INFINITY
                elif near.profile == GAUSSIAN:
                    out[i, s] -= near.nearest / (2 * h * h)
                elif near.profile == EXPONENTIAL:
                    out[i, s] -= sqrt(near.nearest) / h


def left_out_sums(Neighbourhood near, Py_ssize_t first, double[::1] logs, double[:, ::1] slopes):
    """At the tree's rows from `first` on, the log of the Gaussian sum over all the other rows.

    `slopes` gets its derivative in the log of each width: the mean squared offset in that column.
    """
    cdef Py_ssize_t i, k
    cdef double total
    cdef double[::1] query = np.empty(near.dimension), u = np.empty(near.weighted.shape[0])
    with nogil:
        for i in range(logs.shape[0]):
            for k in range(near.dimension):
                query[k] = near.columns[k, first + i]
            near.gather(&query[0], 1, first + i)
            total = near.weigh(GAUSSIAN, 1)
            logs[i] = log(total) - near.nearest / 2
            for k in range(near.dimension):
                near.take(&near.columns[k, 0], query[k], near.inverse[k], &u[0])
                slopes[i, k] = windows.inner(&near.weighted[0], &u[0], &u[0], near.size) / total
