"""What the linear models share: f(x) = Wx + b, and the way targets and labels are read."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, dense_if_cheaper, used_indices
from skcourse._utils.base import Estimator, cached_answer
from skcourse._utils.threads import blas_budget, thread_budget
from skcourse._utils.validation import (
    check_sample_weight,
    check_targets,
    check_vectors,
    signs,
    weighted_classes,
)

_MOSTLY_EMPTY = 32  # columns for each stored entry


@dataclass(frozen=True)
class Training:
    """The training rows that have weight."""

    X: Matrix
    Y: Floats  # a column for each output
    weight: Floats
    rows: Indices  # where they stand among all the rows
    n_given: int
    columns: Indices | None = None  # where those of X stand, if some were left out

    @classmethod
    def of(cls, X: Matrix, Y: Floats, weight: Floats) -> "Training":
        rows, n_given = np.flatnonzero(weight), len(weight)
        if len(rows) < n_given:
            X, Y, weight = X[rows], Y[rows], weight[rows]
        return cls(dense_if_cheaper(X), Y, weight, rows, n_given)

    def without_empty_columns(self) -> "Training":
        """Hashed features leave nearly all columns empty, and the weights of those are 0."""
        X = self.X
        if not sparse.issparse(X) or not 0 < X.nnz < X.shape[1] / _MOSTLY_EMPTY:
            return self
        used, places = used_indices(X)
        narrow = sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(used)))
        return replace(self, X=narrow, columns=used)


class LinearModel(Estimator):
    fit_intercept: bool
    verbose: int
    n_jobs: int | None
    coef_: Floats
    intercept_: Any

    _constraints: ClassVar = {
        "fit_intercept": constraints.BOOLEAN,
        "verbose": constraints.VERBOSE,
        "n_jobs": constraints.N_JOBS,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """Validate the arguments of `fit`, and record their layout."""
        raise NotImplementedError

    def _store(self, coef: Floats, intercept: Floats, columns: Indices | None = None) -> None:
        """Keep an intercept for each output, and coefficients: 0 outside any given `columns`."""
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The coefficients overflow. Bring X and y nearer to unit scale.")
        self.coef_, self.intercept_ = coef, intercept
        if columns is not None:
            self.coef_ = np.zeros((len(coef), self.n_features_in_))
            self.coef_[:, columns] = coef

    def _outputs(self, X: Any) -> Floats:
        if (known := cached_answer(self, X)) is not None:
            return known
        check_is_fitted(self)
        X = check_vectors(X, self, reset=False)
        work = X.size * np.size(self.intercept_)
        with thread_budget(self.n_jobs), blas_budget(work), np.errstate(all="ignore"):
            outputs = X @ self.coef_.T + self.intercept_
        if not np.isfinite(outputs).all():
            raise ValueError("X has values so large that the predictions overflow. Scale it down.")
        return outputs


class LinearRegressor(RegressorMixin, LinearModel):
    """A 1-D y gives a 1-D `coef_` and a number as `intercept_`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any) -> Floats:
        """Return Wx + b for each row, with a column for each target if y had columns."""
        return self._outputs(X)

    def _training(self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True) -> Training:
        X = check_vectors(X, self, reset=reset)
        y = check_targets(y, X.shape[0], multi_output=True)
        if reset:
            self._y_is_flat = y.ndim == 1
        return Training.of(X, y.reshape(len(y), -1), check_sample_weight(sample_weight, len(y)))

    def _store(self, coef: Floats, intercept: Floats, columns: Indices | None = None) -> None:
        super()._store(coef, intercept, columns)
        if self._y_is_flat:
            self.coef_, self.intercept_ = self.coef_[0], float(intercept[0])


class LinearClassifier(ClassifierMixin, LinearModel):
    """Two classes share one output, with targets ±1. More get one each, against the rest."""

    class_weight: dict[Any, float] | str | None
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """Return Wx + b: a column for each class, or one value that favours ``classes_[1]``."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the largest output for each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        X = check_vectors(X, self)
        labels = weighted_classes(y, X.shape[0], sample_weight, self.class_weight, at_least=2)
        self.classes_ = labels.classes
        return Training.of(X, signs(labels.codes, len(labels.classes)), labels.combined)
