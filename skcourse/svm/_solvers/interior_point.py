"""cvxopt's interior-point method, for a QP that is given by NumPy callbacks:

    minimise    ½ xᵀPx + qᵀx
    subject to  Ax = 0,  and  lower_k ≤ x_k ≤ upper_k for the first len(lower) variables

No matrix is ever formed for cvxopt. It asks for products with P, A and the bounds, and for the
solution of each Newton system.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from skcourse._utils.arrays import Floats
from skcourse._utils.threads import checkpoint

# Takes (r, s), and returns (x, y) with (P + diag(barrier))x + Aᵀy = r and Ax = s.
NewtonSolver: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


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
