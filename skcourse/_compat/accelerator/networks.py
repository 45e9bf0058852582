"""Networks. The built-in draws the weights and decides when to stop, and our passes do the sums."""

import linecache
import sys
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from skcourse._compat.accelerator.patching import attempt, require, require_built_in, require_gain

_MODULE = "sklearn.neural_network._multilayer_perceptron"
_FEWEST_BATCHES = 8


def _check(model: Any, X: Any, arguments: tuple[Any, ...]) -> None:
    # From scikit-learn 1.7 on, sample_weight comes before the list of activations.
    require(arguments[0] is None or isinstance(arguments[0], list), "sample_weight is given")
    pairs = [("squared_error", "identity"), ("log_loss", "logistic"), ("log_loss", "softmax")]
    require((model.loss, model.out_activation_) in pairs, f"loss={model.loss!r}")
    module = sys.modules[_MODULE]
    require_built_in(model._backprop, model._forward_pass, model._compute_loss_grad)
    require_built_in(module.ACTIVATIONS[model.activation], module.DERIVATIVES[model.activation])
    require_built_in(*module.LOSS_FUNCTIONS.values())
    layers = model.coefs_ + model.intercepts_
    require(all(getattr(part, "dtype", None) == X.dtype for part in layers), "mixed precision")
    depth = np.size(model.hidden_layer_sizes) + 1
    require(len(model.coefs_) == model.n_layers_ - 1 == depth, "its layers were edited")
    from skcourse._compat.conversions.parameters import twin_of

    with attempt():  # which refuses an option that is new to us
        twin_of(model, f"neural_network.MLP{'Classifier' if is_classifier(model) else 'Regressor'}")


def _passes(model: Any, X: Any, y: Any, batch_size: int, dtype: Any) -> Any:
    """Our network on these rows, with a copy of the model's weights."""
    from skcourse.neural_network import _backpropagation as ours
    from skcourse.neural_network._data import Data

    tasks = {"identity": ours.NUMBERS, "logistic": ours.FLAGS, "softmax": ours.CLASS_CODES}
    task = tasks[model.out_activation_]
    sizes = [X.shape[1], *map(len, model.intercepts_)]
    names = [model.activation] * (len(sizes) - 2) + [model.out_activation_]
    architecture = ours.Architecture(sizes, names, 1.0, model.loss, task)
    targets = y.argmax(axis=1)[:, None] if task == ours.CLASS_CODES else y
    data = Data(X.tocsr() if hasattr(X, "tocsr") else X, targets.astype(float), np.ones(len(y)))
    weights = ours.pack(*ours.check_layers(model.coefs_, model.intercepts_), dtype)
    n_shards = ours.count_shards(architecture, data, batch_size)
    return ours.Passes(architecture, weights, data, n_shards)


def _mean_error(model: Any, passes: Any) -> float:
    """That of the last pass, or NaN where the built-in's, which clips probabilities, is another."""
    network = passes.network
    if model.loss == "squared_error":
        return float(network.error / passes.n_rows / model.n_outputs_)
    is_clipped = network.worst > -np.log(np.finfo(passes.weights.dtype).eps) - 4
    return np.nan if is_clipped else float(network.error / passes.n_rows)


def _fit_lbfgs(built_in: Any, model: Any, X: Any, y: Any, *arguments: Any) -> None:
    from skcourse._utils.threads import thread_budget

    require_gain(model.max_iter >= _FEWEST_BATCHES)
    _check(model, X, arguments)
    require(X.dtype == np.float64, "float32 rows")
    require_built_in(plain := model._loss_grad_lbfgs, model._unpack)

    def loss_and_gradient(point: Any, *unused: Any) -> tuple[float, Any]:
        passes.weights[:], coefs = point, point[: passes.architecture.n_coefs]
        passes.evaluate(with_gradient=True)
        if not np.isfinite(error := _mean_error(model, passes)):
            return plain(point, *unused)
        gradient = passes.network.gradient.copy()
        gradient[: len(coefs)] += model.alpha * coefs
        return error + model.alpha * np.square(coefs).sum() / 2 / len(y), gradient / len(y)

    with thread_budget():
        with attempt():
            passes = _passes(model, X, y, len(y), np.float64)
        model._loss_grad_lbfgs = loss_and_gradient
        try:
            built_in(model, X, y, *arguments)
        finally:
            del model._loss_grad_lbfgs


def _fit_stochastic(built_in: Any, model: Any, X: Any, y: Any, *arguments: Any) -> None:
    from skcourse._utils.threads import thread_budget

    *arguments_of_backprop, _, incremental = arguments
    wanted = 200 if model.batch_size == "auto" else model.batch_size
    require_gain((1 if incremental else model.max_iter) * -(-len(y) // wanted) >= _FEWEST_BATCHES)
    _check(model, X, arguments)
    n_held_out = int(np.ceil(model.validation_fraction * len(y))) if model.early_stopping else 0
    # The built-in has a warning or an error for these.
    require(model.batch_size == "auto" or wanted <= len(y) - n_held_out, "batch_size is too large")
    require(not model.early_stopping or (n_held_out > 1 and not incremental), "early_stopping")
    if not incremental or not hasattr(model, "_optimizer"):
        model._optimizer = _new_optimizer(model)
    require_built_in(model._optimizer.update_params, model._optimizer._get_updates)

    X_val = y_val = None
    if model.early_stopping:
        X, X_val, y, y_val = _hold_out(model, X, y)
    held_out = (X_val, y_val, None) if arguments[0] is None else (X_val, y_val)
    judge = partial(model._update_no_improvement_count, model.early_stopping, *held_out)
    with thread_budget():
        epochs = _Epochs(model, X, y, min(wanted, len(y)), arguments_of_backprop)
        try:
            _train(model, epochs, judge, incremental)
        except KeyboardInterrupt:
            _warn("Training interrupted by user.", UserWarning)
        finally:
            epochs.store()
    if model.early_stopping:
        model.coefs_, model.intercepts_ = model._best_coefs, model._best_intercepts


def _new_optimizer(model: Any) -> Any:
    module = sys.modules[_MODULE]
    start = (model.coefs_ + model.intercepts_, model.learning_rate_init)
    if model.solver == "adam":
        return module.AdamOptimizer(*start, model.beta_1, model.beta_2, model.epsilon)
    momentum = (model.momentum, model.nesterovs_momentum)
    return module.SGDOptimizer(*start, model.learning_rate, *momentum, model.power_t)


def _hold_out(model: Any, X: Any, y: Any) -> tuple[Any, ...]:
    strata = y if is_classifier(model) and model.n_outputs_ == 1 else None
    X, X_val, y, y_val = sys.modules[_MODULE].train_test_split(
        X, y, test_size=model.validation_fraction, stratify=strata, random_state=model._random_state
    )
    if is_classifier(model):
        y_val = model._label_binarizer.inverse_transform(y_val)
    return X, X_val, y, y_val


def _train(model: Any, epochs: "_Epochs", judge: Any, incremental: bool) -> None:
    """Keep the built-in's books, and print its lines, which scripts parse."""
    order, model.n_iter_ = np.arange(len(epochs.y)), 0
    watched = "Validation score" if model.early_stopping else "Training loss"
    stalled = f"{watched} did not improve more than tol={model.tol:f} for "
    stalled += f"{model.n_iter_no_change:.0f} consecutive epochs."
    # Only then is there code that reads the weights between epochs.
    is_watched = model.early_stopping or judge.func.__module__ != _MODULE
    for _ in range(1 if incremental else model.max_iter):
        if model.shuffle:
            model._random_state.shuffle(order)
        model.loss_ = epochs.run(order)
        model.n_iter_, model.t_ = model.n_iter_ + 1, model.t_ + len(order)
        model.loss_curve_.append(model.loss_)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {model.loss_:.8f}")
        if is_watched:
            epochs.store()
        judge()
        if is_watched:
            epochs.load()
        model._optimizer.iteration_ends(model.t_)
        if model._no_improvement_count > model.n_iter_no_change:
            if model._optimizer.trigger_stopping(stalled, model.verbose):
                return
            model._no_improvement_count = 0
    if not incremental:
        _warn(
            f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached and the "
            "optimization hasn't converged yet.",
            ConvergenceWarning,
        )


def _warn(message: str, category: type[Warning]) -> None:
    """Warn from the built-in's module, which scripts filter by, and from its line there."""
    module = sys.modules[_MODULE]
    before = "".join(linecache.getlines(str(module.__file__))).partition(message[:20])[0]
    line = before.rpartition("warnings.warn(")[0].count("\n") + 1
    registry = vars(module).setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, category, str(module.__file__), line, _MODULE, registry)


class _Epochs:
    """Our copy of the model's weights, and of the memory of its optimiser."""

    def __init__(self, model: Any, X: Any, y: Any, batch_size: int, arguments: list[Any]) -> None:
        from skcourse._native.backpropagation import Optimizer

        self.model, self.X, self.y = model, X, y
        self.batch_size, self.arguments = int(batch_size), arguments
        self.passes = _passes(model, X, y, batch_size, X.dtype)
        self.is_adam = hasattr(theirs := model._optimizer, "ms")
        self.kept = ("ms", "vs") if self.is_adam else ("velocities",)
        names = ("beta_1", "beta_2", "epsilon") if self.is_adam else ("momentum", "nesterov")
        self.optimizer = Optimizer(
            "adam" if self.is_adam else "sgd",
            np.zeros((2, len(self.passes.weights)), X.dtype),
            penalty=model.alpha,
            **{name: getattr(theirs, name) for name in names},
        )
        self.load()

    def run(self, order: Any) -> float:
        """Train for an epoch, and return its loss."""
        passes, optimizer, theirs = self.passes, self.optimizer, self.model._optimizer
        before = passes.weights.copy(), optimizer.memory.copy(), optimizer.n_steps
        rate = theirs.learning_rate_init if self.is_adam else theirs.learning_rate
        passes.train(optimizer, order, self.batch_size, rate, 0)
        penalty = optimizer.penalty * passes.network.norm_by_batch / 2 / len(order)
        if np.isfinite(loss := _mean_error(self.model, passes) + penalty):
            return np.float64(loss)
        passes.weights[:], optimizer.memory[:], optimizer.n_steps = before
        return self._run_built_in(order)

    def _run_built_in(self, order: Any) -> float:
        self.store()
        model, total = self.model, 0.0
        for start in range(0, len(order), self.batch_size):
            rows = order[start : start + self.batch_size]
            self.arguments[-4][0] = batch = self.X[rows]  # the first of the activations
            loss, of_coefs, of_intercepts = model._backprop(batch, self.y[rows], *self.arguments)
            model._optimizer.update_params(
                model.coefs_ + model.intercepts_, of_coefs + of_intercepts
            )
            total += loss * len(rows)
        self.load()
        return total / len(order)

    def load(self) -> None:
        for theirs, ours in self._arrays():
            ours[...] = theirs
        self.optimizer.n_steps = getattr(self.model._optimizer, "t", 0)

    def store(self) -> None:
        for theirs, ours in self._arrays():
            theirs[...] = ours
        if self.is_adam and (steps := self.optimizer.n_steps):
            adam = self.model._optimizer
            correction = np.sqrt(1 - adam.beta_2**steps) / (1 - adam.beta_1**steps)
            adam.t, adam.learning_rate = steps, adam.learning_rate_init * correction

    def _arrays(self) -> Any:
        """Each array of the built-in, with the view of ours that stands for it."""
        model, unpack = self.model, self.passes.architecture.unpack
        lists = [
            model.coefs_ + model.intercepts_,
            *(getattr(model._optimizer, n) for n in self.kept),
        ]
        for arrays, vector in zip(
            lists, [self.passes.weights, *self.optimizer.memory], strict=False
        ):
            coefs, intercepts = unpack(vector)
            yield from zip(arrays, coefs + intercepts, strict=True)


REPLACEMENTS = {
    f"{_MODULE.removeprefix('sklearn.')}:BaseMultilayerPerceptron.{function.__name__}": function
    for function in (_fit_stochastic, _fit_lbfgs)
}


def probe(X: Any, y: Any) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    # These stop by themselves, and so do not warn.
    settings = {"hidden_layer_sizes": (4,), "tol": 10.0, "batch_size": 16, "alpha": 0.1}
    yield MLPClassifier(**settings, early_stopping=True).fit(X, y)
    yield MLPClassifier(**settings, solver="sgd").fit(X, y > 0)
    yield MLPRegressor(**settings).fit(X, X[:, :2])
    yield MLPRegressor(**settings, solver="lbfgs").fit(X, y)
