"""Kernel PCA: our fit, stored as the built-in's attributes, and our projection from those."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from skcourse._compat.accelerator.patching import attempt, require, require_built_in, require_gain

_FEWEST_ROWS, _LEAST_PAIRS = 800, 2e5
_NEAR_ZERO = 1e-9  # of the largest eigenvalue


def _check_kernel(model: Any) -> None:
    require(not callable(model.kernel), "the kernel is a function")
    require(model.kernel != "precomputed", "kernel='precomputed'")


def _twin(model: Any, X: Any) -> Any:
    _check_kernel(model)
    require(X.dtype != np.float32, "float32 rows")
    require_built_in(model._get_kernel, model._fit_transform_in_place, model._fit_inverse_transform)
    from skcourse._compat.conversions.parameters import twin_of

    with attempt():
        return twin_of(model, "decomposition.KernelPCA").set_params(random_state=0)


def _count(X: Any) -> int:
    return (*getattr(X, "shape", ()), 0)[0]


def _fit(built_in: Any, model: Any, X: Any, y: Any = None) -> Any:
    require_gain((n := _count(X)) >= _FEWEST_ROWS)
    model._validate_params()
    _check_kernel(model)
    # Which of the smallest eigenvalues count as 0 is a matter of rounding.
    require(model.n_components is not None and model.n_components < n, "all components are wanted")
    require(model.eigen_solver != "randomized", "eigen_solver='randomized'")
    require(model.max_iter is None, "max_iter is set")
    require(not (model.fit_inverse_transform and sparse.issparse(X)), "sparse rows")
    from skcourse._compat.conversions.fitted import store_components

    X = validate_data(model, X, accept_sparse="csr", copy=model.copy_X)
    twin = _twin(model, X)
    with attempt():
        values = twin.fit(X).eigenvalues_
    is_clear = len(values) == model.n_components and values[-1] > _NEAR_ZERO * values[0]
    require(is_clear, "a component has no variance")
    store_components(twin, model)
    model.X_fit_ = X
    is_few = n > 200 and model.n_components < 10
    if model.eigen_solver == "arpack" or (model.eigen_solver == "auto" and is_few):
        check_random_state(model.random_state).uniform(size=n)  # the start of the built-in's ARPACK
    return model


def _transform(built_in: Any, model: Any, X: Any) -> Any:
    require_gain(_count(X) * _count(getattr(model, "X_fit_", None)) >= _LEAST_PAIRS)
    require(hasattr(model, "X_fit_"), "it is not fitted")
    # Ours takes each axis to sum to 0, which one without variance need not.
    values = model.eigenvalues_
    require(len(values) and values[-1] > _NEAR_ZERO * values[0], "a component has no variance")
    from sklearn.utils._set_output import _wrap_data_with_container

    from skcourse._compat.conversions.fitted import components_from_sklearn

    twin = _twin(model, model.X_fit_).set_params(gamma=model.gamma_)
    rows = validate_data(model, X, accept_sparse="csr", reset=False).astype(float, copy=False)
    with attempt():
        components_from_sklearn(model, twin)
        components = twin.set_output(transform="default").transform(rows)
    return _wrap_data_with_container("transform", components, X, model)


REPLACEMENTS = {
    "decomposition._kernel_pca:KernelPCA.fit": _fit,
    "decomposition._kernel_pca:KernelPCA.transform": _transform,
}


def probe(X: Any, y: Any) -> Any:
    from sklearn.decomposition import KernelPCA

    for kernel, solver in [("rbf", "arpack"), ("linear", "auto")]:
        yield (model := KernelPCA(2, kernel=kernel, eigen_solver=solver).fit(X))
        yield model.transform(X / 2)
