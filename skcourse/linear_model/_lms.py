"""Least mean squares: linear regression by gradient descent."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import fitting
from skcourse._utils.descent import (
    DESCENT_CONSTRAINTS,
    SCHEDULES,
    Schedule,
    StoppingRules,
    sample_order,
)
from skcourse._utils.display import warn
from skcourse._utils.threads import progress_bar, silent
from skcourse.linear_model._base import LinearModel, LinearRegressor, Training
from skcourse.linear_model._centred import CentredData, Moments, moments
from skcourse.linear_model._lms_descent import (
    Coordinates,
    Descent,
    FullBatch,
    Loss,
    Minibatches,
    Momentum,
    Stopping,
    repays_gram,
)

_AUTO = constraints.one_of("auto")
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

    _constraints: ClassVar = {
        **LinearModel._constraints,
        **DESCENT_CONSTRAINTS,
        "standardize": constraints.BOOLEAN,
        "learning_rate": constraints.one_of("auto", *SCHEDULES),
        "learning_rate_init": _AUTO | constraints.POSITIVE,
        "momentum": _AUTO | constraints.number("a number in [0, 1)", lambda share: 0 <= share < 1),
        "max_iter": _AUTO | constraints.integer(1),
        "tol": _AUTO | constraints.NON_NEGATIVE | constraints.NONE,
        "n_iter_no_change": constraints.integer(1),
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
        self._reset()
        size = None if isinstance(self.batch_size, str) else self.batch_size
        momentum = self._momentum(may_grow=size is None)
        automatic = "constant" if size is None else "adaptive"
        descent = self._descent(rows, size, momentum, automatic, many_epochs=True)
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
            self._reset()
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

    def _reset(self) -> None:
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
            visits = sample_order(rows.X, rows.Y, rows.weight, rng)
            epoch = Minibatches(loss, momentum, visits, int(size), guarded=is_safe)
        self.learning_rate_init_ = epoch.safe_rate() if is_safe else float(self.learning_rate_init)
        kind = automatic if self.learning_rate == "auto" else self.learning_rate
        past = self.n_iter_, self.t_, self._n_cuts
        schedule = Schedule(kind, 1.0, self.power_t, self.decay_epochs, *past)
        weights, velocity = np.zeros((2, rows.Y.shape[1], rows.X.shape[1] + 1))
        return Descent(loss, epoch, weights, velocity, self.learning_rate_init_, schedule)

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
        if constraints.integer(0).accepts(self.random_state):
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
        rules = StoppingRules.of(self)
        return Stopping(
            max_iter=max_iter if isinstance(self.max_iter, str) else self.max_iter,
            tol=(None if rules.is_set else tol) if isinstance(self.tol, str) else self.tol,
            rules=rules,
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
        past = descent.schedule
        self.n_iter_, self.t_, self._n_cuts = past.n_epochs, past.rows_seen, past.n_cuts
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
        warn(
            f"{type(self).__name__} stopped short of the minimum after {self.n_iter_} epochs, with "
            f"a standardised gradient of {descent.gradient_norm:.1e}. {remedy}",
            ConvergenceWarning,
        )


@public
class LMSRegressor(LinearRegressor, LeastMeanSquares):
    """Least mean squares: linear regression by batch, minibatch or online gradient descent.

    Descends the loss (Σ s_i ‖y_i − Wx_i − b‖² + α‖W‖²) / 2Σs_i, which is half the mean squared
    error plus a penalty. On one row, a step is w ← w + η·(y − f(x))·x. The minimum is that of
    `TikhonovRegressor` with the same `alpha`, and the defaults reach it in any units.

    The default is not the Widrow–Hoff rule of `skcourse.textbook.lms`, but batch descent with
    momentum on standardised columns, which reaches the minimum with no step size to tune. For that
    rule's own steps, set ``batch_size=1``, ``standardize=False``, ``shuffle=False``,
    ``learning_rate="constant"`` and `learning_rate_init` to twice its `eta`.

    Parameters
    ----------
    alpha : float, default=0.0
        α. The intercept is never penalised.
    fit_intercept : bool, default=True
        Whether to learn b, or hold it at 0.
    standardize : bool, default=True
        Whether to take the steps as if the columns were standardised and y centred. The minimum
        and the units of `coef_` stay the same. False gives the textbook's steps, from zero.
    batch_size : int, "full" or "auto", default="auto"
        The rows behind each step, where 1 is online learning. "auto" is "full" in `fit`, and 1 in
        `partial_fit`.
    learning_rate : {"auto", "constant", "invscaling", "adaptive", "linear"}, default="auto"
        How η falls from η₀, between epochs. "invscaling" is η₀ / (t + 1)^power_t after t rows.
        "adaptive" divides it by 5 whenever the loss stalls. "linear" falls to η₀ / 100 over
        `decay_epochs`. "auto" is "constant" for full batches. For smaller ones it is "adaptive" in
        `fit`, and a delayed fall as 1/√t in `partial_fit`.
    learning_rate_init : float or "auto", default="auto"
        η₀. "auto" is 1/L for full batches, where L is the largest curvature of the loss. For
        smaller ones it is half the inverse curvature of a typical batch, and any single step that
        would overshoot is shortened.
    power_t : float, default=0.5
        The exponent of "invscaling".
    decay_epochs : int, default=200
        The length of the "linear" fall.
    momentum : float or "auto", default="auto"
        The share of each step that carries over to the next. With full batches in `fit`, "auto"
        grows towards 1 and restarts whenever it leads uphill. Otherwise "auto" is 0.
    nesterovs_momentum : bool, default=True
        Whether to take the gradient where the momentum leads, or where the weights are.
    max_iter : int or "auto", default="auto"
        The most epochs. "auto" is 10,000 for full batches and 1,000 for smaller ones.
    tol : float, "auto" or None, default="auto"
        Stop once no entry of the gradient exceeds this, with X and y standardised. "auto" is 1e-8
        for full batches and 1e-3 for smaller ones, or None if one of the three rules below is
        set. With no rule at all, `fit` runs `max_iter` epochs and does not warn.
    n_iter_no_change : int, default=5
        More than this many epochs in a row without a new lowest loss are a stall.
    error_tol : float, optional
        Stop once the error, which is the loss without its penalty, is at most this.
    pattern_tol : float, optional
        Stop once ½‖y − f(x)‖² is at most this for every row.
    relative_tol : float, optional
        Stop once `n_iter_no_change` epochs in a row each change the loss by at most this share.
    shuffle : bool, default=True
        Whether each epoch of small batches takes the rows in a new random order.
    warm_start : bool, default=False
        Whether `fit` starts from the present coefficients.
    random_state : int or RandomState, optional
        The source of the shuffling.
    verbose : bool, default=False
        Whether `fit` shows a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        W.
    intercept_ : float or ndarray of shape (n_targets,)
        b.
    loss_curve_, error_curve_ : list of float
        The loss at the end of each epoch, with and without its penalty.
    loss_ : float
        The last loss.
    learning_rate_init_ : float
        η₀.
    stop_reason_ : {"tol", "relative_tol", "goal", "stall", "max_iter"}
        What ended training. The last two bring a `ConvergenceWarning` if a rule was left unmet.
    n_iter_, t_ : int
        The epochs, and the rows in all of them together.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    With small batches, a row's weight is its number of visits in an epoch. Weights with a mean
    above 8 are scaled down to that mean, and then equal repeats only in expectation.

    On a sparse X, an online step without momentum costs only the row's entries, while any other
    touches every column. So use ``batch_size=1``, or large batches.

    Magnitudes in X and y may range from about 1e-140 to 1e154. Beyond that, `fit` raises.

    Examples
    --------
    >>> from skcourse.linear_model import LMSRegressor
    >>> model = LMSRegressor().fit([[100], [200], [300], [400]], [200, 400, 600, 800])
    >>> print(model.coef_.round(6))
    [2.]
    """

    _constraints: ClassVar = LeastMeanSquares._constraints

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | str = "auto",
        power_t: float = 0.5,
        decay_epochs: int = 200,
        momentum: float | str = "auto",
        nesterovs_momentum: bool = True,
        max_iter: int | str = "auto",
        tol: float | str | None = "auto",
        n_iter_no_change: int = 5,
        relative_tol: float | None = None,
        error_tol: float | None = None,
        pattern_tol: float | None = None,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.decay_epochs = decay_epochs
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.relative_tol = relative_tol
        self.error_tol = error_tol
        self.pattern_tol = pattern_tol
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows, from the present coefficients.

        The rows count as new ones. The standardisation follows all rows so far, and `alpha` is
        weighed against them all, so one pass over a stream aims at the model of the whole stream.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        self._learn_more(self._training(X, y, sample_weight, reset=not hasattr(self, "coef_")))
        return self
