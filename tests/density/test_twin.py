"""`KernelDensity` beside the built-in: over random options, and after its state is edited."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import neighbors
from sklearn.exceptions import NotFittedError

from skcourse.density import KernelDensity
from tests.density.formulas import normal, pdf

KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


def awkward_rows(rng, n, d):
    X = rng.normal(size=(n, d))
    match rng.integers(5):
        case 0:
            X = X.round()
        case 1:
            X = X[rng.integers(n, size=n) // 2]
        case 2:
            X[:, 0] = 0.5
        case 3:
            X[0] += 30
    return X


def random_metric(rng, d):
    """A metric, its parameters, and the volume of its unit ball over that of the Euclidean one."""

    def ball(p):
        return (2 * math.gamma(1 + 1 / p)) ** d / math.gamma(1 + d / p)

    root, variances, p = rng.normal(size=(d, d)), rng.uniform(0.5, 2, d), rng.uniform(1, 4)
    definite, singular = root @ root.T + np.eye(d), root[:, 1:] @ root[:, 1:].T
    choices = [
        ("euclidean", None, 1),
        ("l2", {}, 1),
        ("manhattan", None, ball(1) / ball(2)),
        ("chebyshev", None, 2**d / ball(2)),
        ("minkowski", {"p": p}, ball(p) / ball(2)),
        ("seuclidean", {"V": variances}, np.sqrt(variances.prod())),
        ("mahalanobis", {"V": definite}, np.linalg.det(definite) ** 0.5),
        ("mahalanobis", {"VI": definite + root - root.T}, np.linalg.det(definite) ** -0.5),
        ("mahalanobis", {"VI": singular}, 1),
        ("canberra", None, 1),
        ("hamming", None, 1),
        ("haversine" if d == 2 else "euclidean", None, 1),
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(200))
def test_random_options_give_the_built_in_density_times_its_mass(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([1, 2, 5, 40, 300]), rng.integers(1, 6)
    metric, parameters, mass = random_metric(rng, d)
    options = {
        "kernel": KERNELS[rng.integers(6 if d % 2 else 5)],  # its cosine is wrong if d is even
        "bandwidth": rng.uniform(0.3, 4),
        "metric": metric,
        "metric_params": parameters,
        "algorithm": ["auto", "ball_tree"][rng.integers(2)],
        "leaf_size": rng.integers(1, 60),
        "breadth_first": bool(rng.integers(2)),
        "rtol": [0, 1e-9][rng.integers(2)],
    }
    unit, origin = (0.2, 0) if metric == "haversine" else (1, rng.choice([0, 1000]))
    X = (origin + unit * awkward_rows(rng, n, d)).astype(rng.choice(["float32", "float64"]))
    queries = np.vstack([X[:3], origin + unit * rng.normal(size=(10, d))])
    weights = [None, rng.integers(1, 4, n), rng.exponential(size=n)][rng.integers(3)]
    found = pdf(KernelDensity(**options).fit(X, sample_weight=weights), queries)
    # In a single leaf, the built-in's bounds cannot spoil its sums.
    built_in = neighbors.KernelDensity(**options | {"leaf_size": n, "rtol": 0})
    expected = pdf(built_in.fit(X, sample_weight=weights), queries) / mass
    assert expected.max() > 0
    assert_allclose(found, expected, rtol=1e-7, atol=1e-10 * expected.max())


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [("mahalanobis", {"VI": [[1.0, 0], [0, 0]]}), ("minkowski", {"w": np.array([1.0, 0])})],
)
def test_a_singular_metric_ignores_a_direction_and_warns_of_its_samples(metric, parameters):
    X, queries = normal(60, 2), normal(9, 2, 1)
    model = KernelDensity(metric=metric, metric_params=parameters).fit(X)
    expected = pdf(KernelDensity().fit(X[:, :1]), queries[:, :1]) / np.sqrt(2 * np.pi)
    assert_allclose(pdf(model, queries), expected)
    with pytest.warns(UserWarning, match="with these metric_params is not"):
        model.sample()


EDITS = {
    "kernel": lambda model: model.set_params(kernel="epanechnikov"),
    "bandwidth_": lambda model: setattr(model, "bandwidth_", 2.5),
    "tree_": lambda model: setattr(
        model, "tree_", neighbors.KDTree(normal(7, 2, 2), sample_weight=np.arange(1.0, 8))
    ),
    "bandwidth, which waits for fit": lambda model: model.set_params(bandwidth=9),
    "metric, which waits for fit": lambda model: model.set_params(metric="l1"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_model_answers_as_the_built_in_does(edit):
    X, queries = normal(30, 2), normal(9, 2, 1) / 2
    ours, theirs = KernelDensity().fit(X), neighbors.KernelDensity().fit(X)
    for model in (ours, theirs):
        model.score(queries)
        EDITS[edit](model)
    for model in (ours, pickle.loads(pickle.dumps(ours))):
        assert_allclose(pdf(model, queries), pdf(theirs, queries), atol=1e-12)
        if edit != "kernel":
            assert_allclose(model.sample(4, random_state=0), theirs.sample(4, random_state=0))
    if not edit.startswith("metric"):
        assert_allclose(pdf(ours.fit(X), queries), pdf(theirs.fit(X), queries), atol=1e-12)


def test_a_model_is_restored_from_its_public_attributes():
    theirs, ours = neighbors.KernelDensity(bandwidth=0.7).fit(normal(30, 2)), KernelDensity()
    ours.bandwidth_ = theirs.bandwidth_
    with pytest.raises(NotFittedError):
        ours.score([[0, 0]])
    ours.tree_ = theirs.tree_
    assert ours.score([[0, 0]]) == pytest.approx(theirs.score([[0, 0]]))


def test_edits_are_checked_and_reach_adaptive_radii_and_remembered_answers():
    X, queries = normal(30, 2), normal(9, 2, 1)
    expected = KernelDensity(bandwidth=0.4).fit(X).score(queries)
    adaptive = KernelDensity(bandwidth="adaptive").fit(X)
    adaptive.bandwidth_[:] = 0.4
    (_, shared), _ = KernelDensity()._fit_path([{"bandwidth": 1}, {}], X, None, [queries])
    shared.bandwidth_ = 0.4
    assert [adaptive.score(queries), shared.score(queries)] == pytest.approx([expected] * 2)
    shared.bandwidth_ = -1.0
    with pytest.raises(ValueError, match="bandwidth must be positive"):
        shared.score(queries)
    with pytest.raises(ValueError, match="'kernel' parameter"):
        adaptive.set_params(kernel="square").score(queries)
