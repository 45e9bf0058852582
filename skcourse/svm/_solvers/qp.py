"""The dual problem by cvxopt's interior-point method, scaled so that its answer is right.

A very large or infinite C is first capped. If no multiplier reaches the cap, the cap changed
nothing and the solution is that of the true C. If one does, the cap is raised. Multipliers that
keep growing while ‖w‖ does not are the proof that the classes' convex hulls meet.
"""

from dataclasses import replace

import numpy as np

from skcourse._utils.arrays import EPS, Floats
from skcourse._utils.threads import Report, blas_budget, silent
from skcourse.svm._solvers.crossover import cross_over
from skcourse.svm._solvers.interior_point import NewtonSolver, minimise
from skcourse.svm._solvers.problem import DualProblem, DualSolution, NoMargin, assess, better
from skcourse.svm._solvers.qp_forms import FeatureForm, Form, GramForm

_MAX_ITER = 100
_TYPICAL_ITER = 25
_RELATIVE_GAP = 1e-9


def solve_qp(
    problem: DualProblem,
    on_features: bool,
    tol: float,
    max_iter: int | None = None,
    report: Report = silent,
) -> DualSolution:
    """Solve one machine as exactly as possible. `tol` says only what counts as converged."""
    zero = assess(problem, np.zeros(len(problem)), problem.target, 0, 0, by_qp=True, noise=0)
    if zero.converged.all():
        return zero  # an optimum of 0 has no relative gap for cvxopt to stop on

    form = FeatureForm(problem) if on_features else GramForm(problem)
    largest_cost = float(problem.cost.max())
    caps = [stage * problem.unit / form.scale for stage in form.stages]
    caps = [cap for cap in caps if cap < largest_cost]
    if largest_cost * form.scale / problem.unit <= form.largest_scaled_c:
        caps.append(largest_cost)

    attempts: list[DualSolution] = []
    n_iter = 0
    for cap in caps:
        allowed = _MAX_ITER if max_iter is None else min(max_iter - n_iter, _MAX_ITER)
        with blas_budget(_TYPICAL_ITER * len(problem) * (form.n_weights or len(problem))):
            attempts.append(_solve_capped(problem, form, cap, tol, max(allowed, 1), report))
        n_iter += attempts[-1].n_iter[0]
        if attempts[-1].converged.all() or (max_iter is not None and n_iter >= max_iter):
            break
        if problem.is_hard and np.abs(attempts[-1].coef).max() > 0.99 * cap:
            _refuse_if_hulls_meet(attempts[-1], form, last_chance=cap == caps[-1])
    return replace(better(problem, *attempts), n_iter=np.array([n_iter]))


def _refuse_if_hulls_meet(solution: DualSolution, form: Form, last_chance: bool) -> None:
    # Scaled to sum to 1 on each side, β picks one point in each hull. They are this far apart.
    distance = 2 * np.sqrt(max(solution.squared_norm[0], 0.0)) / np.abs(solution.coef).sum()
    if last_chance or distance <= form.resolution * np.sqrt(form.scale):
        raise NoMargin(
            "this kernel is not positive semi-definite, so it defines no margin"
            if form.shift
            else "their convex hulls in feature space meet, or come too close to tell apart"
        )


def _solve_capped(
    problem: DualProblem, form: Form, cap: float, tol: float, max_iter: int, report: Report
) -> DualSolution:
    """Solve with C at most `cap`, and judge the result as a solution for the true C."""
    unit, capped = problem.unit, problem.capped(cap)
    form.scaled_c = max(cap * form.scale / unit, 1e-100)
    scaled = replace(
        capped,
        target=problem.target / unit,
        unit=1.0,
        epsilon=problem.epsilon / unit,
        lower=capped.lower / cap,
        upper=capped.upper / cap,
    )
    split = _SplitDual(scaled, form, report)
    noise = EPS * form.scaled_c * len(problem) if isinstance(form, GramForm) else 0.0
    point = minimise(split, max_iter, _RELATIVE_GAP, max(1e-7, noise))
    u, w = split.unpack(point.x)
    u, w = cross_over(scaled, form, u, w, point.multipliers[0])
    coef = np.where(u >= scaled.upper, capped.upper, u * cap)
    coef = np.where(u <= scaled.lower, capped.lower, coef)

    if isinstance(form, GramForm):
        return assess(problem, coef, problem.residual(coef), tol, point.n_iter, by_qp=True)
    weights = w * (unit / np.sqrt(form.scale))
    residual = problem.target - problem.examples.rows @ weights
    mismatch, rounding = form.mismatch(u, w)
    unexplained = (np.abs(mismatch) - rounding).clip(min=0) * np.abs(form.features).max(axis=0)
    noise = unit * (form.scaled_c * unexplained.sum() + 4 * EPS)
    return assess(
        problem, coef, residual, tol, point.n_iter, by_qp=True, weights=weights[None], noise=noise
    )


class _SplitDual:
    """The dual with β = β⁺ + β⁻, a part ≥ 0 and a part ≤ 0, in which ε‖β‖₁ is linear.

    With ε = 0 there is nothing to split, and each row has one part.
    """

    def __init__(self, problem: DualProblem, form: Form, report: Report) -> None:
        self.form, self.report, self.n_factorised = form, report, 0
        self.n_rows, self.n_equalities = len(problem), 1 + form.n_weights
        lower, upper, slope = problem.lower, problem.upper, -problem.target
        if problem.epsilon:
            zero = np.zeros(len(problem))
            lower, upper = np.concatenate([zero, lower]), np.concatenate([upper, zero])
            slope = np.concatenate([slope + problem.epsilon, slope - problem.epsilon])
        self.lower, self.upper = lower, np.maximum(upper, lower + 1e-30)
        self.linear = np.concatenate([slope, np.zeros(form.n_weights)])
        self.n_parts = len(slope) // self.n_rows

    def _parts(self, x: Floats) -> Floats:
        return x[: len(self.lower)].reshape(self.n_parts, self.n_rows)

    def unpack(self, x: Floats) -> tuple[Floats, Floats]:
        parts = self._parts(x)
        return parts[0] if self.n_parts == 1 else parts[0] + parts[1], x[len(self.lower) :]

    def _pack(self, for_rows: Floats, for_w: Floats) -> Floats:
        return np.concatenate([for_rows] * self.n_parts + [for_w])

    def hessian(self, x: Floats) -> Floats:
        return self._pack(*self.form.hessian(*self.unpack(x)))

    def constraints(self, x: Floats) -> Floats:
        return self.form.constraints(*self.unpack(x))

    def constraints_transposed(self, y: Floats) -> Floats:
        return self._pack(*self.form.constraints_transposed(y))

    def factorise(self, barrier: Floats) -> NewtonSolver:
        """Eliminate β⁺ and β⁻, which leaves a Newton system with one unknown a row."""
        self.report(min(self.n_factorised / _TYPICAL_ITER, 0.95))
        self.n_factorised += 1
        if self.n_parts == 1:
            solve_rows = self.form.factorise(barrier)
        else:
            barriers = self._parts(barrier)
            share = barriers[::-1] / barriers.sum(axis=0)
            solve_rows = self.form.factorise(barriers[0] * share[0])

        def solve(for_x: Floats, for_y: Floats) -> tuple[Floats, Floats]:
            for_parts, for_w = self._parts(for_x), for_x[len(self.lower) :]
            if self.n_parts == 1:
                step, w_step, y_step = solve_rows(for_parts[0], for_w, for_y)
                return np.concatenate([step, w_step]), y_step
            step, w_step, y_step = solve_rows((share * for_parts).sum(axis=0), for_w, for_y)
            apart = (for_parts[0] - for_parts[1]) / barriers.sum(axis=0)
            return np.concatenate(
                [share[0] * step + apart, share[1] * step - apart, w_step]
            ), y_step

        return solve
