"""A multilayer perceptron for classes and for sets of labels."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import fitting
from skcourse._utils.validation import (
    check_labels,
    check_vectors,
    class_weights,
    weighted_classes,
)
from skcourse.neural_network._backpropagation import CLASS_CODES, FLAGS, Initialiser, activate
from skcourse.neural_network._base import CONSTRAINTS, MultilayerPerceptron
from skcourse.neural_network._data import (
    Data,
    check_flags,
    check_weights,
    is_table,
    positions_among,
)

_PROBABILITIES = ("softmax", "logistic", "tanh")  # the output activations that stand for one


def _learns_from_batches(model: Any) -> bool:
    """Whether `partial_fit` is on offer."""
    if model.solver not in ("sgd", "adam"):
        raise AttributeError(
            f"partial_fit needs solver='sgd' or 'adam'. {model.solver!r} takes all rows at once."
        )
    return True


@public
class MLPClassifier(ClassifierMixin, MultilayerPerceptron):
    """A feed-forward network that classifies, trained by backpropagation.

    The *error* is the weighted mean of each row's E_p. Training minimises the *loss*, which for
    batches of b rows is error + (alpha / 2b + weight_decay) · ‖W‖². Biases are not penalised.

    The gradient is that of `skcourse.textbook.backpropagation`, which takes plain batch steps on
    logistic units and the squared error. The defaults are scikit-learn's (relu units, log loss and
    Adam on small batches), which learn in far fewer epochs.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The number of units in each hidden layer.
    activation : str or sequence of str, default="relu"
        "identity", "logistic", "tanh", "relu" or "stochastic": one for all hidden layers, or one
        for each. A stochastic unit gives 1 with the logistic's probability and otherwise 0. Outside
        training it gives that probability.
    solver : {"adam", "sgd", "lbfgs", "cg", "rprop"}, default="adam"
        The first two step after each batch. L-BFGS, conjugate gradients and Rprop use all rows for
        each step, and suit small sets.
    alpha : float, default=0.0001
        The strength of the penalty that is part of the gradient.
    batch_size : int, "auto" or "full", default="auto"
        Rows for each step. 1 is online learning, "full" is batch learning, and "auto" is 200.
    learning_rate : {"constant", "invscaling", "adaptive", "linear"}, default="constant"
        How the step η of "sgd" falls: never; as η₀ / (t + 1)^power_t after t rows; by a factor of 5
        at each plateau; or evenly to η₀ / 100 over `decay_epochs`. "adam" follows "linear" too.
    learning_rate_init : float, default=0.001
        η₀. For "rprop", the first step of each weight.
    power_t : float, default=0.5
        The exponent of "invscaling".
    max_iter : int, default=200
        The most epochs, or iterations of "lbfgs" and "cg". Reaching it gives a warning.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    random_state : int, RandomState or None, default=None
        Seeds the first weights, the validation split, the batches and the stochastic units.
    tol : float, default=1e-4
        The least fall in the loss that counts as progress. For "lbfgs" and "cg", the size below
        which every entry of the gradient must be.
    verbose : bool or int, default=False
        Whether to print the loss, and any validation score, after each epoch.
    warm_start : bool, default=False
        Whether `fit` goes on from the present weights.
    momentum : float, default=0.9
        The share of its last step that "sgd" adds to the next.
    nesterovs_momentum : bool, default=True
        Whether "sgd" takes the gradient where its momentum is about to carry it.
    early_stopping : bool, default=False
        Whether to stop on a plateau of the validation loss, and go back to the best weights.
        With "lbfgs" it takes effect only if `fit` is given `X_val`.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out when `fit` gets no `X_val`.
    beta_1, beta_2 : float, default=0.9 and 0.999
        How slowly Adam forgets past gradients and their squares.
    epsilon : float, default=1e-8
        What Adam adds to its denominator.
    n_iter_no_change : int or np.inf, default=10
        Training stops after more than this many epochs in a row without progress.
    max_fun : int, default=15000
        "lbfgs" and "cg" stop at the end of the iteration that exceeds this many gradients.
    loss : {"log_loss", "squared_error"}, default="log_loss"
        E_p is −log P(right answer), or ½ Σ (target − output)².
    output_activation : {"auto", "logistic", "tanh"}, default="auto"
        "auto" is the softmax for the log-loss on more than two classes, and otherwise "logistic".
        The targets of "tanh" are ±1.
    logistic_slope : float, default=1.0
        The a in 1 / (1 + exp(−a·z)), for all logistic and stochastic units.
    init : {"glorot", "uniform", "fan_in"} or callable, default="glorot"
        The first weights are uniform within ±√(6 / (fan-in + fan-out)), with 2 in place of 6 for
        logistic layers; within ±r; or within ±2r / fan-in, and ±r for the output layer. A function
        ``init(fan_in, fan_out, random_state)`` returns one layer's weights and biases instead.
    init_range : float, default=0.7
        That r.
    decay_epochs : int, default=200
        The length τ of the "linear" schedule.
    weight_decay : float, default=0.0
        λ. A step on b of n rows takes 2λ(b/n)·W from the weights, whatever η is. For "lbfgs", "cg"
        and "rprop", which have no η, λ‖W‖² joins the objective.
    error_tol, pattern_tol : float, optional
        Stop once the error, or the largest E_p, is at most this.
    relative_tol : float, optional
        Stop once `n_iter_no_change` epochs in a row each change the loss by at most this share.
        Any of these three takes the place of `tol` as the rule for the training loss.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows.
    curve_metrics : callable, str, list or dict, optional
        What to record after each epoch, on the training and the validation rows: a function of
        `y_true` and `y_pred`, a scorer or a scorer's name, or several. Unequal row weights, class
        weights included, are passed as `sample_weight`. Training is not affected.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. For sets of labels, the numbers of the columns of y.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (fan_in, fan_out), and its biases.
    loss_curve_, error_curve_, score_curve_ : list of float
        Each epoch's loss, error and weighted accuracy. A row counts as its batch found it.
    validation_loss_curve_, validation_scores_ : list of float or None
        The error and the weighted accuracy on the validation rows after each epoch.
    metric_curves_, validation_metric_curves_ : dict from name to list of float
        The `curve_metrics` after each epoch. An epoch in which one was not recorded has NaN.
    loss_, best_loss_ : float
        The last loss and the lowest. The second is None under early stopping.
    best_epoch_, best_validation_score_ : int and float, or None
        Under early stopping, the position in `loss_curve_` of the weights kept, and their score.
    n_iter_, t_ : int
        The epochs of the last call, and the rows seen in all calls.
    n_layers_, n_outputs_, out_activation_
        The number of layers, inputs included; the number of output units; and their activation.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.neural_network import MLPClassifier
    >>> X, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> model = MLPClassifier(4, "tanh", solver="rprop", pattern_tol=0.01, random_state=0)
    >>> print(model.fit(X, xor).predict(X))
    [0 1 1 0]
    """

    _constraints: ClassVar = {
        **CONSTRAINTS,
        "loss": constraints.one_of("log_loss", "squared_error"),
        "output_activation": constraints.one_of("auto", "logistic", "tanh"),
        "class_weight": constraints.CLASS_WEIGHT,
    }
    classes_: Any
    # A network that was restored from its public attributes has only these defaults.
    _sparse_labels: Any = None
    _weightless_classes: Sequence[Any] = ()

    def __init__(
        self,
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
        loss: str = "log_loss",
        output_activation: str = "auto",
        logistic_slope: float = 1.0,
        init: str | Initialiser = "glorot",
        init_range: float = 0.7,
        decay_epochs: int = 200,
        weight_decay: float = 0.0,
        error_tol: float | None = None,
        pattern_tol: float | None = None,
        relative_tol: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        curve_metrics: Any = None,
        n_jobs: int | None = None,
    ) -> None:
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
        self.loss = loss
        self.output_activation = output_activation
        self.logistic_slope = logistic_slope
        self.init = init
        self.init_range = init_range
        self.decay_epochs = decay_epochs
        self.weight_decay = weight_decay
        self.error_tol = error_tol
        self.pattern_tol = pattern_tol
        self.relative_tol = relative_tol
        self.class_weight = class_weight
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
        """Train the network.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The inputs, which train best when they are standardised.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            A class for each row, or a 0 or 1 for each row and label.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.
        X_val, y_val, sample_weight_val : optional
            Rows for the validation curves and for early stopping.

        Returns
        -------
        self

        Raises
        ------
        DivergenceError
            If the loss blows up.
        """
        data = self._check_data(X, y, sample_weight, self._prepare(incremental=False))
        validation = self._check_validation(X_val, y_val, sample_weight_val)
        return self._learn(*self._with_class_weights(data, validation), incremental=False)

    @available_if(_learns_from_batches)
    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call must list all `classes`."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all rows at once. For partial_fit, pass a dict, "
                "such as one made with sklearn.utils.class_weight.compute_class_weight."
            )
        listed = None if classes is None else check_labels(classes, len(classes))[0]
        if self._prepare(incremental=True):
            if listed is None and not is_table(y):
                raise ValueError("classes must be passed on the first call to partial_fit.")
            check_vectors(X, self, reset=True, keeps_float32=True)
            self._set_outputs(y, listed)
        elif listed is not None and not np.array_equal(listed, self.classes_):
            raise ValueError(f"classes={listed} is not the same as before: {self.classes_}.")
        data = self._check_data(X, y, sample_weight, reset=False)
        return self._learn(*self._with_class_weights(data, None), incremental=True)

    def predict(self, X: Any) -> Any:
        """Return the likeliest class of each row, or a 0 or 1 for each of its labels."""
        z = self._net_inputs(X)
        is_multilabel = z.shape[1] > 1 and self._task_of(z.shape[1]) == FLAGS
        threshold = 0.0
        if self.out_activation_ not in _PROBABILITIES:
            z, threshold = activate(self.out_activation_, self.logistic_slope, z), 0.5
        if is_multilabel:
            flags = (z > threshold).astype(int)
            return self._sparse_labels(flags) if self._sparse_labels else flags
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_", msg="%(name)s needs classes_ to name its answers.")
        classes = np.asarray(self.classes_)
        if z.shape[1] == 1 and len(classes) == 2:
            return classes[(z[:, 0] > threshold).astype(np.intp)]
        if z.shape[1] != len(classes):
            raise ValueError(f"coefs_ has {z.shape[1]} outputs for the {len(classes)} classes_.")
        return classes[z.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, or of each label."""
        z = self._net_inputs(X)
        if self.out_activation_ not in _PROBABILITIES:  # set by a user, to read the net inputs
            z = activate(self.out_activation_, self.logistic_slope, z)
            return np.hstack([1 - z, z]) if z.shape[1] == 1 else z
        z, are_exclusive = self._logits(z)
        return softmax(z, axis=1) if are_exclusive else expit(z)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of the probabilities, finite even where those underflow."""
        if getattr(self, "out_activation_", None) not in _PROBABILITIES:
            return np.log(self.predict_proba(X))
        z, are_exclusive = self._logits(self._net_inputs(X))
        return log_softmax(z, axis=1) if are_exclusive else log_expit(z)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _is_multilabel(self) -> bool:
        return self._task == FLAGS and self.n_outputs_ > 1

    @property
    def _asks_for_softmax(self) -> bool:
        return self.output_activation == "auto" and self.loss == "log_loss"

    def _task_of(self, n_outputs: int) -> int:
        """What the outputs stand for, by the public attributes as far as those can tell."""
        classes = getattr(self, "classes_", None)
        if n_outputs == 1:
            return CLASS_CODES if classes is not None and len(classes) == 1 else FLAGS
        if getattr(self, "out_activation_", None) == "softmax":
            return CLASS_CODES
        if hasattr(self, "_task"):
            return self._task
        is_logistic = getattr(self, "out_activation_", None) == "logistic"
        return FLAGS if is_logistic and self._asks_for_softmax else CLASS_CODES

    def _adopt_outputs(self) -> bool:
        if not hasattr(self, "classes_"):
            return False
        super()._adopt_outputs()
        self.classes_, self._task = np.asarray(self.classes_), self._task_of(self.n_outputs_)
        if len(self.classes_) != self.n_outputs_ + (self._task == FLAGS and self.n_outputs_ == 1):
            raise ValueError(
                f"coefs_ has {self.n_outputs_} outputs for the {len(self.classes_)} classes_."
            )
        return True

    def _logits(self, z: Floats) -> tuple[Floats, bool]:
        """Each class's log-probability up to a constant and True, or each log-odds and False."""
        if self.out_activation_ == "softmax":
            return z, True
        z *= 2.0 if self.out_activation_ == "tanh" else self.logistic_slope
        if self._task_of(z.shape[1]) == FLAGS:
            return (np.hstack([np.zeros_like(z), z]), True) if z.shape[1] == 1 else (z, False)
        was_softmax = hasattr(self, "_shape") and self._shape["activations"][-1] == "softmax"
        # A user who has put logistic units in the place of a softmax wants their own outputs.
        return (z, False) if was_softmax else (log_expit(z), True)

    def _output_activation(self) -> str:
        if self.output_activation != "auto":
            return self.output_activation
        return "softmax" if self._task == CLASS_CODES and self.loss == "log_loss" else "logistic"

    def _set_outputs(self, y: Any, classes: Any) -> None:
        self._sparse_labels = None
        self._weightless_classes = []
        if is_table(y):
            self._task, self.n_outputs_ = FLAGS, np.shape(y)[1]
            self.classes_ = np.arange(self.n_outputs_)
            if sparse.issparse(y):
                is_array = isinstance(y, sparse.sparray)
                self._sparse_labels = sparse.csr_array if is_array else sparse.csr_matrix
        else:
            self.classes_ = classes
            self._task, self.n_outputs_ = (
                (FLAGS, 1) if len(classes) == 2 else (CLASS_CODES, len(classes))
            )

    def _check_data(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Data:
        X = check_vectors(X, self, reset=reset, keeps_float32=True)
        n_rows = X.shape[0]
        weight = check_weights(sample_weight, n_rows)
        if reset and not is_table(y):
            found = weighted_classes(y, n_rows, np.abs(weight), self.class_weight)
            self._set_outputs(y, found.classes)
            dropped = np.asarray(y).ravel()[found.weight == 0]
            self._weightless_classes = np.setdiff1d(dropped, found.classes).tolist()
            return Data(X, found.codes[:, None].astype(float), np.sign(weight) * found.weight)
        if reset:
            self._set_outputs(y, None)
        if self._is_multilabel:
            return Data(X, check_flags(y, n_rows, self.n_outputs_), weight)
        return Data(X, positions_among(self.classes_, y, weight, self.class_weight), weight)

    def _as_given(self, data: Data) -> Any:
        return data.targets.astype(int) if self._is_multilabel else self.classes_[data.codes]

    def _with_class_weights(self, data: Data, validation: Data | None) -> tuple[Data, Data | None]:
        """The factors come from the training rows, and apply to the validation rows too."""
        if self.class_weight is None:
            return data, validation
        if self._is_multilabel:
            raise ValueError("class_weight needs one class for each row of y. Use sample_weight.")
        wanted = self.class_weight
        if isinstance(wanted, dict):
            wanted = {key: wanted[key] for key in wanted if key not in self._weightless_classes}
        factors = class_weights(wanted, self.classes_, data.codes, data.weight)
        return data.weighted(factors), validation and validation.weighted(factors)
