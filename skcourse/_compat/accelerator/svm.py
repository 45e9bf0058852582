"""SVMs. The built-in checks the input and draws its seed, and we take the place of LIBSVM."""

from typing import Any

import numpy as np
from scipy import sparse

import skcourse
from skcourse._compat.accelerator.patching import attempt, require, require_gain

_FITTED_BY = {"c_svc": "SVC", "epsilon_svr": "SVR", "one_class": "OneClassSVM"}
_PREDICTED_BY = {**_FITTED_BY, "nu_svc": "SVC", "nu_svr": "SVR"}
# The kernel values, times their columns, from which our fixed costs are repaid.
_LEAST_FIT, _LEAST_PREDICTION = 8e6, 1e6


def check(model: Any) -> None:
    """Decline the options under which the answer depends on the solver's path."""
    require(model._impl in _FITTED_BY, "skcourse has no ν-SVM")
    _check_kernel(model, ("linear", "rbf", "poly"))
    require(model.kernel != "poly" or model.coef0 >= 0, "coef0 < 0")
    require(model.max_iter == -1, "max_iter is set")
    require(np.inf > model.C, "C is infinite")
    require(model.nu < 1, "nu=1")
    require(not model.verbose, "verbose is set")
    if isinstance(model.class_weight, dict):
        require(all(weight > 0 for weight in model.class_weight.values()), "a class has no weight")


def _wants_probabilities(model: Any) -> bool:
    probability = getattr(model, "probability", False)
    return not isinstance(probability, str) and bool(probability)


def _check_kernel(model: Any, names: tuple[str, ...]) -> None:
    require(not callable(model.kernel), "the kernel is a function")
    require(model.kernel in names, f"kernel={model.kernel!r}")


def _width(X: Any) -> float:
    """What one kernel value costs LIBSVM, in multiplications."""
    return 20 + X.size / X.shape[0]


def _fit(
    built_in: Any,
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    solver_type: int,
    kernel: Any,
    random_seed: int,
) -> None:
    check(model)
    rows_of_pair = 2 * len(y) / len(getattr(model, "classes_", (0, 1)))
    require_gain(rows_of_pair >= 40)
    require_gain(len(y) ** 2 * _width(X) >= _LEAST_FIT)
    require(sample_weight.ndim == 1 and (sample_weight > 0).all(), "a row has no weight")
    if _wants_probabilities(model):
        require((sample_weight == 1).all(), "our sigmoids would count sample_weight")
        require(np.unique(y, return_counts=True)[1].min() >= 5, "a class is too small for sigmoids")
    from skcourse._compat.conversions.fitted import store_libsvm_result

    with attempt():
        twin, weight = _twin(model), sample_weight if len(sample_weight) else np.ones(len(y))
        if hasattr(twin, "class_weight"):  # y holds codes by now
            twin.class_weight = dict(enumerate(model.class_weight_))
            twin.random_state = _Drawn(random_seed)
        twin.fit(X, y, sample_weight=weight)
        require(len(twin.support_), "no row is a support vector")
    store_libsvm_result(twin, model)


class _Drawn(np.random.RandomState):
    """Hands on the seed that the built-in has drawn, so that the sigmoids get LIBSVM's folds."""

    def __init__(self, seed: int) -> None:
        super().__init__(0)
        self.drawn = seed

    def randint(self, *args: Any, **kwargs: Any) -> Any:
        return self.drawn


def _twin(model: Any) -> Any:
    """An unfitted one, also for a subclass with parameters of its own."""
    from skcourse._compat.conversions.parameters import twin_of

    twin = twin_of(model, f"svm.{_PREDICTED_BY[model._impl]}")
    return twin.set_params(gamma=model._gamma)


def _decisions(model: Any, X: Any) -> Any:
    """LIBSVM's decision values: a column for each pair of classes, positive for its first."""
    _check_kernel(model, ("linear", "rbf", "poly", "sigmoid"))
    n_values = X.shape[0] * model.support_vectors_.shape[0]
    require_gain(X.shape[0] >= 8 and n_values * _width(X) >= _LEAST_PREDICTION)
    require_gain(4 * len(model._intercept_) <= model.support_vectors_.shape[0])  # few pairs
    require(n_values, "no row is a support vector")
    from skcourse._compat.conversions.fitted import svm_from_sklearn

    with attempt():
        settings = {"kernel": model.kernel, "degree": model.degree, "coef0": model.coef0}
        twin = getattr(skcourse, _PREDICTED_BY[model._impl])(**settings)
        svm_from_sklearn(model, twin)
        if not hasattr(twin, "classes_"):
            return getattr(twin, "decision_function", twin.predict)(X)[:, None]
        twin.decision_function_shape = "ovo"
        decisions = twin.decision_function(X)
    return decisions if decisions.ndim == 2 else -decisions[:, None]


def _decision_function(built_in: Any, model: Any, X: Any) -> Any:
    return _decisions(model, X)


def _predict(built_in: Any, model: Any, X: Any) -> Any:
    decisions = _decisions(model, X)
    if model._impl == "one_class":
        return np.where(decisions[:, 0] > 0, 1.0, -1.0)
    if model._impl.endswith("svr"):
        return decisions[:, 0]
    return _ask_libsvm("predict", model, decisions)


def _predict_proba(built_in: Any, model: Any, X: Any) -> Any:
    return _ask_libsvm("predict_proba", model, _decisions(model, X))


def _ask_libsvm(function: str, model: Any, decisions: Any) -> Any:
    """Let LIBSVM count the votes or couple the probabilities, so that they are its very own.

    It gets the decision values as a precomputed kernel, with one support vector for each pair.
    """
    from sklearn.svm import _libsvm

    n_classes, pairs = len(model._n_support), np.arange(decisions.shape[1], dtype=np.int32)
    coef = np.zeros((n_classes - 1, len(pairs)))
    coef[np.triu_indices(n_classes, 1)[1] - 1, pairs] = 1.0
    counts = np.arange(n_classes, dtype=np.int32)[::-1].copy()
    machine = (pairs, np.empty((0, 0)), counts, coef, np.zeros(len(pairs)))
    return getattr(_libsvm, function)(
        np.ascontiguousarray(decisions), *machine, model._probA, model._probB, kernel="precomputed"
    )


REPLACEMENTS = {
    f"svm._base:{owner}._{layout}{function.__name__}": function
    for layout in ("dense", "sparse")
    for owner, function in [
        ("BaseLibSVM", _fit),
        ("BaseLibSVM", _predict),
        ("BaseLibSVM", _decision_function),
    ]
}
# These are to go from scikit-learn, which must not take the others with them.
OPTIONAL = {f"svm._base:BaseSVC._{at}_predict_proba": _predict_proba for at in ("dense", "sparse")}


def probe(X: Any, y: Any) -> Any:
    from sklearn.svm import SVC, SVR, OneClassSVM

    for rows in (X, sparse.csr_array(X)):
        for cls, targets in [(SVC, y), (SVC, y > 0), (SVR, y), (OneClassSVM, y)]:
            yield (model := cls(tol=1e-8).fit(rows, targets))
            yield model.predict(rows / 2), getattr(model, "decision_function", model.predict)(rows)
