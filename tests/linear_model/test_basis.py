import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skcourse.linear_model import BasisExpansion, TikhonovRegressor

X = np.random.default_rng(0).normal(size=(40, 2))


@pytest.mark.parametrize("width", [0.7, "auto"])
def test_gaussians_follow_the_formula(width):
    centers = [[0, 0], [1, 0], [1, 4]]
    sigma = (1 + 1 + 4) / 3 if width == "auto" else width
    result = BasisExpansion(centers=centers, width=width, include_input=True).fit_transform(X)
    assert_allclose(result, np.hstack([X, np.exp(-(cdist(X, centers) ** 2) / 2 / sigma**2)]))


def test_one_column_gets_evenly_spaced_centres_that_fit_a_curve():
    x = np.linspace(0, 9, 100)[:, None]
    model = make_pipeline(BasisExpansion(), TikhonovRegressor(0)).fit(x, np.sin(x[:, 0]))
    assert_allclose(model[0].centers_[:, 0], np.arange(10))
    assert model[0].width_ == pytest.approx(1)
    assert model.score(x, np.sin(x[:, 0])) > 0.999


def test_centres_are_distinct_rows_and_find_every_cluster():
    clusters = np.repeat([[0, 0], [1e3, 0], [0, 1e3]], [36, 2, 2], axis=0)
    for seed in range(5):
        centers = BasisExpansion(centers=3, random_state=seed).fit(X + clusters).centers_
        assert cdist(centers, X + clusters).min(axis=1).max() == 0
        assert cdist(clusters, centers).min(axis=1).max() < 10
    assert BasisExpansion(centers=9).fit(np.tile(X[:4], (5, 1))).n_features_out_ == 4


def test_a_lone_centre_is_the_mean_and_spans_the_rows():
    basis = BasisExpansion(centers=1).fit(X)
    assert_allclose(basis.centers_, [X.mean(axis=0)])
    assert basis.width_ == pytest.approx(cdist(X, basis.centers_).mean())
    with pytest.warns(UserWarning, match="width=1"):
        assert_array_equal(basis.fit_transform(np.full((3, 2), 0.1)), np.ones((3, 1)))


@pytest.mark.parametrize("centers", [1, 5])
def test_a_large_sparse_matrix_equals_its_dense_copy(centers):
    dense = np.random.default_rng(0).normal(size=(600, 500))
    dense[dense < 2] = 0
    basis = BasisExpansion(centers=centers, random_state=0)
    assert_allclose(basis.fit_transform(sparse.csr_array(dense)), basis.fit_transform(dense))


def radius(X):
    return np.hypot(*X.T)


@pytest.mark.parametrize(
    ("basis", "names"),
    [
        (np.sin, ["sin(a)", "sin(b)"]),
        (
            [radius, lambda X: X[:, ::-1], np.cos],
            ["radius", "phi1_0", "phi1_1", "cos(a)", "cos(b)"],
        ),
        ({"r": radius, "e": np.exp}, ["r", "e(a)", "e(b)"]),
        ([radius, radius], ["phi0", "phi1"]),
        ("gaussian", ["gaussian0", "gaussian1"]),
    ],
)
def test_feature_names(basis, names):
    expansion = BasisExpansion(basis, centers=2, include_input=True).set_output(transform="pandas")
    result = expansion.fit_transform(pd.DataFrame(X, columns=["a", "b"]))
    assert list(result.columns) == ["a", "b", *names]


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
    ],
)
def test_passes_the_checks_on_names_that_the_generated_suite_omits(check):
    check("BasisExpansion", BasisExpansion(random_state=0))


def test_functions_give_their_values_and_cannot_change_the_input():
    given = X.copy()
    functions = [lambda X: np.square(X, out=X), radius, lambda X: X[:, 0] > 0]
    result = BasisExpansion(functions).fit_transform(given)
    assert_array_equal(result, np.column_stack([X**2, radius(X), X[:, 0] > 0]))
    assert_array_equal(given, X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"basis": np.sum}, "'sum' must return"),
        ({"basis": {"root": lambda X: np.where(X > 0, X, np.nan)}}, "'root' gives NaN"),
        ({"basis": lambda X: X @ X.T}, r"\[40\] columns in fit, and now \[5\]"),
        ({"basis": []}, "'basis' parameter"),
        ({"centers": [[1, 2, 3]]}, "centers has 3 columns"),
        ({"centers": [1, 2]}, "centers must be a table"),
    ],
)
def test_mistakes_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        BasisExpansion(**parameters).fit(X).transform(X[:5])
