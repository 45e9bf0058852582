"""The Tikhonov problem Σ s_i ‖y_i − Wx_i − b‖² + α‖Γw‖², and the choice of a way to solve it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skcourse._core.progress import Report, silent
from skcourse._core.types import Floats, Matrix
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._factorisation import factorisations, solve_once
from skcourse.linear_model._iterative import solve_iteratively
from skcourse.linear_model._penalty import Penalty
from skcourse.linear_model._row_space import row_space

MOST_UNKNOWNS = 10_000  # of a factorisation, unless X itself is dense and larger
_FEW_COLUMNS = 256
_MOST_SPARSE_COLUMNS = 1000


@dataclass(frozen=True)
class Solution:
    coef: Floats  # (n_targets, n_columns)
    intercept: Floats  # (n_targets,)
    converged: bool = True


class DirectProblem:
    """The problem in the form that is cheapest to factorise: `data` and `penalty`."""

    def __init__(self, data: CentredData, penalty: Penalty, least_alpha: float) -> None:
        self._given, self._units = data, penalty.entries
        self.data, self.penalty = data, penalty
        is_wide = data.n_columns > max(data.n_rows, _FEW_COLUMNS) and penalty.only_rescales
        _check_size(data, data.n_rows if is_wide else data.n_columns)
        self._space = None
        if is_wide:
            X = _divide_columns(data.X, self._units)
            mean = data.x_mean / self._units if data.fit_intercept else None
            self._space = row_space(X, mean, least_alpha / data.weight.max())
            rows = self._space.rows
            self.data = CentredData(rows, data.Y, data.weight, data.fit_intercept, data.report)
            self.penalty = Penalty.identity(rows.shape[1])

    def solution(self, coef: Floats) -> Solution:
        """Turn coefficients on the columns of `data` into a model of the given X."""
        if self._space is not None:
            coef = self._space.lift(coef) / self._units[:, None]
        return _with_intercept(self._given, coef)


def solve(
    X: Matrix,
    Y: Floats,
    weight: Floats,
    penalty: Penalty,
    alphas: Floats,
    fit_intercept: bool,
    report: Report = silent,
) -> list[Solution]:
    """One solution for each alpha. Every weight must be positive."""
    data = CentredData(X, Y, weight, fit_intercept, report)
    if needs_iterations(X):
        return [_with_intercept(data, *solve_iteratively(data, penalty, alpha)) for alpha in alphas]
    problem = DirectProblem(data, penalty, alphas.min())
    if len(alphas) == 1:
        return [problem.solution(solve_once(problem.data, problem.penalty, float(alphas[0])))]
    solutions = {}
    for positions, found in factorisations(problem.data, problem.penalty, alphas):
        for position, coef in zip(positions, found.coefficients(alphas[positions]), strict=True):
            solutions[position] = problem.solution(coef)
    return [solutions[position] for position in range(len(alphas))]


def needs_iterations(X: Matrix) -> bool:
    return sparse.issparse(X) and X.shape[1] > _MOST_SPARSE_COLUMNS


def _with_intercept(data: CentredData, coef: Floats, converged: bool = True) -> Solution:
    return Solution(np.ascontiguousarray(coef.T), data.y_mean - data.x_mean @ coef, converged)


def _divide_columns(X: Matrix, units: Floats) -> Matrix:
    if (units == 1).all():
        return X
    return sparse.csr_array(X.multiply(1 / units)) if sparse.issparse(X) else X / units


def _check_size(data: CentredData, unknowns: int) -> None:
    if unknowns > MOST_UNKNOWNS and unknowns**2 > data.X.size:
        raise ValueError(
            f"X of shape {data.X.shape} needs a factorisation with {unknowns:,} unknowns here, and "
            f"the limit is {MOST_UNKNOWNS:,}. Use TikhonovRegressor or TikhonovClassifier on a "
            "sparse X, which they solve by iteration, or use fewer columns."
        )
