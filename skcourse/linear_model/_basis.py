"""Basis functions, which let a linear model fit curves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, dense_if_cheaper, to_dense
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.threads import blocks, thread_budget
from skcourse._utils.validation import check_sample_weight, check_vectors
from skcourse.exceptions import InvalidParameterError
from skcourse.kernels._vectors import RBF, scaled_squared_distances

_CENTERS = constraints.integer(1) | constraints.Constraint(
    "an array with a row for each centre",
    lambda value: isinstance(value, list | tuple) or np.ndim(value) == 2,
)


def _are_functions(value: Any) -> bool:
    functions = list(value.values()) if isinstance(value, Mapping) else value
    is_filled = isinstance(functions, list | tuple) and len(functions) > 0
    return is_filled and all(map(constraints.CALLABLE.accepts, functions))


_FUNCTIONS = constraints.CALLABLE | constraints.Constraint(
    "a list or dict of callables", _are_functions
)


@public
class BasisExpansion(TransformerMixin, Estimator):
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

    _constraints: ClassVar = {
        "basis": constraints.one_of("gaussian") | _FUNCTIONS,
        "centers": _CENTERS,
        "width": constraints.one_of("auto") | constraints.POSITIVE,
        "include_input": constraints.BOOLEAN,
        "random_state": constraints.RANDOM_STATE,
        "n_jobs": constraints.N_JOBS,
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
        if constraints.integer(1).accepts(self.centers):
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
            warn(
                "The rows of X and the centres all coincide, which suggests no width. Using "
                "width=1.",
                UserWarning,
            )
        return width or 1.0

    def _gaussians(self, X: Matrix) -> Floats:
        if not 1e-150 < self.width_ < 1e150:
            raise ValueError(f"A width of {self.width_:.3g} cannot be squared. Rescale X.")
        X = dense_if_cheaper(X)
        centers = sparse.csr_array(self.centers_) if sparse.issparse(X) else self.centers_
        with thread_budget(self.n_jobs):
            values = RBF(0.5 / self.width_**2).gram(X, centers)
        if np.isnan(values).any():
            raise ValueError("X has values so large that distances overflow. Scale it down.")
        return values


def choose_centers(X: Matrix, weight: Floats, count: int, rng: np.random.RandomState) -> Floats:
    """At most `count` centres that cover the rows."""
    distinct = distinct_rows(X, np.zeros(len(weight)), weight)
    X, weight = X[distinct.first], distinct.weight
    count = min(count, len(weight))
    if X.shape[1] == 1 and count > 1:
        return np.linspace(X.min(), X.max(), count)[:, None]
    if count == 1:
        return to_dense(X[:1]) if len(weight) == 1 else (X.T @ (weight / weight.sum()))[None]
    options = {"sample_weight": weight, "random_state": rng, "n_local_trials": 1}
    return to_dense(X[kmeans_plusplus(_in_own_unit(X)[0], count, **options)[1]])


def typical_spacing(centers: Floats, X: Matrix, weight: Floats) -> float:
    """The mean distance from a centre to the next, or from a lone centre to the rows."""
    centers = np.unique(centers, axis=0)
    if len(centers) == 1:
        stack = sparse.vstack if sparse.issparse(X) else np.vstack
        both = stack([centers, X[weight > 0]])
        both, unit = _in_own_unit(sparse.csr_array(both) if sparse.issparse(X) else both)
        distances = np.sqrt(_squared_distances(both[:1], both[1:])[0])
        return unit * float(np.average(distances, weights=weight[weight > 0]))
    centers, unit = _in_own_unit(centers)
    total = 0.0
    for rows in blocks(len(centers), width=len(centers)):
        squares = _squared_distances(centers[rows], centers)
        np.fill_diagonal(squares[:, rows], np.inf)
        total += np.sqrt(squares.min(axis=1)).sum()
    return unit * float(total) / len(centers)


def _in_own_unit(X: Matrix) -> tuple[Matrix, float]:
    """The rows, moved and scaled to lie within ±1, and the unit that did it."""
    moved = X if sparse.issparse(X) else X - X[0]
    unit = float(abs(moved).max()) or 1.0
    return moved / unit, unit


def _squared_distances(X: Matrix, Z: Matrix) -> Floats:
    # The scale sets the absolute accuracy, and an outlier makes all the other distances tiny.
    return scaled_squared_distances(X, Z, 2.0**40).clip(min=0) / 2.0**40


def named(basis: Any) -> list[tuple[str, Callable[..., Any]]]:
    """Each function with a name of its own. One that lacks or shares a name gets its position."""
    if isinstance(basis, Mapping):
        return [(str(name), function) for name, function in basis.items()]
    functions = [basis] if callable(basis) else basis
    names = [getattr(function, "__name__", "") for function in functions]
    uses = Counter(names)
    return [
        (name if name.isidentifier() and uses[name] == 1 else f"phi{position}", function)
        for position, (name, function) in enumerate(zip(names, functions, strict=True))
    ]


def evaluate(basis: Any, X: Matrix, counts: list[int] | None = None) -> list[Floats]:
    """The columns of each function. `counts` says how many it gave in `fit`."""
    parts = [_columns(name, function, X) for name, function in named(basis)]
    if counts is not None and (found := [part.shape[1] for part in parts]) != counts:
        raise ValueError(f"The basis functions returned {counts} columns in fit, and now {found}.")
    return parts


def output_names(
    functions: list[tuple[str, Any]], counts: list[int], inputs: list[str]
) -> list[str]:
    """Only a NumPy ufunc is known to work on each column apart, and so can be named after them."""
    names = []
    for (name, function), count in zip(functions, counts, strict=True):
        if isinstance(function, np.ufunc):
            names += [f"{name}({column})" for column in inputs]
        else:
            names += [name] if count == 1 else [f"{name}_{k}" for k in range(count)]
    return names


def _columns(name: str, function: Callable[..., Any], X: Matrix) -> Floats:
    # Each function gets its own copy, which it is free to overwrite.
    values = np.asarray(to_dense(function(np.array(to_dense(X)))))
    if values.ndim not in (1, 2) or len(values) != X.shape[0] or values.dtype.kind not in "biuf":
        raise ValueError(
            f"The basis function {name!r} must return real numbers, one or one row for each of the "
            f"{X.shape[0]} rows of X. Got {values.dtype} of shape {values.shape}."
        )
    values = values.astype(float, copy=False).reshape(len(values), -1)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(
            f"The basis function {name!r} gives NaN or infinity, first at row {finite.argmin()} of "
            "X. Keep X within the function's domain."
        )
    return values
