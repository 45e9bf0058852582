"""What the two LMS estimators share: from parameters to a descent, and back to attributes."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting
from skcourse._core.progress import progress_bar, silent
from skcourse._core.types import Floats
from skcourse._core.visits import plan_visits
from skcourse._descent.schedules import SCHEDULES, Schedule
from skcourse._descent.stopping import Goal
from skcourse.linear_model._base import LinearModel, Training
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._lms_descent import Descent, Stopping
from skcourse.linear_model._lms_epochs import FullBatch, Minibatches, Momentum
from skcourse.linear_model._lms_loss import Coordinates, Loss, repays_gram
from skcourse.linear_model._moments import Moments, moments

_AUTO = rules.one_of("auto")
_STREAM_DELAY = 10.0  # a stream's step stays near η₀ for this many times a weight's settling time


class LeastMeanSquares(LinearModel):
    alpha: float
    standardize: bool
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float | str
    power_t: float
    decay_epochs: int
    momentum: float | str
    nesterovs_momentum: bool
    max_iter: int | str
    tol: float | str | None
    n_iter_no_change: int
    relative_tol: float | None
    error_tol: float | None
    pattern_tol: float | None
    shuffle: bool
    warm_start: bool
    random_state: int | np.random.RandomState | None

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **LinearModel._rules,
        "alpha": rules.NON_NEGATIVE,
        "standardize": rules.BOOLEAN,
        "batch_size": rules.one_of("auto", "full") | rules.integer(1),
        "learning_rate": rules.one_of("auto", *SCHEDULES),
        "learning_rate_init": _AUTO | rules.POSITIVE,
        "power_t": rules.NON_NEGATIVE,
        "decay_epochs": rules.integer(1),
        "momentum": _AUTO | rules.number("a number in [0, 1)", lambda share: 0 <= share < 1),
        "nesterovs_momentum": rules.BOOLEAN,
        "max_iter": _AUTO | rules.integer(1),
        "tol": _AUTO | rules.NON_NEGATIVE | rules.NONE,
        "n_iter_no_change": rules.integer(1),
        "relative_tol": rules.NONE | rules.NON_NEGATIVE,
        "error_tol": rules.NONE | rules.NON_NEGATIVE,
        "pattern_tol": rules.NONE | rules.NON_NEGATIVE,
        "shuffle": rules.BOOLEAN,
        "warm_start": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend until a stopping rule is met.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The targets or labels. A regressor also takes a column for each of several targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        DivergenceError
            If a step size or momentum of your own makes the loss grow.
        """
        rows = self._training(X, y, sample_weight)
        self._forget()
        size = None if isinstance(self.batch_size, str) else self.batch_size
        momentum = self._momentum(may_grow=size is None)
        automatic = "constant" if size is None else "adaptive"
        descent = self._descent(rows, size, momentum, automatic, many_epochs=True)
        descent.may_undo_cuts = self.learning_rate == "auto"
        if self.warm_start and hasattr(self, "coef_"):
            descent.weights = self._present_weights(descent)
        stopping = self._stopping(is_noisy=size is not None)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            self.stop_reason_ = descent.run(stopping, self._advice(descent), report)
        self._record(descent)
        if self.stop_reason_ in ("max_iter", "stall") and stopping.has_an_aim:
            self._warn(descent)
        return self

    def _learn_more(self, rows: Training) -> None:
        """One epoch on `rows`, which join those seen so far."""
        is_first = not hasattr(self, "coef_")
        if is_first:
            self._forget()
        size = {"auto": 1, "full": None}.get(self.batch_size, self.batch_size)  # type: ignore[arg-type]
        descent = self._descent(rows, size, self._momentum(may_grow=False), "constant")
        if not is_first:
            descent.weights = self._present_weights(descent)
            descent.velocity[:, :-1] = descent.loss.coordinates.slopes(self._velocity[:, :-1])
            descent.velocity[:, -1] = self._velocity[:, -1]
        if self.learning_rate == "auto" and size is not None:
            descent.rate *= self._stream_decay(descent, size)
        self.stop_reason_ = descent.run(Stopping(max_iter=1), self._advice(descent), silent)
        self._record(descent)

    def _forget(self) -> None:
        self._x_moments: tuple[Any, ...] = ()
        self._y_moments: tuple[Any, ...] = ()
        self._n_rows_given = self._n_cuts = self.n_iter_ = self.t_ = 0
        self.loss_curve_: list[float] = []
        self.error_curve_: list[float] = []

    def _descent(
        self,
        rows: Training,
        size: Any,
        momentum: Momentum,
        automatic: str,
        many_epochs: bool = False,
    ) -> Descent:
        loss = self._loss(rows, size is None, many_epochs)
        is_safe = self.learning_rate_init == "auto"
        epoch: FullBatch | Minibatches = FullBatch(loss, momentum)
        if size is not None:
            rng = self._rng() if len(rows.weight) > 1 else None
            visits = plan_visits(rows.X, rows.Y, rows.weight, rng)
            epoch = Minibatches(loss, momentum, visits, int(size), guarded=is_safe)
        self.learning_rate_init_ = epoch.safe_rate() if is_safe else float(self.learning_rate_init)
        kind = automatic if self.learning_rate == "auto" else self.learning_rate
        schedule = Schedule(kind, 1.0, self.power_t, self.decay_epochs)
        weights, velocity = np.zeros((2, rows.Y.shape[1], rows.X.shape[1] + 1))
        past = (self.n_iter_, self.t_, self._n_cuts)
        return Descent(loss, epoch, weights, velocity, self.learning_rate_init_, schedule, *past)

    def _loss(self, rows: Training, is_full: bool, many_epochs: bool) -> Loss:
        data = CentredData(rows.X, rows.Y, rows.weight, self.fit_intercept)
        has_gram = many_epochs and repays_gram(data)
        squares = data.normal_equations[0].diagonal() if has_gram else None
        x = moments(rows.X, rows.weight, data.x_mean, "X", squares)
        y = moments(rows.Y, rows.weight, data.y_mean, "y")
        if self._x_moments:
            x, y = Moments(*self._x_moments).merged(x), Moments(*self._y_moments).merged(y)
        self._x_moments, self._y_moments = tuple(x), tuple(y)
        if not self.standardize:
            coordinates = Coordinates.raw(x, y)
        elif sparse.issparse(rows.X) and not is_full:
            coordinates = Coordinates.for_sparse_rows(rows.X, x, y, self.alpha)
        else:
            coordinates = Coordinates.standard(x, y, self.alpha)
        return Loss(data, coordinates, x, y, self.alpha, has_gram)

    def _rng(self) -> np.random.RandomState | None:
        """A seed gives each call of `partial_fit` another order, and each rerun the same ones."""
        if not self.shuffle:
            return None
        if rules.integer(0).accepts(self.random_state):
            return np.random.RandomState([self.random_state, self.n_iter_])  # type: ignore[arg-type]
        return check_random_state(self.random_state)

    def _momentum(self, may_grow: bool) -> Momentum:
        if self.momentum == "auto":
            return Momentum(None if may_grow else 0.0, bool(self.nesterovs_momentum))
        return Momentum(float(self.momentum), bool(self.nesterovs_momentum))

    def _stream_decay(self, descent: Descent, size: int) -> float:
        """1 / √steps, halfway through these rows. A stream has no one loss to watch for stalls."""
        loss = descent.loss
        steps = (self._n_rows_given + loss.data.n_rows / 2) / size
        progress = steps * descent.rate * loss.total_curvature / (loss.data.n_columns + 1)
        return (1 + progress / _STREAM_DELAY) ** -0.5

    def _stopping(self, is_noisy: bool) -> Stopping:
        max_iter, tol = (1000, 1e-3) if is_noisy else (10_000, 1e-8)
        goal = Goal(self.error_tol, self.pattern_tol)
        is_replaced = goal.is_set or self.relative_tol is not None
        return Stopping(
            max_iter=max_iter if isinstance(self.max_iter, str) else self.max_iter,
            tol=(None if is_replaced else tol) if isinstance(self.tol, str) else self.tol,
            patience=self.n_iter_no_change,
            relative_tol=self.relative_tol,
            goal=goal,
        )

    def _present_weights(self, descent: Descent) -> Floats:
        coef, intercept = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        if coef.shape != descent.weights[:, :-1].shape:
            raise ValueError(
                f"The model has {len(coef)} outputs and {coef.shape[1]} columns, which this X and "
                "y do not match. Fit a clone, or call fit with warm_start=False."
            )
        return descent.loss.coordinates.weights(coef, intercept * self.fit_intercept)

    def _record(self, descent: Descent) -> None:
        coordinates = descent.loss.coordinates
        self._store(*coordinates.model(descent.weights))
        self._velocity = descent.velocity * np.append(coordinates.gain, 1.0)
        self._n_rows_given += descent.loss.data.n_rows
        self.n_iter_, self.t_, self._n_cuts = descent.n_epochs, descent.n_rows, descent.n_cuts
        self.loss_curve_ = self.loss_curve_ + descent.losses
        self.error_curve_ = self.error_curve_ + descent.errors
        self.loss_ = descent.losses[-1]

    def _advice(self, descent: Descent) -> str:
        if self.learning_rate_init == "auto":
            return "Lower momentum, or set a smaller learning_rate_init."
        return f'Lower learning_rate_init from {descent.rate:.3g}, or leave it at "auto".'

    def _warn(self, descent: Descent) -> None:
        remedy = "Raise max_iter, tol or alpha, or use the closed form of the Tikhonov estimators."
        if self.stop_reason_ == "stall":
            remedy = (
                'Noise keeps the loss from falling. Use learning_rate="adaptive", or raise tol.'
            )
        warnings.warn(
            f"{type(self).__name__} stopped short of the minimum after {self.n_iter_} epochs, with "
            f"a standardised gradient of {descent.steepness:.1e}. {remedy}",
            ConvergenceWarning,
            stacklevel=4,
        )
