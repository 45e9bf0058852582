import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from skcourse.kernel_methods import KernelKMeans
from tests.kernel_methods.memory import peak_bytes
from tests.kernel_methods.objects import objects, on_objects

X = make_blobs(150, 3, centers=4, cluster_std=2.5, random_state=0)[0]
WEIGHT = np.arange(150) % 4 / 2


def squared_distances(kernel, X, labels, queries, weight):
    members = (labels[:, None] == np.unique(labels)) * weight[:, None]
    means = members / members.sum(axis=0)
    squares = np.diag(means.T @ kernel(X) @ means)
    return kernel.diag(queries)[:, None] - 2 * kernel(queries, X) @ means + squares


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_with_the_linear_kernel_it_is_kmeans(weight):
    ours = KernelKMeans(4, kernel="linear", n_init=60, random_state=0).fit(X, sample_weight=weight)
    theirs = KMeans(4, n_init=20, tol=0, random_state=0).fit(X, sample_weight=weight)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(np.sort(ours.transform(X + 1)), np.sort(theirs.transform(X + 1)))
    assert ours.score(X + 1) == pytest.approx(theirs.score(X + 1))


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_each_row_is_with_the_nearest_mean(kernel):
    model = KernelKMeans(5, kernel=kernel, degree=2, coef0=1, random_state=0)
    labels = model.fit_predict(X, sample_weight=WEIGHT)
    own = squared_distances(model.kernel_, X, labels, X, WEIGHT)
    assert_array_equal(labels, own.argmin(axis=1))
    assert model.inertia_ == pytest.approx(WEIGHT @ own.min(axis=1))
    expected = squared_distances(model.kernel_, X, labels, X + 1, WEIGHT)
    assert_allclose(model.transform(X + 1) ** 2, expected)
    assert_array_equal(model.predict(X + 1), expected.argmin(axis=1))


@pytest.mark.parametrize("seed", range(5))
def test_it_separates_two_rings(seed):
    rings, y = make_circles(400, factor=0.3, noise=0.05, random_state=seed)
    model = KernelKMeans(2, gamma=5, random_state=seed).fit(rings[:300])
    assert adjusted_rand_score(y, model.predict(rings)) == 1
    assert adjusted_rand_score(y, KMeans(2, random_state=0).fit_predict(rings)) < 0.1


def test_more_starts_find_less_inertia():
    few, many = (KernelKMeans(12, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 20))
    assert many < few


def test_the_seeds_reach_a_small_far_cluster():
    points, y = make_blobs([300, 3, 3], centers=[[0, 0], [200, 0], [0, 200]], random_state=0)
    for seed in range(10):
        model = KernelKMeans(3, kernel="linear", n_init=1, random_state=seed)
        assert adjusted_rand_score(y, model.fit_predict(points)) == 1


def test_memory_is_linear_in_the_rows():
    model = KernelKMeans(3, n_init=1, random_state=0)
    small, large = (peak_bytes(model.fit, make_blobs(n, random_state=0)[0]) for n in (2000, 8000))
    assert large < min(5 * small, 1000 * 8000)


@on_objects
@pytest.mark.parametrize("cache_size", [1e-6, 200])
def test_objects(kind, cache_size):
    kernel, examples, y, queries = objects(kind)
    model = KernelKMeans(3, kernel=kernel, cache_size=cache_size, random_state=0).fit(examples)
    expected = squared_distances(kernel, examples, model.labels_, queries, np.ones(30))
    assert_allclose(model.transform(queries) ** 2, expected)
    by_class = squared_distances(kernel, examples, y, examples, np.ones(30))
    assert model.inertia_ <= 1.02 * by_class[np.arange(30), y].sum()


def test_a_precomputed_kernel_gives_labels_but_no_distances():
    model = KernelKMeans(2, n_init=30, random_state=0).fit(X, sample_weight=WEIGHT)
    gram = model.kernel_(X)
    stored = KernelKMeans(2, kernel="precomputed", n_init=30, random_state=0).fit(
        gram, sample_weight=WEIGHT
    )
    assert adjusted_rand_score(stored.labels_, model.labels_) == 1
    assert adjusted_rand_score(stored.predict(model.kernel_(X + 1, X)), model.predict(X + 1)) == 1
    with pytest.raises(ValueError, match="Use predict"):
        stored.transform(gram)


def test_a_fit_that_is_cut_short_still_describes_its_own_centres():
    model = KernelKMeans(8, n_init=1, max_iter=1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model.fit(X)
    assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(-model.score(X))


def test_too_few_rows_are_reported():
    with pytest.raises(ValueError, match="fewer than n_clusters"):
        KernelKMeans(3).fit(X[:2])
    repeated = X[[0, 1, 0, 1]]
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        model = KernelKMeans(3, random_state=0).fit(repeated)
    assert_array_equal(model.predict(repeated), model.labels_)
