"""One epoch of LMS, of the perceptron in primal and in dual form, and of a linear SVM's dual.

An epoch visits the rows in `order`, and `steps` scales each visit's update. A vector of weights
holds w followed by b, which is the weight on a constant `bias_input`: 1, or 0 without an intercept.
"""

cimport cython
from libc.math cimport isfinite

from skcourse._native.vectors cimport level, vectors

import numpy as np


cdef extern from "linear.h" nogil:
    ctypedef struct LinearLoops:
        # z = (x − centre) · gain, and square = ‖z‖². It returns z·w.
        double (*standardise)(
            const double* x, const double* centre, const double* gain, const double* w,
            Py_ssize_t n, double* z, double* square,
        ) noexcept nogil
        # w = w / (1 + step · ridge)
        void (*shrink)(double* w, const double* ridge, double step, Py_ssize_t n) noexcept nogil
        # With p = data_rate · gradient + ridge_rate · ridge · w: v = μv − p, and then w += v, or
        # by Nesterov's rule w += μv − p. It clears the gradient.
        void (*descend)(
            double* w, double* velocity, double* gradient, const double* ridge, Py_ssize_t n,
            double data_rate, double ridge_rate, double momentum, bint nesterov,
        ) noexcept nogil

    const LinearLoops* linear_loops_at(int level)
    void prefetch(const void* address)

cdef const LinearLoops* loops = linear_loops_at(level)

cdef enum:
    ROWS_AHEAD = 4
    MOST_FETCHED = 256


cdef struct Row:
    const double* values
    const Py_ssize_t* columns  # NULL in a dense row
    Py_ssize_t size


cdef inline double dot(Row x, const double* w) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    if x.columns == NULL:
        return vectors.dot(x.values, w, x.size)
    for k in range(x.size):
        total += x.values[k] * w[x.columns[k]]
    return total


cdef inline void add_row(double factor, Row x, double* w) noexcept nogil:
    cdef Py_ssize_t k
    if x.columns == NULL:
        vectors.axpy(factor, x.values, w, x.size)
    else:
        for k in range(x.size):
            w[x.columns[k]] += factor * x.values[k]


@cython.final
cdef class Table:
    """The rows of a C-ordered array or of a CSR matrix, with at least one column."""

    cdef const double[::1] values
    cdef const Py_ssize_t[::1] columns, starts
    cdef Py_ssize_t n_columns
    cdef bint is_dense

    def __init__(self, X):
        self.n_columns, self.is_dense = X.shape[1], isinstance(X, np.ndarray)
        self.values = np.require(X if self.is_dense else X.data, float, ["C", "A"]).ravel()
        if not self.is_dense:
            self.columns, self.starts = X.indices.astype(np.intp), X.indptr.astype(np.intp)

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        if self.is_dense:
            return Row(&self.values[i * self.n_columns], NULL, self.n_columns)
        cdef Py_ssize_t start = self.starts[i], size = self.starts[i + 1] - start
        if size == 0:
            return Row(NULL, NULL, 0)
        return Row(&self.values[start], &self.columns[start], size)

    cdef inline void look_ahead(
        self, const Py_ssize_t* order, Py_ssize_t n_left, const double* targets
    ) noexcept nogil:
        """In a shuffled order, waiting for memory is most of the cost, so ask for rows early."""
        if n_left <= 2 * ROWS_AHEAD:
            return
        cdef Row x = self.row(order[ROWS_AHEAD])
        cdef Py_ssize_t k
        prefetch(targets + order[ROWS_AHEAD])
        for k in range(0, min(x.size, <Py_ssize_t>MOST_FETCHED), 8):  # a cache line at a time
            prefetch(x.values + k)
            if x.columns != NULL:
                prefetch(x.columns + k)
        if not self.is_dense:
            prefetch(&self.starts[order[2 * ROWS_AHEAD]])


@cython.final
cdef class WidrowHoff:
    """The LMS rule for one output, w ← w + η·(y − w·z)·z, on the rows z = (x − centre)·gain.

    `centre` is ignored for sparse rows. `ridge` is the curvature that the penalty adds to each
    weight, b included. If `guarded`, steps that would overshoot are shortened.
    """

    cdef Table X
    cdef const double[::1] targets, centre, gain, ridge
    cdef double[::1] z, gradient
    cdef double bias_input
    cdef bint guarded, is_penalised

    def __init__(self, Table X, targets, centre, gain, ridge, double bias_input, bint guarded):
        self.X, self.targets, self.bias_input, self.guarded = X, targets, bias_input, guarded
        self.centre, self.gain, self.ridge, self.is_penalised = centre, gain, ridge, ridge.any()
        self.z, self.gradient = np.empty(X.n_columns), np.zeros(X.n_columns + 1)

    def online(
        self, const Py_ssize_t[::1] order, const double[::1] steps, double[::1] weights, double rate
    ):
        """One step for each row, which costs a sparse row only its own entries.

        The penalty touches every weight, so it waits until the rows have done as much work.
        """
        cdef Py_ssize_t visit, n = order.shape[0], d = self.X.n_columns, n_waiting = 0, work = 0
        cdef double* w = &weights[0]
        cdef double error, square, step
        cdef Row z
        with nogil:
            for visit in range(n):
                self.X.look_ahead(&order[visit], n - visit, &self.targets[0])
                error = self.error_at(order[visit], w, &z, &square)
                step = rate * steps[visit]
                if self.guarded and step * square > 1:
                    step = 1 / square  # this one makes the row's error zero
                add_row(step * error, z, w)
                w[d] += step * error * self.bias_input

                n_waiting, work = n_waiting + 1, work + z.size + 1
                if self.is_penalised and (work > d or visit == n - 1):
                    loops.shrink(w, &self.ridge[0], n_waiting * rate, d)
                    n_waiting, work = 0, 0

    def in_batches(
        self,
        const Py_ssize_t[::1] order,
        const double[::1] steps,
        double[::1] weights,
        double[::1] velocity,
        double rate,
        Py_ssize_t batch_size,
        double momentum,
        bint nesterov,
    ):
        """One step by the mean gradient of each batch. A short last batch takes a shorter step."""
        cdef Py_ssize_t visit, n = order.shape[0], d = self.X.n_columns, n_rows = 0
        cdef double* w = &weights[0]
        cdef double* gradient = &self.gradient[0]
        cdef double error, square, share, squared_errors = 0
        cdef Row z
        with nogil:
            for visit in range(n):
                self.X.look_ahead(&order[visit], n - visit, &self.targets[0])
                error = self.error_at(order[visit], w, &z, &square)
                share = steps[visit] / batch_size
                add_row(-share * error, z, gradient)
                gradient[d] -= share * error * self.bias_input
                squared_errors += share * error * error

                n_rows += 1
                if n_rows == batch_size or visit == n - 1:
                    loops.descend(
                        w, &velocity[0], gradient, &self.ridge[0], d + 1,
                        self.safe_rate(rate, (1 - momentum) * squared_errors),
                        rate * n_rows / batch_size, momentum, nesterov,
                    )
                    n_rows, squared_errors = 0, 0

    cdef inline double error_at(
        self, Py_ssize_t i, const double* w, Row* z, double* square
    ) noexcept nogil:
        """Return y − f(x) for row i. It also gives z, and ‖z‖² with the bias input."""
        cdef Row x = self.X.row(i)
        cdef const double* gain = &self.gain[0]
        cdef double* values = &self.z[0]
        cdef double output = 0, total = 0
        cdef Py_ssize_t k
        if x.columns == NULL:
            output = loops.standardise(x.values, &self.centre[0], gain, w, x.size, values, square)
            total = square[0]
        else:
            for k in range(x.size):
                values[k] = x.values[k] * gain[x.columns[k]]
                total += values[k] * values[k]
                output += values[k] * w[x.columns[k]]
        z[0], square[0] = Row(values, x.columns, x.size), total + self.bias_input
        return self.targets[i] - (output + w[self.X.n_columns])

    cdef inline double safe_rate(self, double rate, double squared_errors) noexcept nogil:
        """Guarded, a batch's step is at most Polyak's, 2·loss / ‖g‖²."""
        if not self.guarded:
            return rate
        cdef double square = vectors.dot(&self.gradient[0], &self.gradient[0], self.X.n_columns + 1)
        return squared_errors / square if rate * square > squared_errors else rate


@cython.final
cdef class Perceptron:
    """Rosenblatt's rule for one output: whenever t·(w·x + b) ≤ 0, add t·x to w and t to b.

    If `averaged`, `lagged` sums the updates, each times the number of visits before it, so that the
    mean of the weights over all visits is weights − lagged / n_visits. If `pocket`, `survivor`
    holds the weights that have made the longest run of right answers within an epoch.
    """

    cdef Table X
    cdef const double[::1] signs
    cdef double bias_input
    cdef bint averaged, pocket
    cdef readonly double[::1] weights, lagged, survivor
    cdef readonly long long n_visits
    cdef Py_ssize_t run, longest_run

    def __init__(self, Table X, signs, double bias_input, bint averaged, bint pocket):
        self.X, self.signs, self.bias_input = X, signs, bias_input
        self.averaged, self.pocket = averaged, pocket
        self.weights, self.lagged, self.survivor = np.zeros((3, X.n_columns + 1))

    def start_epoch(self):
        self.run = self.longest_run = 0

    def visit(self, const Py_ssize_t[::1] order, const double[::1] steps):
        """Return the number of mistakes. It raises `OverflowError` if w·x is not finite."""
        cdef Py_ssize_t visit, n = order.shape[0], n_mistakes = 0
        cdef double* w = &self.weights[0]
        cdef double sign, margin
        cdef Row x
        with nogil:
            for visit in range(n):
                self.X.look_ahead(&order[visit], n - visit, &self.signs[0])
                x, sign = self.X.row(order[visit]), self.signs[order[visit]]
                margin = sign * (dot(x, w) + w[self.X.n_columns])
                if not isfinite(margin):
                    raise OverflowError
                if margin > 0:
                    self.run += 1
                else:
                    self.correct(x, sign * steps[visit])
                    n_mistakes += 1
                self.n_visits += 1
        return n_mistakes

    cdef inline void correct(self, Row x, double step) noexcept nogil:
        cdef Py_ssize_t k, d = self.X.n_columns
        if self.pocket and self.run > self.longest_run:
            self.longest_run = self.run
            for k in range(d + 1):
                self.survivor[k] = self.weights[k]
        self.run = 0
        add_row(step, x, &self.weights[0])
        self.weights[d] += step * self.bias_input
        if self.averaged:
            add_row(step * self.n_visits, x, &self.lagged[0])
            self.lagged[d] += step * self.n_visits * self.bias_input


def dual_perceptron_epoch(
    const double[:, ::1] gram,
    double bias_input,
    const Py_ssize_t[::1] order,
    const double[::1] steps,
    const double[:, ::1] signs,
    double[:, ::1] scores,
    double[:, ::1] coef,
    Py_ssize_t[:, ::1] mistakes,
):
    """Whenever t_i·f(x_i) ≤ 0, add t_i to c_i, where f(x) = Σ_i c_i (K(x_i, x) + bias_input).

    The last four arrays have a row for each output. `scores` holds every f(x_i), and is kept so.
    """
    cdef Py_ssize_t output, visit, i, n = gram.shape[0]
    cdef double step, shift  # the change in b, which reaches the scores at the end
    with nogil:
        for output in range(signs.shape[0]):
            shift = 0
            for visit in range(order.shape[0]):
                i = order[visit]
                if signs[output, i] * (scores[output, i] + shift) <= 0:
                    step = signs[output, i] * steps[visit]
                    coef[output, i] += step
                    mistakes[output, i] += 1
                    vectors.axpy(step, &gram[i, 0], &scores[output, 0], n)
                    shift += step * bias_input
            for i in range(n):
                scores[output, i] += shift


def dual_coordinate_epoch(
    Table X,
    const Py_ssize_t[::1] order,
    const double[:] target,
    const double[:] lower,
    const double[:] upper,
    const double[:] squares,
    double epsilon,
    double rho,
    double intercept,
    double[::1] coef,
    double[::1] w,
):
    """Minimise over one β_i after another, for the problem of `svm/_coordinate.py`.

    `squares` are the ‖x‖², and `w` is kept at Σ β_i x_i. Return the intercept, which moves by ρ
    times each change of a β_i.
    """
    cdef Py_ssize_t visit, i
    cdef double curvature, best, change
    with nogil:
        for visit in range(order.shape[0]):
            i = order[visit]
            X.look_ahead(&order[visit], order.shape[0] - visit, &coef[0])
            curvature = squares[i] + rho
            best = coef[i] + (target[i] - dot(X.row(i), &w[0]) - intercept) / curvature
            best -= min(max(best, -epsilon / curvature), epsilon / curvature)
            best = min(max(best, lower[i]), upper[i])
            change, coef[i] = best - coef[i], best
            if change:
                add_row(change, X.row(i), &w[0])
                intercept += rho * change
    return intercept
