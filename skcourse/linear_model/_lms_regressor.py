"""Least-squares regression by gradient descent."""

from typing import Any, ClassVar, Self

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting, public
from skcourse.linear_model._base import LinearRegressor
from skcourse.linear_model._lms_base import LeastMeanSquares


@public
class LMSRegressor(LinearRegressor, LeastMeanSquares):
    """Least mean squares: linear regression by batch, minibatch or online gradient descent.

    Descends the loss (Σ s_i ‖y_i − Wx_i − b‖² + α‖W‖²) / 2Σs_i, which is half the mean squared
    error plus a penalty. On one row, a step is w ← w + η·(y − f(x))·x. The minimum is that of
    `TikhonovRegressor` with the same `alpha`, and the defaults reach it in any units.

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
        `fit`, with a cut undone if a long steady fall of the loss follows it, and a delayed fall
        as 1/√t in `partial_fit`.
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

    Examples
    --------
    >>> from skcourse.linear_model import LMSRegressor
    >>> model = LMSRegressor().fit([[100], [200], [300], [400]], [200, 400, 600, 800])
    >>> print(model.coef_.round(6))
    [2.]
    """

    _rules: ClassVar[dict[str, rules.Rule]] = LeastMeanSquares._rules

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
