"""A multilayer perceptron for numbers."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import fitting
from skcourse._utils.display import warn
from skcourse._utils.validation import check_targets, check_vectors
from skcourse.exceptions import InvalidParameterError
from skcourse.neural_network._backpropagation import NUMBERS, Initialiser, activate
from skcourse.neural_network._base import CONSTRAINTS, MultilayerPerceptron
from skcourse.neural_network._data import Data, check_weights, is_table

_RANGES = {"logistic": (0.0, 1.0), "tanh": (-1.0, 1.0)}


@public
class MLPRegressor(RegressorMixin, MultilayerPerceptron):
    """A feed-forward network that predicts numbers, trained by backpropagation.

    The *error* is the weighted mean of each row's E_p. Training minimises the *loss*, which for
    batches of b rows is error + (alpha / 2b + weight_decay) · ‖W‖². Biases are not penalised.

    `skcourse.textbook.backpropagation` sums the gradient over the rows, and this class averages it,
    so that one step size suits any number of them. The defaults are scikit-learn's (relu units, a
    linear output and Adam on small batches), which learn in far fewer epochs.

    Parameters
    ----------
    loss : {"squared_error", "euclidean", "poisson"}, default="squared_error"
        E_p is ½ Σ (y − output)², the distance ‖y − output‖, or half the Poisson deviance of outputs
        exp(z). With several outputs, squared errors are reported as a mean over them, and descend
        as a sum. The error of "euclidean" is the mean Euclidean error. Its gradient does not shrink
        near a target, so a falling `learning_rate` helps "sgd" and "adam" to settle.
    hidden_layer_sizes, activation
        The hidden layers, as in `MLPClassifier`.
    solver, batch_size, shuffle, momentum, nesterovs_momentum, beta_1, beta_2, epsilon
        The method of descent, as in `MLPClassifier`.
    learning_rate, learning_rate_init, power_t, decay_epochs
        The step size, as in `MLPClassifier`.
    alpha, weight_decay
        The penalties, as in `MLPClassifier`.
    max_iter, max_fun, tol, n_iter_no_change, error_tol, pattern_tol, relative_tol
        The stopping rules, as in `MLPClassifier`.
    early_stopping, validation_fraction
        As in `MLPClassifier`. For the squared error, `tol` is then a share of the variance of the
        validation targets, like a gain in R².
    output_activation : {"auto", "identity", "logistic", "tanh"}, default="auto"
        "auto" is the identity, or exp for "poisson". The last two suit targets in [0, 1] and
        [−1, 1].
    logistic_slope, init, init_range, random_state, warm_start, curve_metrics, verbose, n_jobs
        As in `MLPClassifier`.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (fan_in, fan_out), and its biases.
    loss_curve_, error_curve_, score_curve_, validation_loss_curve_, validation_scores_
        As in `MLPClassifier`, with R² as the score.
    metric_curves_, validation_metric_curves_
        As in `MLPClassifier`.
    loss_, best_loss_, best_epoch_, best_validation_score_, n_iter_, t_
        As in `MLPClassifier`.
    n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
        As in `MLPClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.neural_network import MLPRegressor
    >>> X = np.linspace(-3, 3, 50)[:, None]
    >>> model = MLPRegressor(hidden_layer_sizes=8, activation="tanh", solver="lbfgs")
    >>> model = model.set_params(error_tol=1e-4, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[1.5]]).round(1))
    [1.]
    """

    _constraints: ClassVar = {
        **CONSTRAINTS,
        "loss": constraints.one_of("squared_error", "euclidean", "poisson"),
        "output_activation": constraints.one_of("auto", "identity", "logistic", "tanh"),
    }
    _task = NUMBERS

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        output_activation: str = "auto",
        logistic_slope: float = 1.0,
        init: str | Initialiser = "glorot",
        init_range: float = 0.7,
        decay_epochs: int = 200,
        weight_decay: float = 0.0,
        error_tol: float | None = None,
        pattern_tol: float | None = None,
        relative_tol: float | None = None,
        curve_metrics: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.output_activation = output_activation
        self.logistic_slope = logistic_slope
        self.init = init
        self.init_range = init_range
        self.decay_epochs = decay_epochs
        self.weight_decay = weight_decay
        self.error_tol = error_tol
        self.pattern_tol = pattern_tol
        self.relative_tol = relative_tol
        self.curve_metrics = curve_metrics
        self.n_jobs = n_jobs

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train the network, as `MLPClassifier.fit` does. `y` may have several columns."""
        data = self._check_data(X, y, sample_weight, self._prepare(incremental=False))
        validation = self._check_validation(X_val, y_val, sample_weight_val)
        return self._learn(data, validation, incremental=False)

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows. Solvers other than "sgd" and "adam" run to the end."""
        data = self._check_data(X, y, sample_weight, self._prepare(incremental=True))
        return self._learn(data, None, incremental=True)

    def predict(self, X: Any) -> Floats:
        """Return the outputs for each row."""
        z = self._net_inputs(X)
        outputs = activate(self.out_activation_, self.logistic_slope, z)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _output_activation(self) -> str:
        if self.output_activation == "auto":
            return "exp" if self.loss == "poisson" else "identity"
        if self.loss == "poisson":
            raise InvalidParameterError("loss='poisson' needs output_activation='auto' (exp).")
        return self.output_activation

    def _check_data(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Data:
        X = check_vectors(X, self, reset=reset, keeps_float32=True)
        n_rows = X.shape[0]
        targets = check_targets(y, n_rows, multi_output=is_table(y)).reshape(n_rows, -1)
        if reset:
            self.n_outputs_ = targets.shape[1]
        elif targets.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y has {targets.shape[1]} columns, and the network has {self.n_outputs_} outputs."
            )
        data = Data(X, targets, check_weights(sample_weight, n_rows))
        self._check_range(targets[data.weight != 0])
        return data

    def _check_range(self, targets: Floats) -> None:
        if self.loss == "poisson" and targets.min() < 0:
            warn(
                f"loss='poisson' is meant for y ≥ 0, and y holds {targets.min():g}. The loss then "
                "has no lower bound, and predictions stay positive.",
            )
        low, high = _RANGES.get(self.output_activation, (-np.inf, np.inf))
        if targets.min() < low or targets.max() > high:
            warn(
                f"y spans [{targets.min():g}, {targets.max():g}], and output_activation="
                f"{self.output_activation!r} reaches only ({low:g}, {high:g}). Rescale y.",
            )
