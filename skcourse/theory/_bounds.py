"""Vapnik's bounds, and structural risk minimisation, which chooses a model by them."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.display import warn
from skcourse._utils.threads import progress_bar
from skcourse._utils.validation import check_labels
from skcourse.exceptions import InvalidParameterError, VacuousBoundWarning

# Measured diameters and margins carry rounding, which must not push a whole ratio up by one.
_ROUNDING = 1e-9


def vc_confidence(n_samples: ArrayLike, vc_dimension: ArrayLike, delta: ArrayLike = 0.05) -> Any:
    """ε = √((d (ln(2n/d) + 1) − ln(δ/4)) / n), the most by which risk exceeds training error.

    It holds with probability 1 − δ, at once for all classifiers in a class of VC dimension d. It
    is above 1, and says nothing, once d nears n. From d = 2n on it keeps its value there.

    Parameters
    ----------
    n_samples : int or array-like
        n, the number of independent training rows.
    vc_dimension : float or array-like
        d ≥ 0. It may be infinite.
    delta : float or array-like, default=0.05
        δ, the chance that the bound fails.

    Returns
    -------
    float or ndarray
        Arrays broadcast.

    Examples
    --------
    >>> from skcourse.theory import vc_confidence
    >>> round(vc_confidence(100, 3), 6)
    0.447003
    """
    n = _numbers(n_samples, "n_samples", "finite and ≥ 1", lambda n: (n >= 1) & (n < np.inf))
    d = _numbers(vc_dimension, "vc_dimension", "≥ 0", lambda d: d >= 0)
    delta = _numbers(delta, "delta", "strictly between 0 and 1", lambda p: (p > 0) & (p < 1))
    # Sauer's lemma, behind the formula, ends at d = 2n. Past it the formula would fall again.
    d = np.minimum(d, 2 * n)
    epsilon = np.sqrt((d - xlogy(d, d / (2 * n)) - np.log(delta / 4)) / n)
    return epsilon if epsilon.ndim else float(epsilon)


def risk_bound(
    empirical_risk: ArrayLike,
    n_samples: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
) -> Any:
    """R_emp + ε, which the true error rate stays under with probability 1 − δ.

    Parameters
    ----------
    empirical_risk : float or array-like
        R_emp, the share of the training rows that the classifier gets wrong.
    n_samples, vc_dimension, delta
        As in `vc_confidence`.

    Returns
    -------
    float or ndarray

    Warns
    -----
    VacuousBoundWarning
        If a bound is 1 or more.

    Examples
    --------
    >>> from skcourse.theory import risk_bound
    >>> round(risk_bound(0.1, n_samples=10_000, vc_dimension=3), 3)
    0.158
    """
    risk = _numbers(empirical_risk, "empirical_risk", "from 0 to 1", lambda r: (r >= 0) & (r <= 1))
    bound = risk + vc_confidence(n_samples, vc_dimension, delta)
    if bound.size and bound.max() >= 1:
        warn_vacuous(bound.max())
    return bound if bound.ndim else float(bound)


def margin_vc_bound(diameter: float, margin: float, n_features: int | None = None) -> int:
    """min(⌈D² / ρ²⌉, m) + 1, a bound on the VC dimension of hyperplanes with a margin.

    Parameters
    ----------
    diameter : float
        D, of a ball that holds the data, such as ``enclosing_ball(X).diameter``.
    margin : float
        ρ, the full width of the margin, such as a hard-margin `SVC`'s ``margin_``.
    n_features : int, optional
        m, the dimension of the space. By default it is infinite, as for the RBF kernel.

    Returns
    -------
    int

    Examples
    --------
    >>> from skcourse.theory import margin_vc_bound
    >>> margin_vc_bound(diameter=5, margin=2), margin_vc_bound(5, 2, n_features=3)
    (8, 4)
    """
    constraints.NON_NEGATIVE.check(diameter, "diameter", "margin_vc_bound")
    constraints.POSITIVE.check(margin, "margin", "margin_vc_bound")
    (constraints.NONE | constraints.integer(1)).check(n_features, "n_features", "margin_vc_bound")
    ratio = float(diameter) / float(margin)
    squared = min(ratio * ratio * (1 - _ROUNDING), n_features or math.inf)
    if squared == math.inf:
        raise ValueError("(diameter / margin)² overflows. Give n_features, which bounds it too.")
    return math.ceil(squared) + 1


def warn_vacuous(bound: float) -> None:
    warn(
        f"The risk bound is vacuous: it is {bound:.3g}, and no error rate exceeds 1. It takes more "
        "rows or a smaller VC dimension. Cross-validation gives an estimate instead.",
        VacuousBoundWarning,
    )


def _numbers(value: Any, name: str, wanted: str, accepts: Callable[[Floats], Any]) -> Floats:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not accepts(array).all():
        raise InvalidParameterError(f"{name} must be {wanted}. Got {value!r}.")
    return array.astype(np.float64)


def _list_of(description: str, accepts: Callable[[Any], bool]) -> constraints.Constraint:
    def accepts_all(values: Any) -> bool:
        is_list = isinstance(values, list | tuple | range | np.ndarray)
        return is_list and len(values) > 0 and all(map(accepts, values))

    return constraints.Constraint(f"a list of {description}", accepts_all)


_CLASSIFIERS = _list_of("classifiers", lambda value: isinstance(value, BaseEstimator))


def _all_have(method: str) -> Callable[["StructuralRiskMinimizer"], bool]:
    def check(model: "StructuralRiskMinimizer") -> bool:
        fitted = hasattr(model, "best_estimator_")
        members = [model.best_estimator_] if fitted else model._listed()
        return all(hasattr(member, method) for member in members)

    return check


@public
class StructuralRiskMinimizer(ClassifierMixin, MetaEstimatorMixin, Estimator):
    """Of M nested two-class models, keep the one with the lowest bound R_emp + ε(n, d, δ/M).

    Dividing δ by M makes the bound hold for the chosen model too. The bound is loose, so this
    picks a simpler model than cross-validation does.

    Parameters
    ----------
    estimators : list of classifiers
        The structure, from the simplest model to the richest. A tie goes to the earlier one.
    vc_dimensions : list of float, or callable
        Each model's VC dimension, or a function ``(fitted_model, X)`` that returns it. With one
        that depends on the data, as a margin does, the bound is a guide and no guarantee.
    delta : float, default=0.05
        The chance that any of the bounds fails.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    best_index_ : int
        The position of the chosen model.
    best_estimator_ : classifier
        That model, fitted.
    vc_dimensions_, empirical_risks_, confidences_, bounds_ : ndarray of shape (M,)
        Each model's d, training error rate, ε, and the sum of the last two.
    is_vacuous_ : bool
        Whether even the best bound is 1 or more. If so, `fit` warns.
    classes_, n_features_in_, feature_names_in_
        Those of the chosen model.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.svm import SVC
    >>> from skcourse.theory import StructuralRiskMinimizer
    >>> X = np.linspace(-2, 2, 500)[:, None]
    >>> models = [SVC(kernel="poly", degree=d, coef0=1, C=100) for d in (1, 2, 3, 4)]
    >>> chosen = StructuralRiskMinimizer(models, [2, 3, 4, 5]).fit(X, abs(X[:, 0]) > 1)
    >>> chosen.best_estimator_.degree
    2
    """

    _constraints: ClassVar = {
        "estimators": _CLASSIFIERS,
        "vc_dimensions": constraints.CALLABLE
        | _list_of("numbers ≥ 0", lambda value: isinstance(value, Real) and float(value) >= 0),
        "delta": constraints.number(
            "a number strictly between 0 and 1", lambda value: 0 < value < 1
        ),
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        estimators: Sequence[BaseEstimator],
        vc_dimensions: Sequence[float] | Callable[[Any, Any], float],
        *,
        delta: float = 0.05,
        verbose: int = False,
    ) -> None:
        self.estimators = estimators
        self.vc_dimensions = vc_dimensions
        self.delta = delta
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if members := [get_tags(member).input_tags for member in self._listed()]:
            for name in ("sparse", "pairwise", "allow_nan", "string", "categorical"):
                setattr(tags.input_tags, name, all(getattr(member, name) for member in members))
        return tags

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Fit every model on all the rows, and keep the one with the lowest bound.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the models read.
        y : array-like of shape (n_samples,)
            Labels of two classes.

        Returns
        -------
        self
        """
        dimensions, size = self.vc_dimensions, len(self.estimators)
        if not callable(dimensions) and len(dimensions) != size:
            raise InvalidParameterError(
                f"There are {size} estimators and {len(dimensions)} vc_dimensions. They must match."
            )
        y = self._check_two_classes(y)
        rows: list[tuple[float, float, float]] = []
        with progress_bar(self.verbose, "StructuralRiskMinimizer") as (report,):
            for index, estimator in enumerate(self.estimators):
                model = clone(estimator).fit(X, y)
                dimension = dimensions(model, X) if callable(dimensions) else dimensions[index]
                risk = float(np.mean(model.predict(X) != y))
                confidence = vc_confidence(len(y), dimension, self.delta / size)
                if all(risk + confidence < row[1] + row[2] for row in rows):
                    self.best_index_, self.best_estimator_ = index, model
                rows.append((dimension, risk, confidence))
                report(len(rows) / size)
        self.vc_dimensions_, self.empirical_risks_, self.confidences_ = np.transpose(rows)
        self.bounds_ = self.empirical_risks_ + self.confidences_
        self.is_vacuous_ = bool(self.bounds_.min() >= 1)
        if self.is_vacuous_:
            warn_vacuous(self.bounds_.min())
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the chosen model's labels."""
        return self._chosen().predict(X)

    @available_if(_all_have("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the chosen model's decision values."""
        return self._chosen().decision_function(X)

    @available_if(_all_have("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the chosen model's probabilities."""
        return self._chosen().predict_proba(X)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._chosen().classes_

    @property
    def n_features_in_(self) -> int:
        return self._chosen().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return self._chosen().feature_names_in_

    def _chosen(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _listed(self) -> Sequence[BaseEstimator]:
        """The estimators, or none before `fit` has had its chance to refuse the parameter."""
        return self.estimators if _CLASSIFIERS.accepts(self.estimators) else []

    @staticmethod
    def _check_two_classes(y: Any) -> NDArray[Any]:
        classes, codes = check_labels(y, 0 if y is None else len(np.asarray(y)))
        if len(classes) > 2:
            raise ValueError(
                "Only binary classification is supported. The VC dimension is defined for 2 "
                f"classes, and y has {len(classes)}. Use sklearn.multiclass.OneVsRestClassifier."
            )
        return classes[codes]
