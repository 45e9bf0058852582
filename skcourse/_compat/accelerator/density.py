"""Kernel densities. The built-in fits its tree, and we sum the windows of the rows in it."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from skcourse._compat.accelerator.patching import attempt, require, require_gain

_LEAST_PAIRS = 3e4
# Below this share of a window's height, the built-in's rounding shows in the logarithm.
_TAIL = 1e-9


def check(model: Any) -> None:
    """Decline where our constant, which gives unit mass, is not the built-in's."""
    require(model.metric in ("euclidean", "l2"), f"metric={model.metric!r}")
    require(model.kernel != "cosine", "kernel='cosine'")
    require(not model.metric_params, "metric_params is set")


def _score_samples(built_in: Any, model: Any, X: Any) -> Any:
    require(hasattr(model, "tree_") and hasattr(X, "shape"), "it is not fitted, or X is no table")
    n_queries, (n, width) = (*X.shape, 0)[0], model.tree_.data.shape
    # Of a window that ends, the built-in's tree visits only the rows that it covers.
    fewest = 8 if model.kernel in ("gaussian", "exponential") else max(n / 40, 100)
    require_gain(n_queries >= fewest and n_queries * n >= _LEAST_PAIRS)
    check(model)
    own = {type(part).__name__ for part in model.tree_.__getstate__()}
    require("EuclideanDistance64" in own, "the tree's metric")
    weight = model.tree_.sample_weight
    require(weight is None or np.all(weight), "a row has no weight")
    from sklearn.neighbors._kd_tree import kernel_norm

    from skcourse._compat.conversions.fitted import refit_density
    from skcourse._compat.conversions.parameters import twin_of

    X = validate_data(model, X, order="C", dtype=np.float64, reset=False)
    with attempt():
        twin = twin_of(model, "neighbors.KernelDensity").set_params(bandwidth=model.bandwidth_)
        refit_density(model, twin)
        scores = twin.score_samples(X)
    log_height = kernel_norm(model.bandwidth_, width, model.kernel, return_log=True)
    if (in_tail := scores < log_height + np.log(_TAIL)).any():
        unnamed = object.__new__(type(model))  # since X has lost the names of its columns
        vars(unnamed).update({k: v for k, v in vars(model).items() if k != "feature_names_in_"})
        scores[in_tail] = built_in(unnamed, X[in_tail])
    return scores


REPLACEMENTS = {"neighbors._kde:KernelDensity.score_samples": _score_samples}


def probe(X: Any, y: Any) -> Any:
    from sklearn.neighbors import KernelDensity

    for kernel in ("gaussian", "tophat", "epanechnikov", "exponential", "linear"):
        model = KernelDensity(bandwidth="scott", kernel=kernel).fit(X, sample_weight=1 + y)
        yield model.score_samples(X)
