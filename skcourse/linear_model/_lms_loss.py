"""The loss that LMS descends, (Σ s_i ‖y_i − Wx_i − b‖² + α‖W‖²) / 2Σs_i, and its derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from skcourse._core.types import Floats, Matrix
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._moments import Moments

_MOST_GRAM_COLUMNS = 1024


@dataclass(frozen=True)
class Coordinates:
    """Descent moves the weights (u, c) of f(x) = u·(x − centre)·gain + c + level.

    They form an array with a row for each output and c in the last column. Standardising the
    columns in this way changes the path to the minimum, and not the minimum.
    """

    centre: Floats
    gain: Floats
    level: Floats

    @classmethod
    def standard(cls, x: Moments, y: Moments, alpha: float) -> "Coordinates":
        return cls(x.mean, inverse_root(x.variance + alpha / x.total_weight), y.mean)

    @classmethod
    def for_sparse_rows(cls, X: Matrix, x: Moments, y: Moments, alpha: float) -> "Coordinates":
        """Centring would make a step on a sparse row cost as much as on a dense one.

        Rare columns are magnified less than in full, or their few large entries would force a tiny
        step on all the others.
        """
        filled = (np.bincount(X.indices, minlength=X.shape[1]) + 1) / (X.shape[0] + 1)
        gain = inverse_root(x.variance + x.mean**2 + alpha / x.total_weight) * filled**0.25
        return cls(np.zeros(len(gain)), gain, y.mean)

    @classmethod
    def raw(cls, x: Moments, y: Moments) -> "Coordinates":
        return cls(np.zeros(len(x.mean)), np.ones(len(x.mean)), np.zeros(len(y.mean)))

    def model(self, weights: Floats) -> tuple[Floats, Floats]:
        """W and b."""
        coef = weights[:, :-1] * self.gain
        return coef, weights[:, -1] + self.level - coef @ self.centre

    def weights(self, coef: Floats, intercept: Floats) -> Floats:
        return np.column_stack([self.slopes(coef), intercept - self.level + coef @ self.centre])

    def slopes(self, coef: Floats) -> Floats:
        return np.divide(coef, self.gain, out=np.zeros(coef.shape), where=self.gain > 0)


@dataclass(frozen=True)
class Evaluation:
    loss: float
    error: float  # the loss without its penalty
    gradient: Floats
    steepness: float  # the largest entry of the gradient, were X and y both standardised


class Loss:
    """The loss on `data`. The moments `x` and `y` may also cover rows that were seen earlier."""

    def __init__(
        self,
        data: CentredData,
        coordinates: Coordinates,
        x: Moments,
        y: Moments,
        alpha: float,
        has_gram: bool,
    ) -> None:
        self.data, self.coordinates, self._x = data, coordinates, x
        self.ridge = alpha / x.total_weight
        self.spread = float(y.variance.sum()) / 2  # the loss of answering the mean
        self._offset = data.x_mean - coordinates.centre
        self._squares = float((data.targets**2).sum())
        self._x_unit = inverse_root(x.variance + self.ridge)[:, None]
        self._y_unit = inverse_root(np.where(y.variance > 0, y.variance, y.mean**2 + (y.mean == 0)))
        self._has_gram = has_gram

    def at(self, weights: Floats) -> Evaluation:
        coef, total = (weights[:, :-1] * self.coordinates.gain).T, self.data.total_weight
        correlations, squares = self._residual_sums(coef)
        mean_error = weights[:, -1] + self._offset @ coef
        mean_error += self.coordinates.level - self.data.y_mean
        slope = self.ridge * coef - correlations / total
        error = float(squares / total + mean_error @ mean_error) / 2
        steepness = np.maximum(np.abs(slope * self._x_unit).max(axis=0), np.abs(mean_error))
        return Evaluation(
            loss=error + self.ridge * float(np.vdot(coef, coef)) / 2,
            error=error,
            gradient=self._in_coordinates(slope, mean_error),
            steepness=float((steepness * self._y_unit).max()),
        )

    @property
    def at_zero(self) -> float:
        """The loss of weights that are all 0."""
        mean_error = self.coordinates.level - self.data.y_mean
        return float(self._squares / self.data.total_weight + mean_error @ mean_error) / 2

    def worst_pattern_error(self, weights: Floats) -> float:
        """The largest ½‖y − f(x)‖² of any row."""
        coef, intercept = self.coordinates.model(weights)
        return float(((self.data.X @ coef.T + intercept - self.data.Y) ** 2).sum(axis=1).max() / 2)

    @cached_property
    def total_curvature(self) -> float:
        """The trace of the Hessian: without a penalty, the mean squared length of a row."""
        x, coordinates = self._x, self.coordinates
        squares = x.variance + (x.mean - coordinates.centre) ** 2 + self.ridge
        return float(squares @ coordinates.gain**2) + self.data.fit_intercept or 1.0

    @cached_property
    def largest_curvature(self) -> float:
        """The largest eigenvalue of the Hessian, to a few per cent."""
        size = self.data.n_columns + 1
        start = np.sin(np.arange(1.0, size + 1) ** 2)
        if not self._hessian_times(start).any():
            return self.total_curvature
        hessian = LinearOperator((size, size), self._hessian_times, dtype=float)
        found = eigsh(hessian, 1, v0=start, ncv=min(size, 16), tol=0.05, return_eigenvectors=False)
        return float(found[0])

    def _hessian_times(self, vector: Floats) -> Floats:
        coef = (vector[:-1] * self.coordinates.gain)[:, None]
        if self._has_gram:
            product = self.data.normal_equations[0] @ coef
        else:
            product = self.data.transposed_times(self.data.times(coef))
        slope = product / self.data.total_weight + self.ridge * coef
        return self._in_coordinates(slope, vector[-1] + self._offset @ coef)[0]

    def _in_coordinates(self, slope: Floats, mean_error: Floats) -> Floats:
        """Turn derivatives by w, about the means, into derivatives by (u, c)."""
        gradient = np.empty((len(mean_error), len(slope) + 1))
        gradient[:, :-1] = (slope.T + mean_error[:, None] * self._offset) * self.coordinates.gain
        gradient[:, -1] = mean_error * self.data.fit_intercept
        return gradient

    def _residual_sums(self, coef: Floats) -> tuple[Floats, float]:
        if not self._has_gram:
            return self.data.residual_sums(coef)
        gram, moments = self.data.normal_equations
        correlations = moments - gram @ coef
        return correlations, max(self._squares - float(np.vdot(coef, moments + correlations)), 0.0)


def repays_gram(data: CentredData) -> bool:
    """With AᵀA at hand, the exact loss and gradient cost nothing that grows with the rows."""
    return data.n_columns <= min(data.n_rows, _MOST_GRAM_COLUMNS) and not sparse.issparse(data.X)


def inverse_root(values: Floats) -> Floats:
    """1 / √v, and 0 for a constant column, whose weight then stays at 0."""
    return np.divide(1.0, np.sqrt(values), out=np.zeros(len(values)), where=values > 0)
