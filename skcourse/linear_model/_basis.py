"""Basis functions, which let a linear model fit curves."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component, fitting, public
from skcourse._core.inputs import check_vectors
from skcourse._core.pairwise import gaussian_block
from skcourse._core.rows import dense_if_cheaper, to_dense
from skcourse._core.targets import check_sample_weight
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats, Matrix
from skcourse.exceptions import InvalidParameterError
from skcourse.linear_model._centers import choose_centers, typical_spacing
from skcourse.linear_model._user_functions import FUNCTIONS, evaluate, named, output_names

_CENTERS = rules.integer(1) | rules.Rule(
    "an array with a row for each centre",
    lambda value: isinstance(value, list | tuple) or np.ndim(value) == 2,
)


@public
class BasisExpansion(TransformerMixin, Component):
    """Replace each row x by the values φ₁(x), …, φ_K(x) of some basis functions.

    A linear model on the result is h(x) = b + Σ w_k φ_k(x): curved in x, and still linear in w. Its
    intercept is the constant basis function. For powers and splines, use scikit-learn's
    `PolynomialFeatures` and `SplineTransformer`.

    Parameters
    ----------
    basis : "gaussian", callable, or list or dict of callables, default="gaussian"
        "gaussian" is φ_k(x) = exp(−‖x − c_k‖² / 2σ²). A function of your own takes all of X, as a
        float array, and returns one value or one row of values for each row. A dict names the
        functions.
    centers : int or array-like of shape (n_centers, n_features), default=10
        The centres c_k of the Gaussians, or how many to choose. They are spaced evenly over a
        single column. With more columns they are training rows, spread out by k-means++ seeding.
        There are never more than there are distinct rows.
    width : float or "auto", default="auto"
        σ, in the units of X. "auto" is the mean distance from a centre to the nearest other one.
    include_input : bool, default=False
        Whether the columns of X come first in the result.
    random_state : int or RandomState, optional
        The source of the choice of centres.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    centers_ : ndarray of shape (n_centers, n_features)
        The centres, for "gaussian".
    width_ : float
        σ, for "gaussian".
    n_features_out_ : int
        The number of columns in the result.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.linear_model import BasisExpansion
    >>> basis = BasisExpansion({"sq": np.square, "area": lambda X: X[:, 0] * X[:, 1]})
    >>> print(basis.fit_transform([[2, 3]]), basis.get_feature_names_out(["a", "b"]))
    [[4. 9. 6.]] ['sq(a)' 'sq(b)' 'area']
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "basis": rules.one_of("gaussian") | FUNCTIONS,
        "centers": _CENTERS,
        "width": rules.one_of("auto") | rules.POSITIVE,
        "include_input": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }

    def __init__(
        self,
        basis: Any = "gaussian",
        *,
        centers: Any = 10,
        width: float | str = "auto",
        include_input: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.basis = basis
        self.centers = centers
        self.width = width
        self.include_input = include_input
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Place the Gaussians, or find out how many columns each function returns.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row in the choice of centres.

        Returns
        -------
        self
        """
        X = check_vectors(X, self)
        weight = check_sample_weight(sample_weight, X.shape[0])
        for stale in ("centers_", "width_"):
            self.__dict__.pop(stale, None)
        if isinstance(self.basis, str):
            self.centers_ = self._centers(dense_if_cheaper(X), weight)
            self.width_ = self._width(X, weight) if self.width == "auto" else float(self.width)
            self._counts = [len(self.centers_)]
        else:
            self._counts = [part.shape[1] for part in evaluate(self.basis, X[weight > 0])]
        self.n_features_out_ = sum(self._counts) + int(self.include_input) * X.shape[1]
        return self

    def transform(self, X: Any) -> Floats:
        """Return a dense array with the value of each basis function (column) at each row."""
        check_is_fitted(self)
        X = check_vectors(X, self, reset=False)
        if isinstance(self.basis, str):
            parts = [self._gaussians(X)]
        else:
            parts = evaluate(self.basis, X, self._counts)
        if self.include_input:
            parts.insert(0, to_dense(X))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return a name for each column of the result, such as "gaussian0" or "sin(x0)"."""
        check_is_fitted(self)
        inputs = list(OneToOneFeatureMixin.get_feature_names_out(self, input_features))
        if isinstance(self.basis, str):
            names = [f"gaussian{k}" for k in range(len(self.centers_))]
        else:
            names = output_names(named(self.basis), self._counts, inputs)
        return np.array(inputs + names if self.include_input else names, dtype=object)

    def _centers(self, X: Matrix, weight: Floats) -> Floats:
        if rules.integer(1).accepts(self.centers):
            return choose_centers(X, weight, self.centers, check_random_state(self.random_state))
        try:
            centers = to_dense(check_vectors(self.centers)).copy()
        except (ValueError, TypeError) as error:
            raise InvalidParameterError(f"centers must be a table like X. {error}") from error
        if centers.shape[1] != X.shape[1]:
            raise InvalidParameterError(
                f"centers has {centers.shape[1]} columns, and X has {X.shape[1]}."
            )
        return centers

    def _width(self, X: Matrix, weight: Floats) -> float:
        width = typical_spacing(self.centers_, X, weight)
        if not width:
            warnings.warn(
                "The rows of X and the centres all coincide, which suggests no width. Using "
                "width=1.",
                UserWarning,
                stacklevel=4,
            )
        return width or 1.0

    def _gaussians(self, X: Matrix) -> Floats:
        if not 1e-150 < self.width_ < 1e150:
            raise ValueError(f"A width of {self.width_:.3g} cannot be squared. Rescale X.")
        X = dense_if_cheaper(X)
        centers = sparse.csr_array(self.centers_) if sparse.issparse(X) else self.centers_
        with thread_budget(self.n_jobs):
            values = gaussian_block(X, centers, 0.5 / self.width_**2)
        if np.isnan(values).any():
            raise ValueError("X has values so large that distances overflow. Scale it down.")
        return values
