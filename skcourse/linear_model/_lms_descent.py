"""Gradient descent on the LMS loss, (Σ s_i ‖y_i − Wx_i − b‖² + α‖W‖²) / 2Σs_i."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from skcourse._native.linear import Table, WidrowHoff
from skcourse._utils.arrays import Floats, Matrix
from skcourse._utils.descent import (
    Plateau,
    SampleOrder,
    Schedule,
    StoppingRules,
    check_outcome,
    check_runaway,
)
from skcourse._utils.threads import Report, blocks, checkpoint, parallel_map
from skcourse.linear_model._centred import CentredData, Moments

# An epoch that gains less than this share of the loss has gained only rounding errors.
_NO_GAIN = 1e-14

_MOST_GRAM_COLUMNS = 1024


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float | None = None  # on the gradient norm
    rules: StoppingRules = field(default_factory=StoppingRules)

    @property
    def has_an_aim(self) -> bool:
        """Whether anything more was asked for than a number of epochs."""
        return self.tol is not None or self.rules.is_set


@dataclass
class Descent:
    """The state of gradient descent."""

    loss: Loss
    epoch: FullBatch | Minibatches
    weights: Floats
    velocity: Floats
    rate: float  # η₀
    schedule: Schedule  # of factors on η₀, so that the smallest does not depend on the units of X
    losses: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    gradient_norm: float = math.inf

    def run(self, stopping: Stopping, advice: str, report: Report) -> str:
        """Descend, and return the reason for stopping."""
        now = self.loss.at(self.weights)
        reference = max(now.loss, self.loss.at_zero, self.loss.spread)
        self._plateau = Plateau(_NO_GAIN * now.loss, stopping.rules.patience)
        for done in range(1, stopping.max_iter + 1):
            now = self._advance(now)
            check_runaway(now.loss, reference, advice)
            checkpoint()
            report(done / stopping.max_iter)
            if reason := self._success(now, stopping) or self._stall(now, stopping):
                break
        check_outcome(now.loss, reference, advice)
        return reason or "max_iter"

    def _advance(self, now: Evaluation) -> Evaluation:
        with np.errstate(over="ignore", invalid="ignore"):
            self.epoch.run(
                self.weights, self.velocity, now.gradient, self.rate * self.schedule.rate()
            )
            now = self.loss.at(self.weights)
        self.schedule.advance(self.loss.data.n_rows)
        self.losses.append(now.loss)
        self.errors.append(now.error)
        self.gradient_norm = now.gradient_norm
        return now

    def _success(self, now: Evaluation, stopping: Stopping) -> str | None:
        if stopping.tol is not None and now.gradient_norm <= stopping.tol:
            return "tol"
        if stopping.rules.has_settled(now.loss):
            return "relative_tol"
        is_wanted = stopping.rules.pattern_tol is not None
        worst = self.loss.worst_pattern_error(self.weights) if is_wanted else math.inf
        return "goal" if stopping.rules.meets_goal(now.error, worst) else None

    def _stall(self, now: Evaluation, stopping: Stopping) -> str | None:
        """Noise or overshooting keeps the loss from falling: cut the step, or else give up."""
        if not self._plateau.reached(now.loss):
            return None
        if self.schedule.cut():
            self._plateau.best, self._plateau.n_stalled = math.inf, 0
            return None
        is_constant = self.epoch.is_noisy and not self.schedule.is_falling
        # A constant step hovers about the minimum, so give chance many epochs to find a new low.
        has_waited = self._plateau.n_stalled >= 10 * stopping.rules.patience
        return "stall" if is_constant and has_waited and stopping.has_an_aim else None


@dataclass(frozen=True)
class Momentum:
    share: float | None  # None lets it grow for as long as it leads downhill
    nesterov: bool


class FullBatch:
    """Gradient descent on the whole loss. It converges for steps below 2 / largest curvature."""

    is_noisy = False

    def __init__(self, loss: Loss, momentum: Momentum) -> None:
        self._loss, self._momentum = loss, momentum
        self._n_downhill = 0

    def safe_rate(self) -> float:
        return 1 / self._loss.largest_curvature

    def run(self, weights: Floats, velocity: Floats, gradient: Floats, rate: float) -> None:
        """v ← μv − ηg, then w ← w + v.

        Nesterov's rule takes the gradient at w + μv. Here `weights` holds that look-ahead point
        itself, which moves by μv − ηg.
        """
        share, push = self._momentum.share, rate * gradient
        if share is None:
            share = self._restarted_share(velocity, gradient)
        velocity *= share
        velocity -= push
        weights += share * velocity - push if self._momentum.nesterov else velocity

    def _restarted_share(self, velocity: Floats, gradient: Floats) -> float:
        """Nesterov's k / (k + 3), with the restarts of O'Donoghue and Candès (2015)."""
        self._n_downhill = 0 if np.vdot(velocity, gradient) >= 0 else self._n_downhill + 1
        return self._n_downhill / (self._n_downhill + 3)


class Minibatches:
    """Stochastic descent. Batches of one row make it online."""

    is_noisy = True

    def __init__(
        self, loss: Loss, momentum: Momentum, visits: SampleOrder, batch_size: int, guarded: bool
    ) -> None:
        data, coordinates = loss.data, loss.coordinates
        self._loss = loss
        self._share, self._nesterov = momentum.share or 0.0, momentum.nesterov
        self._epochs, self._n_visits = visits.epochs(), len(visits.rows)
        self._mean_step = visits.steps.mean()
        self._size = min(batch_size, self._n_visits)
        self._is_online = self._size == 1 and not self._share
        entries = data.X.size // data.n_rows + 1  # that a batch reads, for each of its rows
        entries = self._size * entries + (0 if self._is_online else data.n_columns)
        batches = blocks(-(-self._n_visits // self._size), 3 * entries)
        self._parts = [slice(part.start * self._size, part.stop * self._size) for part in batches]
        table, ridge = Table(data.X), np.append(loss.ridge * coordinates.gain**2, 0.0)
        shared = (coordinates.centre, coordinates.gain, ridge, float(data.fit_intercept), guarded)
        targets = np.ascontiguousarray((data.Y - coordinates.level).T)
        self._learners = [WidrowHoff(table, own, *shared) for own in targets]

    def safe_rate(self) -> float:
        """Half the inverse curvature of a typical batch: between a row's and the whole set's."""
        curvature = self._loss.total_curvature
        if self._size > 1:
            noise = (self._n_visits - self._size) / (self._size * (self._n_visits - 1))
            curvature = noise * curvature + (1 - noise) * self._loss.largest_curvature
        return (1 - self._share) / (2 * curvature)

    def run(self, weights: Floats, velocity: Floats, gradient: Floats, rate: float) -> None:
        order, steps = next(self._epochs)
        steps = steps if self._mean_step == 1 else steps / self._mean_step
        settings = (rate, self._size, self._share, self._nesterov)

        def train(output: int) -> None:
            rule, own = self._learners[output], weights[output]
            for part in self._parts:
                checkpoint()
                if self._is_online:
                    rule.online(order[part], steps[part], own, rate)
                else:
                    rule.in_batches(order[part], steps[part], own, velocity[output], *settings)

        parallel_map(train, range(len(weights)), 4 * self._loss.data.X.size)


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
    def standard(cls, x: Moments, y: Moments, alpha: float) -> Coordinates:
        return cls(x.mean, inverse_root(x.variance + alpha / x.total_weight), y.mean)

    @classmethod
    def for_sparse_rows(cls, X: Matrix, x: Moments, y: Moments, alpha: float) -> Coordinates:
        """Centring would make a step on a sparse row cost as much as on a dense one.

        Rare columns are magnified less than in full, or their few large entries would force a tiny
        step on all the others.
        """
        filled = (np.bincount(X.indices, minlength=X.shape[1]) + 1) / (X.shape[0] + 1)
        gain = inverse_root(x.variance + x.mean**2 + alpha / x.total_weight) * filled**0.25
        return cls(np.zeros(len(gain)), gain, y.mean)

    @classmethod
    def raw(cls, x: Moments, y: Moments) -> Coordinates:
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
    gradient_norm: float  # the largest entry of the gradient, were X and y both standardised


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
        gradient_norm = np.maximum(np.abs(slope * self._x_unit).max(axis=0), np.abs(mean_error))
        return Evaluation(
            loss=error + self.ridge * float(np.vdot(coef, coef)) / 2,
            error=error,
            gradient=self._in_coordinates(slope, mean_error),
            gradient_norm=float((gradient_norm * self._y_unit).max()),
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
