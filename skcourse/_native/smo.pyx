"""Sequential minimal optimisation (Platt, 1998), for the problem of `svm/_solvers/problem.py`:

    maximise  tᵀβ − ε‖β‖₁ − ½ βᵀKβ    subject to  lower ≤ β ≤ upper  and  Σβ constant.

With the residual r = t − Kβ, the objective's slope along β_k is r_k ∓ ε. I_up holds the variables
that may increase, and I_low those that may decrease. β is optimal when no slope in I_up exceeds one
in I_low, and the largest excess is the KKT *violation*. A step increases the β_i of I_up with the
largest slope, and decreases the β_j of I_low with which the objective gains most. That is the
second-order selection of Fan, Chen and Lin (2005).
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from skcourse._native.kernel_rows cimport ROWS_TOGETHER, ActiveRows, KernelRows
from skcourse._native.vectors cimport level, vectors

import numpy as np


cdef extern from "smo.h" nogil:
    ctypedef struct Scans:
        # r −= step · (row_i − row_j). Writes the violation, and returns i, or −1 if there is none.
        Py_ssize_t (*update_and_select)(
            Py_ssize_t n, double* residual, const double* up, const double* low,
            double step, const double* row_i, const double* row_j, double* violation,
        ) noexcept nogil
        # Returns the j that maximises slope² / curvature, or −1 if no pair with i is violating.
        Py_ssize_t (*select_partner)(
            Py_ssize_t n, const double* residual, const double* low, const double* diagonal,
            const double* row_i, double diagonal_i, double top, double tau,
        ) noexcept nogil

    const Scans* scans_at(int level)

cdef const Scans* scans = scans_at(level)

cdef enum:
    SMALLEST_TO_SHRINK = 32
    # Work is counted in entries scanned, each of which takes about half a nanosecond.
    WORK_OF_A_STEP = 150  # beyond its scans
    WORK_BETWEEN_POLLS = 1 << 26


cdef inline double up_offset(double coef, double upper, double epsilon) noexcept nogil:
    """The slope of an increase is the residual plus this, which is −∞ outside I_up."""
    return -INFINITY if coef >= upper else epsilon if coef < 0 else -epsilon


cdef inline double low_offset(double coef, double lower, double epsilon) noexcept nogil:
    """The slope of a decrease is the residual plus this, which is +∞ outside I_low."""
    return INFINITY if coef <= lower else -epsilon if coef > 0 else epsilon


cdef inline double _moved(double start, double step, double stop, double size) noexcept nogil:
    """start + step, put exactly on `stop` if only rounding keeps it off."""
    return stop if fabs(stop - (start + step)) <= 8 * DBL_EPSILON * size else start + step


@cython.final
cdef class Budget:
    """The steps and the work that one machine may take, and those that it has taken."""

    cdef int64_t steps, max_steps
    cdef double work, max_work, since_poll
    cdef object poll

    def __init__(self, poll, int64_t max_steps, double max_work):
        self.poll, self.max_steps, self.max_work = poll, max_steps, max_work

    cdef inline bint is_spent(self) noexcept nogil:
        return self.steps >= self.max_steps or self.work >= self.max_work

    cdef int spend(self, double work) except -1 nogil:
        """Now and then this calls `poll`, which lets Python hear Ctrl-C."""
        self.work += work
        self.since_poll += work
        if self.since_poll > WORK_BETWEEN_POLLS:
            self.since_poll = 0
            with gil:
                self.poll()
        return 0


@cython.final
cdef class Solver:
    """SMO on the members of `kernel`. The same solver takes one problem after another."""

    cdef KernelRows kernel
    cdef Solver active  # takes over the variables that shrinking leaves
    cdef Budget budget
    cdef double epsilon, tau, unit, rounding, violation
    cdef Py_ssize_t n, i
    cdef double[::1] coef, residual, lower, upper, up, low, diagonal

    def __init__(
        self, KernelRows kernel, Py_ssize_t capacity, double epsilon, bint shrinking, Budget budget
    ):
        kernel.reserve(capacity)
        self.kernel, self.epsilon, self.budget = kernel, epsilon, budget
        arrays = np.empty((7, capacity))
        self.coef, self.residual, self.lower, self.upper, self.up, self.low, self.diagonal = arrays
        if shrinking and capacity >= SMALLEST_TO_SHRINK:
            self.active = Solver(ActiveRows(kernel), capacity // 2, epsilon, shrinking, budget)

    cdef inline void set_variable(
        self, Py_ssize_t k, Py_ssize_t member, double coef, double residual, double lower,
        double upper,
    ) noexcept nogil:
        self.kernel.members[k], self.residual[k] = member, residual
        self.lower[k], self.upper[k] = lower, upper
        self.set_coef(k, coef)

    cdef inline void set_coef(self, Py_ssize_t k, double coef) noexcept nogil:
        self.coef[k] = coef
        self.up[k] = up_offset(coef, self.upper[k], self.epsilon)
        self.low[k] = low_offset(coef, self.lower[k], self.epsilon)

    cdef int solve(self, Py_ssize_t n, double tol, double unit) except -1 nogil:
        """Optimise the first `n` variables until the violation is `tol`, or the budget is spent.

        It also ends if β grows so large that its rounding hides targets of size `unit`.
        """
        cdef Py_ssize_t k, _, interval = 16 + n // 16
        cdef double scale = 0
        self.n, self.unit, self.rounding = n, unit, 0
        self.kernel.select(n)
        for k in range(n):
            self.diagonal[k] = self.kernel.diagonal(k)
            scale = max(scale, fabs(self.diagonal[k]))
        # τ stands in for a curvature that is zero, or negative with an indefinite kernel.
        self.tau = max(4 * DBL_EPSILON * scale, 1e-280) if scale else DBL_EPSILON
        self.select_first()
        while True:
            for _ in range(interval):
                if self.violation <= max(tol, self.rounding) or self.budget.is_spent():
                    return 0
                if self.rounding > unit or not self.step():
                    return 0
            if self.active is not None and self.n >= SMALLEST_TO_SHRINK:
                self.shrink(max(tol, self.violation / 10))

    cdef int step(self) except -1 nogil:
        """Optimise one pair. Return whether there was one to optimise."""
        cdef Py_ssize_t i = self.i, j
        if i < 0:
            return False
        cdef double top = self.residual[i] + self.up[i]
        cdef const double* row_i = self.row(i, top)
        j = scans.select_partner(
            self.n, &self.residual[0], &self.low[0], &self.diagonal[0], row_i, self.diagonal[i],
            top, self.tau,
        )
        if j < 0:
            return False
        cdef double slope = top - (self.residual[j] + self.low[j])
        cdef double curvature = max(self.diagonal[i] + self.diagonal[j] - 2 * row_i[j], self.tau)
        # The slope of ε|β| changes at zero, so a step ends there at the latest.
        cdef double stop_i = 0 if self.coef[i] < 0 else self.upper[i]
        cdef double stop_j = 0 if self.coef[j] > 0 else self.lower[j]
        cdef double step = min(slope / curvature, stop_i - self.coef[i], self.coef[j] - stop_j)
        cdef double size = max(fabs(self.coef[i]), fabs(self.coef[j]), step)
        self.set_coef(i, _moved(self.coef[i], step, stop_i, size))
        self.set_coef(j, _moved(self.coef[j], -step, stop_j, size))
        self.i = scans.update_and_select(
            self.n, &self.residual[0], &self.up[0], &self.low[0], step, row_i, self.row(j, top),
            &self.violation,
        )
        # A violation as small as the rounding of this step tells nothing more.
        self.rounding = max(self.rounding, self.tau * size)
        self.budget.steps += 1
        self.budget.spend(self.n + WORK_OF_A_STEP)
        return True

    cdef inline const double* row(self, Py_ssize_t i, double top) noexcept nogil:
        if self.kernel.is_missing(i):
            self.fetch_ahead(i, top)
        return self.kernel.row(i)

    cdef void fetch_ahead(self, Py_ssize_t i, double top) noexcept nogil:
        """Compute row i together with some that the next steps are likely to need.

        Those are the worst violators in a few stretches of the variables. No step depends on them.
        """
        cdef Py_ssize_t[ROWS_TOGETHER] wanted
        cdef Py_ssize_t stretch, k, count = 1, length = self.n // (ROWS_TOGETHER - 1) + 1
        cdef double violation, worst, bottom = top - self.violation
        wanted[0] = i
        for stretch in range(ROWS_TOGETHER - 1):
            worst = self.violation / 2
            for k in range(stretch * length, min((stretch + 1) * length, self.n)):
                violation = max(
                    self.residual[k] + self.up[k] - bottom, top - self.residual[k] - self.low[k]
                )
                if violation > worst and k != i and self.kernel.is_missing(k):
                    wanted[count], worst = k, violation
            count += worst > self.violation / 2
        self.kernel.fetch(wanted, count)

    cdef void select_first(self) noexcept nogil:
        cdef const double* any_row = &self.diagonal[0]
        self.i = scans.update_and_select(
            self.n, &self.residual[0], &self.up[0], &self.low[0], 0, any_row, any_row,
            &self.violation,
        )

    cdef int shrink(self, double tol) except -1 nogil:
        """If at most half the variables are in a violating pair, optimise those on their own.

        This is Joachims' shrinking. Afterwards every residual catches up with what moved.
        """
        if self.i < 0:
            return 0
        cdef Py_ssize_t k, place, count = 0
        cdef double change, top = self.residual[self.i] + self.up[self.i]
        cdef double bottom = top - self.violation, slack = 1e-6 * self.violation
        for k in range(self.n):
            if (
                self.residual[k] + self.up[k] > bottom - slack
                or self.residual[k] + self.low[k] < top + slack
            ):
                if count == self.n // 2:
                    return 0
                self.active.set_variable(
                    count, k, self.coef[k], self.residual[k], self.lower[k], self.upper[k]
                )
                count += 1
        if count < 2:
            return 0
        self.active.solve(count, tol, self.unit)
        for place in range(count):
            k = self.active.kernel.members[place]
            change = self.active.coef[place] - self.coef[k]
            if change:
                vectors.axpy(-change, self.kernel.row(k), &self.residual[0], self.n)
                self.set_coef(k, self.active.coef[place])
                self.budget.spend(self.n)
        self.rounding = max(self.rounding, self.active.rounding)
        self.select_first()
        return 0


def take_steps(
    KernelRows kernel, problem, slice machines, double[::1] coef, double[::1] residual,
    double tol, bint shrinking, budget, poll,
):
    """Improve a feasible `coef` and its `residual` in place, for some machines of a `DualProblem`.

    Each stops once its violation is `tol`, or its share of the `budget` is spent.
    """
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    cdef const Py_ssize_t[::1] members = problem.members, starts = problem.starts
    cdef int64_t[::1] steps = budget.steps
    cdef double[::1] work = budget.work
    cdef double unit = problem.unit
    cdef Py_ssize_t machine, k, start, n, first = machines.start, stop = machines.stop
    cdef Budget spent = Budget(poll, budget.max_steps, budget.max_work)
    cdef Solver solver = Solver(kernel, problem.size, problem.epsilon, shrinking, spent)
    with nogil:
        for machine in range(first, stop):
            start, n = starts[machine], starts[machine + 1] - starts[machine]
            for k in range(start, start + n):
                solver.set_variable(k - start, members[k], coef[k], residual[k], lower[k], upper[k])
            spent.steps, spent.work = steps[machine], work[machine]
            solver.solve(n, tol, unit)
            steps[machine], work[machine] = spent.steps, spent.work
            memcpy(&coef[start], &solver.coef[0], n * sizeof(double))
            memcpy(&residual[start], &solver.residual[0], n * sizeof(double))


def slopes(
    const double[:] coef,
    const double[:] residual,
    const double[:] lower,
    const double[:] upper,
    double epsilon,
):
    """Each variable's slope in I_up, or −∞, and its slope in I_low, or +∞."""
    result = np.empty((2, coef.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t k
    with nogil:
        for k in range(coef.shape[0]):
            out[0, k] = residual[k] + up_offset(coef[k], upper[k], epsilon)
            out[1, k] = residual[k] + low_offset(coef[k], lower[k], epsilon)
    return result


def certificate(problem, double[::1] coef, const double[::1] residual, double[::1] slack):
    """Put `coef` on the bounds that only rounding keeps it off, and fill `slack`.

    Return a row for each machine: b, the violation, the duality gap, tᵀβ − ε‖β‖₁, βᵀKβ and ‖β‖.
    """
    cdef const double[::1] target = problem.target, lower = problem.lower, upper = problem.upper
    cdef const Py_ssize_t[::1] starts = problem.starts
    cdef double epsilon = problem.epsilon
    result = np.empty((starts.shape[0] - 1, 6))
    cdef double[:, ::1] reports = result
    cdef Py_ssize_t machine, k, n
    for machine in range(reports.shape[0]):
        k, n = starts[machine], starts[machine + 1] - starts[machine]
        _snap(n, &coef[k], &lower[k], &upper[k])
        _certify(
            n, &coef[k], &residual[k], &target[k], &lower[k], &upper[k], epsilon, &slack[k],
            &reports[machine, 0],
        )
    return result


cdef void _snap(
    Py_ssize_t n, double* coef, const double* lower, const double* upper
) noexcept nogil:
    """Σβ is constant only up to rounding, and the last variable to move is left with that error.

    If it then counted as free, it alone would set the intercept, at one end of its interval.
    """
    cdef Py_ssize_t k
    cdef double bound, rounding = 0
    for k in range(n):
        rounding += 256 * DBL_EPSILON * fabs(coef[k])
    for k in range(n):
        bound = upper[k] if coef[k] > 0 else lower[k]
        if fabs(coef[k]) < fabs(bound - coef[k]):
            bound = 0
        if fabs(bound - coef[k]) <= rounding:
            coef[k] = bound


cdef void _certify(
    Py_ssize_t n, const double* coef, const double* residual, const double* target,
    const double* lower, const double* upper, double epsilon, double* slack, double* report,
) noexcept nogil:
    cdef Py_ssize_t k, n_free = 0
    cdef double top = -INFINITY, bottom = INFINITY, largest = 0, free_slopes = 0
    cdef double up, low, intercept
    for k in range(n):
        up, low = up_offset(coef[k], upper[k], epsilon), low_offset(coef[k], lower[k], epsilon)
        top, bottom = max(top, residual[k] + up), min(bottom, residual[k] + low)
        largest = max(largest, fabs(coef[k]))
        if up == low:
            free_slopes += residual[k] + up
            n_free += 1
    # At the optimum every free variable has the slope b. Without any, b lies between `top` and
    # `bottom`. One of those is infinite if no variable can move that way.
    if n_free:
        intercept = free_slopes / n_free
    elif top == -INFINITY or bottom == INFINITY:
        intercept = bottom if top == -INFINITY else top
    else:
        intercept = (top + bottom) / 2

    cdef double gap = 0, linear_term = 0, squared_norm = 0, relative_norm = 0
    cdef double error, excess, tube, cost
    for k in range(n):
        error, tube = residual[k] - intercept, epsilon * fabs(coef[k])
        excess = max(error if upper[k] > 0 else 0, -error if lower[k] < 0 else 0)
        slack[k] = max(excess - epsilon, 0)
        # A hard margin is the soft margin of any C that is as large as every multiplier.
        cost = max(upper[k], -lower[k])
        cost = largest if cost == INFINITY else cost
        # Primal minus dual, as a sum of terms ≥ 0 so that nothing cancels.
        gap += max(cost * slack[k] + tube - coef[k] * error, 0)
        if coef[k]:
            linear_term += target[k] * coef[k] - tube
            squared_norm += coef[k] * (target[k] - residual[k])
            relative_norm += (coef[k] / largest) ** 2
    report[0], report[1], report[2] = intercept, top - bottom, gap
    report[3], report[4], report[5] = linear_term, squared_norm, largest * sqrt(relative_norm)
