"""Slices of wider models, outlier detectors, and scikit-learn's own fitted models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm
from sklearn.covariance import EllipticEnvelope
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skcourse
from skcourse.plotting import plot_components, plot_decision_regions, plot_gram

X, y = load_iris(return_X_y=True)


def marked(ax, label):
    """The points of the artist with this label, and of the unnamed ones that continue it."""
    first = [points.get_label() for points in ax.collections].index(label)
    parts = ax.collections[first : None if label == "with slack ξ" else first + 1]
    return sorted(map(tuple, np.concatenate([part.get_offsets().data for part in parts])))


def points(rows):
    return sorted(map(tuple, rows))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("features", "shown"), [(None, [2, 3]), (("d", "a"), [3, 0]), ((2, 1), [2, 1])]
)
def test_a_slice_holds_the_other_columns_at_their_medians(frame, features, shown):
    table = frame(dict(zip("abcd", X.T, strict=True)))
    model = skcourse.SVC(C=10).fit(table, y)
    ax = plot_decision_regions(model, table, y, features=features, resolution=9)
    left, right, low, high = ax.images[0].get_extent()
    rows = np.tile(np.median(X, axis=0), (81, 1))
    rows[:, shown] = [
        (a, b) for b in np.linspace(low, high, 9) for a in np.linspace(left, right, 9)
    ]
    expected = svm.SVC(C=10).fit(X, y).predict(rows)
    assert ax.images[0].get_array().ravel().tolist() == expected.tolist()
    assert [ax.get_xlabel(), ax.get_ylabel()] == ["abcd"[j] for j in shown]
    assert marked(ax, "1") == points(X[y == 1][:, shown])
    assert "medians" in ax.get_title("right")


@pytest.mark.parametrize("library", [skcourse, svm])
@pytest.mark.parametrize("labels", [y, y == 2, None])
def test_either_library_shows_the_slacks_that_skcourse_finds(library, labels):
    rows = X[:, 2:] + np.random.default_rng(0).normal(0, 0.05, (150, 2))
    name, options = ("OneClassSVM", {"nu": 0.2}) if labels is None else ("SVC", {"C": 3})
    model, ours = (
        make_pipeline(StandardScaler(), getattr(one, name)(tol=1e-5, **options)).fit(rows, labels)
        for one in (library, skcourse)
    )
    ax = plot_decision_regions(model, rows, labels, resolution=5)
    violates = np.atleast_2d(ours[-1].slack_).max(axis=0) > 1e-4
    assert marked(ax, "with slack ξ") == points(rows[violates])
    assert marked(ax, "support vector") == points(
        rows[[i for i in ours[-1].support_ if not violates[i]]]
    )
    assert len(ax.lines) == (len(getattr(model, "classes_", ())) == 2)  # the margin's


@pytest.mark.parametrize(
    "model", [skcourse.OneClassSVM(), EllipticEnvelope(contamination=0.5, random_state=0)]
)
def test_an_outlier_detector_needs_no_labels(model):
    rows = X[:, :2]
    ax = plot_decision_regions(model.fit(rows), rows, resolution=3)
    assert marked(ax, "outlier") == points(rows[model.predict(rows) == -1])
    assert ax.images[0].get_array().tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    ax = plot_decision_regions(model, rows, np.where(y == 0, -1, 1), resolution=3)
    assert marked(ax, "outlier") == points(rows[y == 0])


def test_a_linear_svc_shows_its_margin():
    ax = plot_decision_regions(svm.LinearSVC().fit(X, y == 0), X, y == 0, resolution=5)
    assert [line.get_label() for line in ax.lines] == ["margin"]


@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        (svm.SVC(), lambda Z: pairwise.rbf_kernel(Z, gamma=1 / 4)),
        (svm.SVR(kernel="poly", degree=2, gamma=3), lambda Z: (3 * Z @ Z.T) ** 2),
        (svm.SVC(kernel=lambda A, B: A @ B.T + 1), lambda Z: Z @ Z.T + 1),
        (kernel_ridge.KernelRidge(kernel=lambda a, b: a @ b + 1), lambda Z: Z @ Z.T + 1),
        (kernel_ridge.KernelRidge(kernel="laplacian"), pairwise.laplacian_kernel),
        (kernel_approximation.Nystroem("poly", n_components=5), pairwise.polynomial_kernel),
        (decomposition.KernelPCA(kernel="rbf", gamma=2), lambda Z: pairwise.rbf_kernel(Z, gamma=2)),
    ],
)
def test_a_built_in_lends_its_kernel(model, kernel):
    model = make_pipeline(StandardScaler(), model).fit(X, y)
    np.testing.assert_allclose(
        plot_gram(model, X[:20]).images[0].get_array(), kernel(scale(X)[:20])
    )


def test_components_of_the_built_in():
    model = decomposition.KernelPCA(2).fit(X)
    places = plot_components(model, X).collections[0].get_offsets()
    np.testing.assert_allclose(places, model.transform(X))


def test_what_has_no_regions_is_explained():
    model = skcourse.SVC().fit(X, y)
    for features in [(0, 0), (0, 4), ("x0", "petal"), "x0", (0, 1, 2)]:
        with pytest.raises(ValueError, match="two columns of X"):
            plot_decision_regions(model, X, y, features=features)
    with pytest.raises(ValueError, match="needs y"):
        plot_decision_regions(model, X)
    with pytest.raises(ValueError, match="1 for an inlier"):
        plot_decision_regions(skcourse.OneClassSVM().fit(X), X, y)
    with pytest.raises(TypeError, match="Got SVR"):
        plot_decision_regions(skcourse.SVR().fit(X, y), X, y)
    with pytest.raises(ValueError, match="precomputed"):
        plot_decision_regions(svm.SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, y)
