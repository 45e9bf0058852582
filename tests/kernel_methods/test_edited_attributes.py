"""An edit of a fitted attribute never takes native code outside an array."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import skcourse as sk

X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] > 0).astype(int)
on_models = pytest.mark.parametrize(
    "model",
    [
        sk.KernelPCA(2),
        sk.KernelPCA(6),
        sk.MercerFeatures(),
        sk.KernelKMeans(2, random_state=0),
        sk.KernelTikhonovRegressor(),
        sk.KernelPerceptronClassifier(random_state=0),
    ],
    ids=repr,
)


def assert_refused(model, rows):
    with pytest.raises(ValueError):  # noqa: PT011, PT012 (loading or answering may find it)
        loaded = pickle.loads(pickle.dumps(model))
        (getattr(loaded, "predict", None) or loaded.transform)(rows)


@on_models
@pytest.mark.parametrize(
    "edit", [lambda a: a[:1], lambda a: a[:, :1], lambda a: np.tile(a, (9, 1))]
)
def test_support_vectors_of_another_shape(edit, model):
    model = clone(model).set_params(kernel="rbf").fit(X, y)
    model.support_vectors_ = edit(model.support_vectors_)
    assert_refused(model, X)


@on_models
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_more_coefficients_than_rows(kernel, model):
    rows = rbf_kernel(X) if kernel == "precomputed" else X
    model = clone(model).set_params(kernel=kernel).fit(rows, y)
    name = "eigenvectors_" if isinstance(model, sk.KernelPCA) else "dual_coef_"
    axis = int(isinstance(model, sk.KernelPerceptronClassifier))
    setattr(model, name, getattr(model, name).repeat(999, axis=axis))
    assert_refused(model, rows)


@on_models
@pytest.mark.parametrize("shift", [10**7, -(10**7), 40])
def test_positions_outside_a_precomputed_matrix(shift, model):
    model = clone(model).set_params(kernel="precomputed").fit(rbf_kernel(X), y)
    model.support_ = model.support_ + shift
    assert_refused(model, rbf_kernel(X))
