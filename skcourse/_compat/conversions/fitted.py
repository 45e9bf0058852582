"""Carrying what an estimator has learned over to its counterpart in the other library."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.preprocessing import KernelCenterer, LabelBinarizer
from sklearn.utils import _safe_indexing

from skcourse._compat.conversions.parameters import Conversion
from skcourse._compat.private import rows_of


def fitted_kernel(model: Any, conversion: Conversion) -> dict[str, Any]:
    """The number that a rule such as "scott" gave, where the other class lacks that rule."""
    name = conversion.pair.ours
    if name == "KernelDensity" and np.size(getattr(model, "bandwidth_", ())) == 1:
        return {"bandwidth": np.asarray(model.bandwidth_).item()}
    if name == "KernelTikhonovRegressor" and model.gamma == "scale":
        if model.kernel in ("linear", "precomputed"):
            return {"gamma": "auto"}
        return {"gamma": getattr(getattr(model, "kernel_", None), "gamma", "scale")}
    return {}


def transfer(model: Any, other: Any, conversion: Conversion, convert: Callable[[Any], Any]) -> None:
    """Give `other` the fitted state of `model`, if it has any. They then share their arrays."""
    learned = [name for name in vars(model) if name.endswith("_") and name[0] != "_"]
    if not learned:
        return
    if hasattr(model, "estimator"):
        vars(other).update({name: convert(getattr(model, name)) for name in learned})
        return
    family = next(key for key in _TRANSFERS if conversion.pair.ours in key.split())
    _copy(model, other, "n_features_in_")
    _TRANSFERS[family][conversion.to_ours](model, other)
    _copy(model, other, "feature_names_in_")


def _copy(model: Any, other: Any, names: str) -> None:
    vars(other).update({name: vars(model)[name] for name in names.split() if name in vars(model)})


def _restore_expansion(ours: Any, theirs: Any, gamma: Any, **state: Any) -> None:
    """Complete a kernel model as loading does, which prepares its rows."""
    from skcourse.kernels._expansion import resolve_kernel

    settings = {"degree": theirs.degree, "gamma": gamma, "coef0": theirs.coef0}
    kernel = resolve_kernel(
        ours.kernel, np.empty((0, getattr(theirs, "n_features_in_", 1))), np.empty(0), **settings
    )
    ours.__setstate__({**vars(ours), "kernel_": kernel, "_weights": None, "_cache": None, **state})


def _with_small_indices(matrix: Any) -> Any:
    """A CSR matrix that LIBSVM can read."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    container = sparse.csr_array if wants_array else sparse.csr_matrix
    indices, starts = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return container((matrix.data, indices, starts), matrix.shape)


def store_libsvm_result(ours: Any, theirs: Any) -> None:
    """Set what the built-in's `_dense_fit` or `_sparse_fit` would, with LIBSVM's signs."""
    sign = -1 if len(getattr(ours, "classes_", ())) == 2 else 1
    coef, rows = sign * ours.dual_coef_, ours.support_vectors_
    if sparse.issparse(coef):
        # LIBSVM reads the stored entries as a dense table, so the zeros must be among them.
        table = coef.toarray()
        coef = sparse.csr_array(np.ones(table.shape))
        coef.data = table.ravel()
        coef, rows = _with_small_indices(coef), _with_small_indices(rows.sorted_indices())
    else:  # adding 0 turns −0 into 0, which prints differently
        coef, rows = np.ascontiguousarray(coef) + 0.0, np.ascontiguousarray(rows, dtype=float)
    counts = ours.n_support_ if is_classifier(ours) else np.repeat(ours.n_support_, 2)
    theirs.support_, theirs.support_vectors_ = ours.support_.astype(np.int32), rows
    theirs._n_support = counts.astype(np.int32)
    theirs.dual_coef_, theirs.intercept_ = coef, sign * ours.intercept_
    theirs._probA, theirs._probB = (getattr(ours, n, np.empty(0)) for n in ("probA_", "probB_"))
    theirs.fit_status_ = ours.fit_status_
    theirs._num_iter = np.atleast_1d(ours.n_iter_).astype(np.int32)


def _svm_to_sklearn(ours: Any, theirs: Any) -> None:
    if callable(ours.kernel):
        raise ValueError(
            "With a function as kernel, scikit-learn predicts from all the training rows, and this "
            "model has kept only the support vectors. Convert it before fit."
        )
    store_libsvm_result(ours, theirs)
    _copy(ours, theirs, "classes_ class_weight_ shape_fit_ n_iter_ offset_")
    theirs._dual_coef_, theirs._intercept_ = theirs.dual_coef_, theirs.intercept_.copy()
    if len(getattr(ours, "classes_", ())) == 2:
        theirs.dual_coef_, theirs.intercept_ = -theirs.dual_coef_, -theirs.intercept_
    theirs._sparse = sparse.issparse(theirs.dual_coef_)
    theirs._gamma = getattr(ours.kernel_, "gamma", 0.0)
    theirs._effective_probability = bool(len(theirs._probA))


def svm_from_sklearn(theirs: Any, ours: Any) -> None:
    """It reads the attributes that LIBSVM predicts from, which are not all the public ones."""
    _copy(theirs, ours, "n_features_in_ classes_ class_weight_ shape_fit_ n_iter_ offset_")
    _copy(theirs, ours, "support_ support_vectors_ fit_status_")
    sign = -1 if len(getattr(theirs, "classes_", ())) == 2 else 1
    ours.dual_coef_, ours.intercept_ = sign * theirs._dual_coef_, sign * theirs._intercept_
    ours.n_support_ = theirs.n_support_
    if is_classifier(theirs):
        ours.probA_, ours.probB_ = theirs._probA, theirs._probB
    if callable(theirs.kernel):
        ours.support_vectors_ = _safe_indexing(theirs._BaseLibSVM__Xfit, theirs.support_)
    _restore_expansion(ours, theirs, theirs._gamma)


def _neighbors_to_sklearn(ours: Any, theirs: Any) -> None:
    if ours._copies is not None:
        name = type(theirs).__name__
        raise ValueError(f"scikit-learn's {name} has no counterpart of a fit with sample_weight.")
    y = _labels(ours, ours._codes.T) if is_classifier(ours) else getattr(ours, "_targets", None)
    theirs.fit(rows_of(ours), y)


def _neighbors_from_sklearn(theirs: Any, ours: Any) -> None:
    y = getattr(theirs, "_y", None)
    ours.fit(rows_of(theirs), _labels(theirs, y) if is_classifier(theirs) else y)


def _labels(model: Any, codes: Any) -> Any:
    if not model.outputs_2d_:
        return model.classes_[codes.ravel()]
    return np.column_stack([own[at] for own, at in zip(model.classes_, codes.T, strict=True)])


def refit_density(model: Any, other: Any) -> None:
    weight = model.tree_.sample_weight
    other.fit(
        np.asarray(model.tree_.data), sample_weight=None if weight is None else np.asarray(weight)
    )


_NETWORK = "coefs_ intercepts_ classes_ n_layers_ n_outputs_ out_activation_ n_iter_ t_ loss_"
_NETWORK += " loss_curve_ best_loss_ validation_scores_ best_validation_score_"


def _network_to_sklearn(ours: Any, theirs: Any) -> None:
    _copy(ours, theirs, _NETWORK)
    theirs._no_improvement_count = 0
    theirs._best_coefs = [part.copy() for part in ours.coefs_]
    theirs._best_intercepts = [part.copy() for part in ours.intercepts_]
    if is_classifier(ours):
        is_multilabel = ours.n_outputs_ > 1 and ours.out_activation_ != "softmax"
        labels = np.eye(ours.n_outputs_, dtype=int) if is_multilabel else ours.classes_
        theirs._label_binarizer = LabelBinarizer().fit(labels)


def _network_from_sklearn(theirs: Any, ours: Any) -> None:
    _copy(theirs, ours, _NETWORK)


def store_components(ours: Any, theirs: Any) -> None:
    _copy(ours, theirs, "gamma_ eigenvalues_ eigenvectors_ X_fit_ dual_coef_ X_transformed_fit_")
    means = ours._means
    if ours._centre is not None:  # then those are the means for rows that were shifted
        rows = ours.kernel_.prepare(ours.support_vectors_)
        means = ours.kernel_.weighted_sum(rows, rows, np.full(len(means), 1 / len(means)))
    centerer = theirs._centerer = KernelCenterer().set_output(transform="default")
    centerer.n_features_in_ = len(means)
    centerer.K_fit_rows_, centerer.K_fit_all_ = means, means.mean()


def components_from_sklearn(theirs: Any, ours: Any) -> None:
    _copy(theirs, ours, "gamma_ eigenvalues_ eigenvectors_ X_fit_ dual_coef_ X_transformed_fit_")
    rows = theirs.X_fit_.astype(float, copy=False)
    ours.n_features_in_ = rows.shape[1]
    ours._choose_kernel(rows)
    ours._store_support(rows, np.arange(rows.shape[0]), None)
    ours._means, ours._centre = theirs._centerer.K_fit_rows_.astype(float), None
    ours._cache = ours._build_cache()


def _ridge_to_sklearn(ours: Any, theirs: Any) -> None:
    _copy(ours, theirs, "coef_ intercept_")
    theirs.n_iter_, theirs.solver_ = None, "cholesky"
    if is_classifier(ours):
        theirs._label_binarizer = LabelBinarizer(pos_label=1, neg_label=-1).fit(ours.classes_)
        if not hasattr(type(theirs), "classes_"):  # where it is no property
            theirs.classes_ = ours.classes_


def _ridge_from_sklearn(theirs: Any, ours: Any) -> None:
    _copy(theirs, ours, "coef_ intercept_")
    if is_classifier(theirs):
        if theirs._label_binarizer.y_type_.startswith("multilabel"):
            raise ValueError("skcourse's TikhonovClassifier has no counterpart of a multilabel y.")
        ours.classes_, ours.coef_ = theirs.classes_, np.atleast_2d(theirs.coef_)


def _kernel_ridge_to_sklearn(ours: Any, theirs: Any) -> None:
    theirs.X_fit_, theirs.dual_coef_ = ours.support_vectors_, ours.dual_coef_
    if ours.kernel == "precomputed":  # where theirs has a coefficient for every column
        n = ours.n_features_in_
        theirs.X_fit_ = sparse.csr_matrix((n, n))  # and reads only the shape of this
        theirs.dual_coef_ = np.zeros((n, *ours.dual_coef_.shape[1:]))
        theirs.dual_coef_[ours.support_] = ours.dual_coef_


def _kernel_ridge_from_sklearn(theirs: Any, ours: Any) -> None:
    coef, rows = theirs.dual_coef_, theirs.X_fit_.astype(float, copy=False)
    ours.dual_coef_, ours.intercept_ = coef, np.zeros(coef.shape[1]) if coef.ndim == 2 else 0.0
    rows = rows.tocsr() if sparse.issparse(rows) else rows
    support = {"support_": np.arange(len(coef)), "support_vectors_": rows}
    _restore_expansion(ours, theirs, ours.gamma, **support)


_TRANSFERS = {
    "SVC SVR OneClassSVM": (_svm_to_sklearn, svm_from_sklearn),
    "KNeighborsClassifier KNeighborsRegressor NearestNeighbors": (
        _neighbors_to_sklearn,
        _neighbors_from_sklearn,
    ),
    "KernelDensity": (refit_density, refit_density),
    "MLPClassifier MLPRegressor": (_network_to_sklearn, _network_from_sklearn),
    "KernelPCA": (store_components, components_from_sklearn),
    "TikhonovRegressor TikhonovClassifier": (_ridge_to_sklearn, _ridge_from_sklearn),
    "KernelTikhonovRegressor": (_kernel_ridge_to_sklearn, _kernel_ridge_from_sklearn),
}
