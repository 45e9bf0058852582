"""Cubic binning on a regular grid in one or two dimensions, and reading such a grid back.

A point x lies (x − origin) · inverse cells along each axis. It shares its weight among the four
nearest nodes of each, by Lagrange's interpolation. The rows must lie two cells inside the grid.
"""


cdef inline Py_ssize_t stencil(double position, double* weights) noexcept nogil:
    """Return the cell of a position, and write the weights of nodes cell − 1 to cell + 2."""
    cdef Py_ssize_t cell = <Py_ssize_t>position
    cdef double f = position - cell
    cdef double inner = f * (f - 1) * (1.0 / 6), outer = (f + 1) * (f - 2) * 0.5
    weights[0], weights[1] = inner * (2 - f), outer * (f - 1)
    weights[2], weights[3] = -outer * f, inner * (f + 1)
    return cell


def sum_powers(
    const double[::1] x, const double[:] shares, double origin, double inverse, double[:, ::1] out
):
    """Add share · f^k to out[cell, k] for k < 4, where f is the position within the cell."""
    cdef Py_ssize_t i, cell
    cdef double f, first, second
    cdef double* sums
    with nogil:
        for i in range(x.shape[0]):
            f = (x[i] - origin) * inverse
            cell = <Py_ssize_t>f
            f, sums = f - cell, &out[cell, 0]
            first, second = shares[i], shares[i] * f
            sums[0], sums[1] = sums[0] + first, sums[1] + second
            sums[2], sums[3] = sums[2] + first * (f * f), sums[3] + second * (f * f)


def scatter(
    const double[:, ::1] points,
    const double[:] shares,
    const double[::1] origin,
    const double[::1] inverse,
    double[:, ::1] at_nodes,
    double[:, ::1] in_cells,
):
    """In two dimensions, add each row's share to the nodes around it, and to its cell."""
    cdef Py_ssize_t i, a, b, row, column
    cdef double[4] down, across
    with nogil:
        for i in range(points.shape[0]):
            row = stencil((points[i, 0] - origin[0]) * inverse[0], down)
            column = stencil((points[i, 1] - origin[1]) * inverse[1], across)
            for a in range(4):
                for b in range(4):
                    at_nodes[row + a - 1, column + b - 1] += shares[i] * down[a] * across[b]
            in_cells[row, column] += shares[i]


def interpolate(
    const double[:, ::1] queries,
    const double[::1] origin,
    const double[::1] inverse,
    const double[:, ::1] at_nodes,
    const double[:, ::1] in_cells,
    double[::1] values,
    double[::1] of_cells,
):
    """Add each query's interpolated value to `values`, and copy the entry of its cell.

    A query off the grid is passed over. A grid in one dimension has a single column.
    """
    cdef Py_ssize_t i, a, b, row, column, last = queries.shape[1] - 1
    cdef double x, y
    cdef double[4] down, across
    with nogil:
        for i in range(queries.shape[0]):
            x = (queries[i, 0] - origin[0]) * inverse[0]
            y = (queries[i, last] - origin[last]) * inverse[last]
            if not (1 <= x < at_nodes.shape[0] - 2 and 1 <= y < at_nodes.shape[last] - 2):
                continue
            row, column = stencil(x, down), stencil(y, across)
            for a in range(4):
                if last == 0:
                    values[i] += down[a] * at_nodes[row + a - 1, 0]
                else:
                    for b in range(4):
                        values[i] += down[a] * across[b] * at_nodes[row + a - 1, column + b - 1]
            of_cells[i] = in_cells[row, column * last]
