"""Structural risk minimisation: model selection with no validation set."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component, fitting, public
from skcourse._core.progress import progress_bar
from skcourse._core.targets import check_labels
from skcourse._core.types import Floats
from skcourse.exceptions import InvalidParameterError
from skcourse.theory._bounds import vc_confidence, warn_vacuous


def _list_of(description: str, accepts: Callable[[Any], bool]) -> rules.Rule:
    def accepts_all(values: Any) -> bool:
        is_list = isinstance(values, list | tuple | range | np.ndarray)
        return is_list and len(values) > 0 and all(map(accepts, values))

    return rules.Rule(f"a list of {description}", accepts_all)


_CLASSIFIERS = _list_of("classifiers", lambda value: isinstance(value, BaseEstimator))


def _all_have(method: str) -> Callable[["StructuralRiskMinimizer"], bool]:
    def check(model: "StructuralRiskMinimizer") -> bool:
        fitted = hasattr(model, "best_estimator_")
        members = [model.best_estimator_] if fitted else model._listed()
        return all(hasattr(member, method) for member in members)

    return check


@public
class StructuralRiskMinimizer(ClassifierMixin, MetaEstimatorMixin, Component):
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

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "estimators": _CLASSIFIERS,
        "vc_dimensions": rules.CALLABLE
        | _list_of("numbers ≥ 0", lambda value: isinstance(value, Real) and float(value) >= 0),
        "delta": rules.number("a number strictly between 0 and 1", lambda value: 0 < value < 1),
        "verbose": rules.VERBOSE,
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
            warn_vacuous(self.bounds_.min(), stacklevel=4)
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
