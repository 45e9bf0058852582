"""Bayes' rule over one density estimate for each class."""

from collections.abc import Mapping, Set
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import WeightedClasses, check_vectors, weighted_classes
from skcourse._utils.weights import repeat_rows
from skcourse.density._kernel_density import KernelDensity

_DENSITY_ESTIMATOR = constraints.Constraint(
    "an estimator with fit and score_samples",
    lambda value: hasattr(value, "fit") and hasattr(value, "score_samples"),
)
_NUMBERS = constraints.Constraint(
    "a sequence of numbers ≥ 0",
    lambda value: (
        np.iterable(value)
        and not isinstance(value, Mapping | Set)
        and all(map(constraints.NON_NEGATIVE.accepts, value))
    ),
)


@public
class DensityClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator):
    """The Bayes classifier, P(c | x) = P(c) p(x | c) / Σ_k P(k) p(x | k).

    A copy of `estimator` learns p(x | c) from the rows of each class. The rule works with logs, so
    it holds where every density underflows. Where every density is exactly 0, as outside all
    compact windows, the rows say nothing and the answer is the prior.

    Parameters
    ----------
    estimator : estimator, optional
        Anything whose ``score_samples`` returns a log density, such as `HistogramDensity` or
        scikit-learn's ``GaussianMixture``. By default, ``KernelDensity(bandwidth="scott")``.
    priors : array-like of shape (n_classes,), optional
        P(c), in the order of `classes_`, or a pandas Series whose index holds the classes. They
        must sum to 1. By default, the classes' shares of the total weight.
    class_weight : dict or "balanced", optional
        A factor for each prior: the cost of missing that class. The densities do not depend on it.
        "balanced" makes the default priors equal.
    n_jobs : int, optional
        The number of threads that skcourse's estimators may use. By default, as many as the BLAS
        pool may.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_prior_ : ndarray of shape (n_classes,)
        P(c), with the class weights applied.
    estimators_ : list of n_classes estimators
        The fitted densities.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    If `estimator` takes no weights, its rows are repeated instead. That needs whole weights, and at
    most 2²⁶ entries in a class.

    Examples
    --------
    >>> from skcourse.density import DensityClassifier, HistogramDensity
    >>> model = DensityClassifier(HistogramDensity(bins=[0, 1, 2]))
    >>> model = model.fit([[0.1], [0.4], [0.7], [0.9], [1.5]], ["a", "a", "a", "b", "b"])
    >>> print(model.predict([[0.5], [1.5]]), model.predict_proba([[0.5]]))
    ['a' 'b'] [[0.75 0.25]]
    """

    _constraints: ClassVar = {
        "estimator": constraints.NONE | _DENSITY_ESTIMATOR,
        "priors": constraints.NONE | _NUMBERS,
        "class_weight": constraints.CLASS_WEIGHT,
        "n_jobs": constraints.N_JOBS,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        priors: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.priors = priors
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the prior and the density of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row. An `estimator` that takes no weights is
            given the copies themselves, and then the weights must be whole numbers.

        Returns
        -------
        self
        """
        X = check_vectors(X, self, allow_sparse=False)
        labels = weighted_classes(y, len(X), sample_weight, self.class_weight)
        self.classes_, self.class_prior_ = labels.classes, self._priors(labels)
        self.estimators_ = []
        for code, label in enumerate(self.classes_.tolist()):
            members = (labels.codes == code) & (labels.weight > 0)
            try:
                self.estimators_.append(self._fit_density(X[members], labels.weight[members]))
            except ValueError as error:
                error.add_note(f"This happened on the {members.sum()} rows of class {label!r}.")
                raise
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Return log P(c) + log p(x | c), with a column for each class."""
        check_is_fitted(self)
        X = check_vectors(X, self, reset=False, allow_sparse=False)
        joint = np.full((len(X), len(self.classes_)), -np.inf)
        with thread_budget(self.n_jobs):
            for code in np.flatnonzero(self.class_prior_):
                log_density = self.estimators_[code].score_samples(X)
                joint[:, code] = np.log(self.class_prior_[code]) + log_density
        if not (joint < np.inf).all():
            row, code = np.argwhere(~(joint < np.inf))[0]
            raise ValueError(
                f"The estimator gives class {self.classes_.tolist()[code]!r} a log density of "
                f"{joint[row, code]} at row {row} of X. Use one that smooths more."
            )
        return joint

    def predict_log_proba(self, X: Any) -> Floats:
        """Return log P(c | x), with a column for each class."""
        joint = self.predict_joint_log_proba(X)
        with np.errstate(divide="ignore"):
            joint[np.isneginf(joint).all(axis=1)] = np.log(self.class_prior_)
        return log_softmax(joint, axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Return P(c | x), with a column for each class."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row. A tie goes to the first in `classes_`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _priors(self, labels: WeightedClasses) -> Floats:
        if self.priors is None:
            priors = np.bincount(labels.codes, labels.weight, len(labels.classes))
        else:
            priors = np.array(_in_class_order(self.priors, labels.classes.tolist()), dtype=float)
            if len(priors) != len(labels.classes) or not np.isclose(priors.sum(), 1.0):
                raise ValueError(
                    f"priors must sum to 1 and have one entry for each class that has weight, "
                    f"{labels.classes.tolist()}. Got {self.priors!r}."
                )
        return priors * labels.factors / (priors @ labels.factors)

    def _fit_density(self, X: Floats, weight: Floats) -> Any:
        default = self.estimator is None
        density = KernelDensity(bandwidth="scott") if default else clone(self.estimator)
        if (weight == 1).all():
            density.fit(X)
        elif has_fit_parameter(density, "sample_weight"):
            density.fit(X, sample_weight=weight)
        else:
            density.fit(repeat_rows(X, weight, type(density).__name__))
        return density


def _in_class_order(priors: Any, classes: list[Any]) -> Any:
    """A Series, such as ``value_counts`` returns, may list the classes in any order."""
    if hasattr(priors, "iloc") and set(priors.index) == set(classes):
        return priors.reindex(classes)
    return priors
