"""Kernel values and their weighted sums, by tiles that are small enough to stay in cache.

One matrix product gives a tile of inner products. It gives squared distances too, through
‖z − x‖² = ‖z‖² − 2z·x + ‖x‖². That expansion cancels far from the origin, so it is taken about a
centre among the z, and a z that is far even from there is measured by plain differences.
"""

cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

from skcourse._native.vectors cimport vectors

import numpy as np

# The expansion errs by a few ε · |scale| · ‖z − centre‖². Up to here that is about 1e-12.
cdef double cancellation_limit = 2048.0
CANCELLATION_LIMIT = cancellation_limit

cdef enum:
    HEIGHT = 48  # of a tile
    WIDTH = 80
    PACKED_VALUES = 1 << 15  # so many stay in cache
    LINE = 8  # values in a cache line
    FEW = 4  # fewer columns than this do not repay packing


@cython.final
cdef class Formula:
    """A kernel that the native loops can evaluate. `Shape` says what the parameters mean."""

    def __init__(self, Shape shape, double scale, double offset=0.0, Py_ssize_t degree=1):
        self.shape, self.scale, self.offset, self.degree = shape, scale, offset, degree
        self.is_radial = shape == DISTANCE or shape == GAUSSIAN

    cdef void finish(self, double* values, Py_ssize_t n) noexcept nogil:
        """Turn inner products, or scaled squared distances, into kernel values."""
        if self.shape == GAUSSIAN:
            vectors.exp2(values, n)
        elif self.shape == SIGMOID:
            vectors.sigmoid(values, n, self.scale, self.offset)
        elif self.shape == POLYNOMIAL and (self.scale != 1 or self.offset or self.degree != 1):
            vectors.power(values, n, self.scale, self.offset, self.degree)


@cython.final
cdef class Tiles:
    """Tiles of K(z, x), with a row for each of some z and a column for each of some x.

    Write the positions of the x to `columns` and pack them. Then set some rows, and fill tiles.
    """

    def __init__(
        self, Formula formula, const double[:, ::1] Z, const double[:, ::1] X, Py_ssize_t capacity
    ):
        self.formula, self.Z, self.X = formula, Z, X
        self.depth = Z.shape[1] + (2 if formula.is_radial else 0)
        self.centre = np.zeros(Z.shape[1])
        self.left = np.empty((min(Z.shape[0], HEIGHT), self.depth))
        cdef Py_ssize_t size = (capacity // WIDTH + 1) * self.depth * WIDTH
        cdef double[::1] room = np.empty(size + LINE)
        cdef Py_ssize_t start = _aligned(&room[0]) - &room[0]
        self.panels = room.base[start : start + size].reshape(-1, self.depth, WIDTH)
        self.columns = np.empty(capacity, dtype=np.intp)

    cdef void centre_among(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
        """Take the median of three z: near enough to the mean, and unmoved by an outlier."""
        cdef Py_ssize_t feature
        cdef double a, b, c
        if self.formula.is_radial:
            for feature in range(self.Z.shape[1]):
                a, b, c = self.Z[i, feature], self.Z[j, feature], self.Z[k, feature]
                self.centre[feature] = max(min(a, b), min(max(a, b), c))

    cdef void pack_columns(self, Py_ssize_t count) noexcept nogil:
        """Lay each centred x down a column, followed by 1 and scale · ‖x‖² for distances."""
        cdef Py_ssize_t j, k, n_features = self.X.shape[1]
        cdef const double* centre = &self.centre[0]
        cdef const double* x
        cdef double* column
        self.n_columns = count
        for j in range(count if count >= FEW else 0):
            x, column = &self.X[self.columns[j], 0], &self.panels[j // WIDTH, 0, j % WIDTH]
            for k in range(n_features):
                column[k * WIDTH] = x[k] - centre[k]
            if self.formula.is_radial:
                column[n_features * WIDTH] = 1.0
                column[(n_features + 1) * WIDTH] = self.formula.scale * vectors.squared_distance(
                    x, centre, n_features
                )

    cdef void set_rows(self, Py_ssize_t top, Py_ssize_t stop) noexcept nogil:
        """Take a tile's height of the z from `top` on, but none from `stop` on.

        For distances, each centred z becomes the row (−2 · scale · z, scale · ‖z‖², 1).
        """
        cdef Py_ssize_t i, k, n_features = self.Z.shape[1]
        cdef double scale = self.formula.scale
        cdef const double* centre = &self.centre[0]
        cdef const double* z
        cdef double* row
        self.top, self.height = top, min(HEIGHT, stop - top)
        if not self.formula.is_radial or self.n_columns < FEW:
            return
        for i in range(self.height):
            z, row = &self.Z[top + i, 0], &self.left[i, 0]
            for k in range(n_features):
                row[k] = -2 * scale * (z[k] - centre[k])
            row[n_features] = scale * vectors.squared_distance(z, centre, n_features)
            row[n_features + 1] = 1.0

    cdef void fill(self, Py_ssize_t panel, double* out, Py_ssize_t step) noexcept nogil:
        """Write a tile of inner products or scaled squared distances, with rows `step` apart."""
        cdef Py_ssize_t i, j, n_features = self.Z.shape[1], first = panel * WIDTH
        cdef Py_ssize_t width = min(WIDTH, self.n_columns - first)
        cdef bint is_radial = self.formula.is_radial, is_packed = self.n_columns >= FEW
        cdef const double* z
        cdef const double* x
        if is_packed:
            z = &self.Z[self.top, 0]
            if is_radial:
                z = &self.left[0, 0]
            x = &self.panels[panel, 0, 0]
            vectors.product(
                self.height, width, self.depth, z, self.depth, 1, x, WIDTH, out, step, False
            )
            if not is_radial:
                return
        for i in range(self.height):
            if is_packed and fabs(self.left[i, n_features]) <= cancellation_limit:
                continue
            for j in range(width):
                z, x = &self.Z[self.top + i, 0], &self.X[self.columns[first + j], 0]
                out[i * step + j] = (
                    self.formula.scale * vectors.squared_distance(z, x, n_features)
                    if is_radial else vectors.dot(z, x, n_features)
                )

    cdef void fill_rows(self, double* out, Py_ssize_t step) noexcept nogil:
        """Write the kernel's values for the rows that are set, and all the columns."""
        cdef Py_ssize_t panel, i
        for panel in range(_pieces(self.n_columns, WIDTH)):
            self.fill(panel, out + panel * WIDTH, step)
        for i in range(self.height):
            self.formula.finish(out + i * step, self.n_columns)


cdef Tiles _tiles(Formula formula, const double[:, ::1] Z, const double[:, ::1] X):
    """Tiles that take a chunk of X at a time."""
    cdef Py_ssize_t n_panels = min(max(PACKED_VALUES // (WIDTH * (X.shape[1] + 2)), 4), 24)
    cdef Tiles tiles = Tiles(formula, Z, X, min(X.shape[0], n_panels * WIDTH))
    tiles.centre_among(0, Z.shape[0] // 2, Z.shape[0] - 1)
    return tiles


cdef void _pack_chunk(Tiles tiles, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t j, count = min(tiles.columns.shape[0], tiles.X.shape[0] - start)
    for j in range(count):
        tiles.columns[j] = start + j
    tiles.pack_columns(count)


cdef inline double* _aligned(double* room) noexcept nogil:
    """The first place that starts a cache line, so that no vector straddles two."""
    return room + (LINE - <size_t>room // sizeof(double) % LINE) % LINE


cdef inline Py_ssize_t _pieces(Py_ssize_t length, Py_ssize_t piece) noexcept nogil:
    return (length + piece - 1) // piece


def kernel_block(Formula formula, const double[:, ::1] Z, const double[:, ::1] X, double[:, :] out):
    """out[i, j] = K(z_i, x_j). The rows of `out` are contiguous, and may lie apart."""
    if Z.shape[0] == 0 or X.shape[0] == 0:
        return
    cdef Tiles tiles = _tiles(formula, Z, X)
    cdef Py_ssize_t size = tiles.columns.shape[0], chunk, band
    cdef Py_ssize_t step = out.strides[0] // sizeof(double)
    with nogil:
        for chunk in range(_pieces(X.shape[0], size)):
            _pack_chunk(tiles, chunk * size)
            for band in range(_pieces(Z.shape[0], HEIGHT)):
                tiles.set_rows(band * HEIGHT, Z.shape[0])
                tiles.fill_rows(&out[tiles.top, chunk * size], step)


def kernel_gram(Formula formula, const double[:, ::1] X, slice part, double[:, ::1] out):
    """out[i, j] = out[j, i] = K(x_i, x_j), for each j in `part` and every i ≥ j."""
    cdef double[HEIGHT * WIDTH + LINE] room
    cdef double* tile = _aligned(room)
    cdef Py_ssize_t start = part.start, stop = part.stop, n = X.shape[0]
    cdef Tiles tiles = _tiles(formula, X, X[start:stop])
    cdef Py_ssize_t size = tiles.columns.shape[0], chunk, band, panel, first, left, width, i, j
    with nogil:
        for chunk in range(_pieces(stop - start, size)):
            _pack_chunk(tiles, chunk * size)
            first = start + chunk * size
            for band in range(_pieces(n - first, HEIGHT)):
                tiles.set_rows(first + band * HEIGHT, n)
                for panel in range(_pieces(min(tiles.n_columns, (band + 1) * HEIGHT), WIDTH)):
                    left, width = first + panel * WIDTH, min(WIDTH, tiles.n_columns - panel * WIDTH)
                    tiles.fill(panel, tile, width)
                    tiles.formula.finish(tile, tiles.height * width)
                    for i in range(max(left - tiles.top, 0), tiles.height):
                        memcpy(
                            &out[tiles.top + i, left], tile + i * width,
                            min(width, tiles.top + i + 1 - left) * sizeof(double),
                        )
                    for j in range(width):
                        for i in range(max(left + j - tiles.top, 0), tiles.height):
                            out[left + j, tiles.top + i] = tile[i * width + j]


def kernel_sums(
    Formula formula,
    const double[:, ::1] X,
    const double[:, ::1] Z,
    const double[:, :] weights,
    const Py_ssize_t[::1] bounds,
):
    """Return sums[g, c, j] = Σ_i weights[i, c] · K(z_i, x_j), over the rows i of each group g.

    Group g runs from bounds[g] to bounds[g + 1]. A multiclass SVM has one for each class.
    """
    result = np.zeros((bounds.shape[0] - 1, weights.shape[1], X.shape[0]))
    if Z.shape[0] == 0 or result.size == 0:
        return result
    cdef double[:, :, ::1] sums = result
    cdef double[HEIGHT * WIDTH + LINE] room
    cdef double* tile = _aligned(room)
    cdef Tiles tiles = _tiles(formula, Z, X)
    cdef Py_ssize_t size = tiles.columns.shape[0]
    cdef Py_ssize_t chunk, group, band, panel, width, n_sums = weights.shape[1]
    cdef Py_ssize_t down = weights.strides[0] // 8, across = weights.strides[1] // 8
    with nogil:
        for chunk in range(_pieces(X.shape[0], size)):
            _pack_chunk(tiles, chunk * size)
            for group in range(sums.shape[0]):
                for band in range(_pieces(bounds[group + 1] - bounds[group], HEIGHT)):
                    tiles.set_rows(bounds[group] + band * HEIGHT, bounds[group + 1])
                    for panel in range(_pieces(tiles.n_columns, WIDTH)):
                        width = min(WIDTH, tiles.n_columns - panel * WIDTH)
                        tiles.fill(panel, tile, width)
                        tiles.formula.finish(tile, tiles.height * width)
                        vectors.product(
                            n_sums, width, tiles.height,
                            &weights[tiles.top, 0], across, down,
                            tile, width,
                            &sums[group, 0, chunk * size + panel * WIDTH], X.shape[0], True,
                        )
    return result


def gather(
    const double[:, ::1] values,
    const Py_ssize_t[:] rows,
    const Py_ssize_t[:] columns,
    double[:, ::1] out,
):
    """out[i, j] = values[rows[i], columns[j]], for a kernel whose values are stored."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                out[i, j] = values[rows[i], columns[j]]


def stored_sums(
    const double[:, ::1] values,
    const Py_ssize_t[:] rows,
    const Py_ssize_t[:] columns,
    const double[:] weights,
):
    """Return Σ_i weights[i] · values[rows[i], columns[j]] for each j."""
    result = np.zeros(columns.shape[0])
    cdef double[::1] sums = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                sums[j] += weights[i] * values[rows[i], columns[j]]
    return result


def stored_products(const double[:, ::1] values, const Py_ssize_t[:] rows, const double[::1] x):
    """Return values[rows] @ x."""
    result = np.empty(rows.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = vectors.dot(&values[rows[i], 0], &x[0], x.shape[0])
    return result
