"""The dual problem by cvxopt's interior-point method, scaled so that its answer is right.

A very large or infinite C is first capped. If no multiplier reaches the cap, the cap changed
nothing and the solution is that of the true C. If one does, the cap is raised. Multipliers that
keep growing while ‖w‖ does not are the proof that the classes' convex hulls meet.

cvxopt gets a structured QP through NumPy callbacks:

    minimise    ½ xᵀPx + qᵀx
    subject to  Ax = 0,  and  lower_k ≤ x_k ≤ upper_k for the first len(lower) variables

No matrix is ever formed for cvxopt. It asks for products with P, A and the bounds, and for the
solution of each Newton system.

It returns an interior point, where no variable is at a bound. *Crossover* makes that exact.
Comparing each variable with its own slope tells which bound it is heading for. With those fixed,
the rest solve a linear system. A wrong guess is corrected one variable at a time, as in the


classic active-set method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy.linalg.blas import dnrm2

from skcourse._utils.arrays import EPS, Floats, Indices
from skcourse._utils.display import Report, silent
from skcourse._utils.threads import blas_budget, checkpoint
from skcourse.exceptions import NotSeparableError
from skcourse.svm._dual import DualProblem, DualSolution, Examples, assess, better
from skcourse.svm._qp_forms import FeatureForm, Form, GramForm

MAX_GRAM_ROWS = 10_000
MAX_FEATURES = 2_000
MAX_FEATURE_ENTRIES = 2**28

_MAX_ITER = 100
_TYPICAL_ITER = 25
_RELATIVE_GAP = 1e-9


# Takes (r, s), and returns (x, y) with (P + diag(barrier))x + Aᵀy = r and Ax = s.
NewtonSolver: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


_MAX_ROUNDS = 60
_EXACT_ENOUGH = 1e-11


def has_low_rank(examples: Examples, n: Any) -> Any:
    """Whether `n` of the examples are better taken as features than as a Gram matrix."""
    if not examples.is_linear or (width := examples.rows.shape[1]) > MAX_FEATURES:
        return False
    return (width < n) & (n * width <= MAX_FEATURE_ENTRIES)


def fits_in_memory(examples: Examples, n: Any) -> Any:
    return (n <= MAX_GRAM_ROWS) | has_low_rank(examples, n)


def solve_qp(
    problem: DualProblem, tol: float, max_iter: int | None = None, report: Report = silent
) -> DualSolution:
    """Solve to rounding error where possible. `tol` only decides what counts as converged."""
    if problem.target.max() - problem.target.min() <= 2 * problem.epsilon:
        # A constant fits, and an optimum of 0 has no relative gap for cvxopt to stop on.
        weights = np.zeros(problem.examples.rows.shape[1]) if problem.examples.is_linear else None
        zero = np.zeros(len(problem))
        return assess(
            problem, zero, problem.target, weights, tol=tol, noise=0, by_qp=True, n_iter=0
        )

    is_low_rank = has_low_rank(problem.examples, len(problem))
    form = FeatureForm(problem) if is_low_rank else GramForm(problem)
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
        n_iter += attempts[-1].n_iter
        if attempts[-1].converged or (max_iter is not None and n_iter >= max_iter):
            break
        if problem.is_hard and np.abs(attempts[-1].coef).max() > 0.99 * cap:
            _refuse_if_hulls_meet(attempts[-1], form, last_chance=cap == caps[-1])
    return replace(better(problem, *attempts), n_iter=n_iter)


def _refuse_if_hulls_meet(solution: DualSolution, form: Form, last_chance: bool) -> None:
    # Scaled to sum to 1 on each side, β picks one point in each hull. They are this far apart.
    distance = 2 * np.sqrt(max(solution.squared_norm, 0.0)) / np.abs(solution.coef).sum()
    if last_chance or distance <= form.resolution * np.sqrt(form.scale):
        raise NotSeparableError(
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
        weights = problem.examples.rows.T @ coef if problem.examples.is_linear else None
        residual = problem.residual(coef)
        noise = problem.examples.noise(dnrm2(coef), unit)
    else:
        weights = w * (unit / np.sqrt(form.scale))
        residual = problem.target - problem.examples.rows @ weights
        mismatch, rounding = form.mismatch(u, w)
        unexplained = (np.abs(mismatch) - rounding).clip(min=0) * np.abs(form.features).max(axis=0)
        noise = unit * (form.scaled_c * unexplained.sum() + 4 * EPS)
    return assess(
        problem, coef, residual, weights, tol=tol, noise=noise, by_qp=True, n_iter=point.n_iter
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


class BoxQP(Protocol):
    linear: Floats  # q
    lower: Floats
    upper: Floats
    n_equalities: int

    def hessian(self, x: Floats) -> Floats: ...
    def constraints(self, x: Floats) -> Floats: ...
    def constraints_transposed(self, y: Floats) -> Floats: ...
    def factorise(self, barrier: Floats) -> NewtonSolver: ...


@dataclass(frozen=True)
class InteriorPoint:
    """cvxopt's last iterate. Its status is left out, as it is no evidence either way."""

    x: Floats
    multipliers: Floats
    n_iter: int


def minimise(qp: BoxQP, max_iter: int, gap: float, infeasibility: float) -> InteriorPoint:
    """Run cvxopt's interior-point method down to a relative duality `gap`."""
    import cvxopt
    from cvxopt import solvers

    n_bounded = len(qp.lower)
    per_width = 1 / (qp.upper - qp.lower)  # each bound is stated in units of its box's width

    def bounds(x: Floats) -> Floats:
        share = x[:n_bounded] * per_width
        return np.concatenate([-share, share])

    def bounds_transposed(z: Floats) -> Floats:
        x = np.zeros(len(qp.linear))
        x[:n_bounded] = (z[n_bounded:] - z[:n_bounded]) * per_width
        return x

    def kkt_solver(scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        checkpoint()
        root = _view(scaling["di"])
        weight = root * root
        solve = qp.factorise((weight[:n_bounded] + weight[n_bounded:]) * per_width**2)

        def solve_in_place(*vectors: Any) -> None:
            x, y, z = map(_view, vectors)
            x[:], y[:] = solve(x + bounds_transposed(weight * z), y)
            z[:] = root * (bounds(x) - z)

        return solve_in_place

    result = solvers.coneqp(
        P=_operator(qp.hessian, qp.hessian),
        q=cvxopt.matrix(qp.linear),
        G=_operator(bounds, bounds_transposed),
        h=cvxopt.matrix(np.concatenate([-qp.lower * per_width, qp.upper * per_width])),
        A=_operator(qp.constraints, qp.constraints_transposed),
        b=cvxopt.matrix(np.zeros(qp.n_equalities)),
        kktsolver=kkt_solver,
        options={
            "show_progress": False,
            "maxiters": int(max_iter),
            "abstol": 0.0,
            "reltol": float(gap),
            "feastol": float(infeasibility),
        },
    )
    return InteriorPoint(_view(result["x"]).copy(), _view(result["y"]).copy(), result["iterations"])


def _view(vector: Any) -> Floats:
    return np.asarray(vector)[:, 0]


def _operator(
    product: Callable[[Floats], Floats], transposed: Callable[[Floats], Floats]
) -> Callable[..., None]:
    """A matrix M in the form that cvxopt takes: y ← alpha · Mx + beta · y."""

    def apply(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        target = _view(y)
        result = (product if trans == "N" else transposed)(_view(x))
        target *= beta
        target += result if alpha == 1.0 else alpha * result

    return apply


def cross_over(
    problem: DualProblem, form: Form, u: Floats, w: Floats, intercept: float
) -> tuple[Floats, Floats]:
    """Return a feasible u, and its w. `problem` is scaled as the `form` is."""
    u, side = _guess_bounds(problem, u, problem.target - form.expansion(u, w) - intercept)
    previous, levelled = np.inf, False
    for _ in range(_MAX_ROUNDS):
        checkpoint()
        residual = problem.target - form.expansion(u, w)
        if levelled:
            up, low = problem.slopes(u, residual)
            violation = up.max() - low.min()
            if violation <= _EXACT_ENOUGH:
                break
            if not _release_worst(problem, u, side, up, low) and violation > previous / 2:
                break  # only rounding is left
            previous = violation
        if not side.any():
            u = balanced(u, residual - intercept)
            side, levelled = _sides(problem, u), True
            continue
        free = np.flatnonzero(side)
        u_step, w_step = form.free_step(free, residual[free] - problem.epsilon * side[free], u, w)
        u_step -= (u_step.sum() + u.sum()) / len(free)
        share = _advance(problem, u, side, free, u_step)
        w, levelled = w + share * w_step, share == 1.0
    return balanced(u, problem.target - form.expansion(u, w) - intercept), w


def _guess_bounds(problem: DualProblem, u: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Put on its bound each variable that one proximal gradient step would take there."""
    step = np.abs(u).max()
    trial = u + step * error
    trial = np.sign(trial) * np.maximum(np.abs(trial) - step * problem.epsilon, 0.0)
    trial = trial.clip(problem.lower, problem.upper)
    side = _sides(problem, trial)
    return np.where(side * u > 0, u.clip(problem.lower, problem.upper), trial), side


def _sides(problem: DualProblem, u: Floats) -> Floats:
    """The sign of each free variable, and 0 for one that is fixed."""
    return np.sign(u) * ((u > problem.lower) & (u < problem.upper))


def _release_worst(problem: DualProblem, u: Floats, side: Floats, up: Floats, low: Floats) -> bool:
    """Free the fixed variable with the largest KKT violation. Say whether there was one."""
    free = side != 0
    least, most = (up[free].min(), up[free].max()) if free.any() else (low.min(), up.max())
    above, below = np.where(free, -np.inf, up - most), np.where(free, -np.inf, least - low)
    i, j = above.argmax(), below.argmax()
    if not free.any():
        side[i], side[j] = np.sign(u[i]) or 1.0, np.sign(u[j]) or -1.0
    elif max(above[i], below[j]) <= max(most - least, _EXACT_ENOUGH / 4):
        return False
    elif above[i] > below[j]:
        side[i] = np.sign(u[i]) or 1.0
    else:
        side[j] = np.sign(u[j]) or -1.0
    return True


def _advance(problem: DualProblem, u: Floats, side: Floats, free: Indices, step: Floats) -> float:
    """Move `u` by as large a share of `step` as the bounds allow, and fix what reaches one."""
    outer = np.where(side[free] > 0, problem.upper[free], problem.lower[free])
    stop = np.where(step * side[free] > 0, outer, 0.0)
    room, length = np.abs(stop - u[free]), np.abs(step)
    blocked = room < length
    share = float((room[blocked] / length[blocked]).min(initial=1.0))
    u[free] += share * step
    # Within rounding of a bound counts as on it, or that rounding would pass for a support vector.
    rounding = 1e-14 * np.abs(u[free])
    arrived = (np.abs(stop - u[free]) <= rounding + 4 * EPS * room) & (length > 0)
    u[free[arrived]], side[free[arrived]] = stop[arrived], 0.0
    return share


def balanced(u: Floats, error: Floats) -> Floats:
    """Make Σu = 0 by shrinking the variables of the heavier sign that are nearest the margin."""
    excess = u.sum()
    if abs(excess) <= 64 * EPS * np.abs(u).sum():
        return u
    heavy = np.flatnonzero(u * excess > 0)
    heavy = heavy[np.argsort(np.abs(error[heavy]), kind="stable")]
    sizes = np.abs(u[heavy])
    u[heavy] -= np.sign(excess) * (abs(excess) - (sizes.cumsum() - sizes)).clip(0.0, sizes)
    return u
