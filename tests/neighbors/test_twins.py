"""What scripts do with scikit-learn's k-NN, they can do with ours."""

import subprocess
import sys
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as theirs
from sklearn.exceptions import NotFittedError

from skcourse import neighbors as ours
from skcourse.kernels import RBF

rng = np.random.default_rng(0)
X, QUERIES, y = rng.normal(size=(60, 3)), rng.normal(size=(20, 3)), rng.integers(0, 3, 60)
NAMES = ["KNeighborsClassifier", "KNeighborsRegressor"]


def answer(model, queries):
    return getattr(model, "predict_proba", model.predict)(queries)


def random_metric(rng, width):
    """Options for the built-in, and whether they allow its trees and sparse rows."""
    scales = rng.uniform(0.5, 2, width)
    choices = [
        *[({"p": p}, True, True) for p in (1, 2, 2)],
        *[({"p": p}, True, False) for p in (1.5, 3, np.inf)],
        ({"metric": "cosine"}, False, True),
        *[({"metric": name}, False, False) for name in ("sqeuclidean", "nan_euclidean")],
        *[({"metric": name}, False, False) for name in ("canberra", "braycurtis", "hamming")],
        ({"metric": "nan_euclidean", "metric_params": {"squared": True}}, False, False),
        *[({"metric": name}, False, False) for name in ("jaccard", "dice", "russellrao")],
        ({"p": 3, "metric_params": {"w": scales}}, False, False),
        ({"metric": "seuclidean", "metric_params": {"V": scales}}, False, False),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.diag(scales) + 0.3}}, False, False),
        ({"metric": lambda a, b: np.abs(a - b).sum() ** 0.5}, False, False),
    ]
    if width > 5:  # so that no row is constant, where the built-in gives NaN
        choices.append(({"metric": "correlation", "metric_params": {"w": scales}}, False, False))
    return choices[rng.integers(len(choices))]


def random_rows(rng, n_rows, width):
    table = rng.normal(size=(n_rows, width)) * 10.0 ** rng.integers(-3, 4)
    if rng.random() < 0.3:
        table = rng.integers(1, 5, table.shape)
    if rng.random() < 0.3:
        table = table[rng.integers(0, n_rows, n_rows)]
    if rng.random() < 0.4:
        table[:, 1:] *= rng.random((n_rows, width - 1)) < 0.6
    return np.asfortranarray(table) if rng.random() < 0.3 else table


def random_targets(rng, name, n_rows):
    shape = (n_rows, 2) if rng.random() < 0.3 else (n_rows,)
    if name == "KNeighborsRegressor":
        return rng.normal(size=shape)
    labels = [[7], [True, False], [-1, 1], ["b", "a", "c"], [2.0, 0.0, 5.0, 9.0]][rng.integers(5)]
    return rng.choice(labels, shape)


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.filterwarnings("error:metric, p or metric_params")
@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_random_options_on_awkward_tables(seed):
    rng, name = np.random.default_rng(seed), NAMES[seed % 2]
    n_rows, width = rng.choice([2, 3, 9, 40, 130]), rng.choice([1, 2, 5, 17])
    options, allows_trees, allows_sparse = random_metric(rng, width)
    k = int(rng.integers(1, min(n_rows, 12)))
    options |= {
        "n_neighbors": k,
        "weights": ["uniform", None, "distance", lambda d: 1 / (1 + d)][rng.integers(4)],
        "algorithm": str(
            rng.choice(["brute", "auto", "kd_tree", "ball_tree"][: 1 + 3 * allows_trees])
        ),
        "leaf_size": int(rng.integers(1, 40)),
    }
    table, targets = random_rows(rng, n_rows + 8, width), random_targets(rng, name, n_rows)
    if allows_sparse and options["algorithm"] in ("brute", "auto") and rng.random() < 0.5:
        table = sparse.csr_matrix(table)
    queries = None if rng.random() < 0.2 else table[n_rows:]
    # Each gets a copy, as the built-in writes into its metric_params.
    model, twin = (
        getattr(m, name)(**deepcopy(options)).fit(table[:n_rows], targets) for m in (ours, theirs)
    )

    distances, rows = twin.kneighbors(queries, n_rows - (queries is None))
    noise = 1e-6 * distances.max() + 1e-12  # the built-in's products lose half the digits near 0
    assert_allclose(model.kneighbors(queries)[0], distances[:, :k], 1e-9, noise)
    # The built-in breaks ties by chance, and gives 1 / noise as a weight.
    gaps = np.diff(distances, axis=1, append=np.inf)
    clear = (gaps[:, k - 1] > noise) & (
        (distances[:, 0] > noise) | (options["weights"] != "distance")
    )
    assert_array_equal(np.sort(model.kneighbors(queries)[1])[clear], np.sort(rows[:, :k])[clear])
    found, expected = answer(model, queries), answer(twin, queries)
    assert type(found) is type(expected)
    for own, other in (
        zip(found, expected, strict=True) if type(found) is list else [(found, expected)]
    ):
        assert own.shape == other.shape
        assert_allclose(own[clear], other[clear], 1e-5, 1e-7)
    if name == "KNeighborsClassifier" and targets.ndim == 1:
        assert_array_equal(model.classes_, twin.classes_, strict=True)
        if options["weights"] in ("uniform", None):
            assert_array_equal(model.predict(queries)[clear], twin.predict(queries)[clear])


SEARCHES = {
    "NearestNeighbors": lambda X, p: theirs.NearestNeighbors(p=p).fit(X),
    "KDTree": lambda X, p: theirs.KDTree(X, p=p),
    "BallTree": lambda X, p: theirs.BallTree(X, p=p),
    "fitted on a tree": lambda X, p: theirs.NearestNeighbors().fit(theirs.KDTree(X, p=p)),
    "ours": lambda X, p: ours.KNeighborsRegressor(p=p).fit(X, y),
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", SEARCHES)
def test_a_fitted_search_stands_for_its_rows(name, kind):
    expected = answer(getattr(theirs, name)(p=1).fit(X, y), QUERIES)
    model = getattr(ours, name)(p=1)
    with warnings.catch_warnings(action="error"):
        assert_allclose(answer(model.fit(SEARCHES[kind](X, 1), y), QUERIES), expected)
    assert (model.n_samples_fit_, model.n_features_in_) == X.shape
    with pytest.warns(UserWarning, match="measures distances differently"):
        assert_allclose(answer(model.fit(SEARCHES[kind](X, 2), y), QUERIES), expected)


def test_a_fitted_search_brings_its_names_and_its_sparse_rows():
    frame, model = pd.DataFrame(X, columns=["kneighbors", "b", "c"]), ours.KNeighborsRegressor()
    expected = model.fit(frame, y).predict(frame)
    for table in (frame, sparse.csr_array(X)):
        with warnings.catch_warnings(action="error"):
            model.fit(theirs.NearestNeighbors().fit(table), y)
            assert_allclose(model.predict(table), expected)
    assert_allclose(model.fit(theirs.RadiusNeighborsRegressor().fit(X, y), y).predict(X), expected)
    with pytest.raises(NotFittedError):
        model.fit(theirs.NearestNeighbors(), y)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_that_prediction_reads_may_be_set_after_fit(name):
    model, twin = (getattr(m, name)(n_neighbors=None).fit(X, y) for m in (ours, theirs))
    assert_array_equal(model.kneighbors(QUERIES, 3)[1], twin.kneighbors(QUERIES, 3)[1])
    with pytest.raises(ValueError, match=r"n_neighbors.*Got None"):
        model.predict(QUERIES)
    for change in ({"n_neighbors": 9}, {"weights": "distance"}, {"n_jobs": 2, "leaf_size": 3}):
        found, expected = (answer(each.set_params(**change), QUERIES) for each in (model, twin))
        assert_allclose(found, expected)


@pytest.mark.parametrize(
    "change", [{"p": 1}, {"metric": "cosine"}, {"metric_params": {"w": [1] * 3}}]
)
def test_a_metric_set_after_fit_is_not_ignored_in_silence(change):
    model, twin = (m.KNeighborsRegressor().fit(X, y).set_params(**change) for m in (ours, theirs))
    with pytest.warns(UserWarning, match="Call fit again"):
        assert_allclose(model.predict(QUERIES), twin.predict(QUERIES))
    with warnings.catch_warnings(action="error"):
        model.fit(X, y).predict(QUERIES)


def test_edited_attributes_count():
    models = [m.KNeighborsClassifier(p=3, algorithm="brute").fit(X, y) for m in (ours, theirs)]
    for model in models:
        model.weights, model.classes_ = "distance", np.array(["x", "y", "z"])
        model.predict(QUERIES)
        model.effective_metric_params_["p"] = 1.5
    assert_allclose(models[0].kneighbors(QUERIES)[0], np.sort(cdist(QUERIES, X, "m", p=1.5))[:, :5])
    for model in models:
        model.effective_metric_, model.effective_metric_params_ = "chebyshev", {}
    assert_allclose(*(model.predict_proba(QUERIES) for model in models))
    assert_array_equal(*(model.predict(QUERIES) for model in models))


def skipping_the_nearest(base):
    class Skipping(base):
        def kneighbors(self, X=None, n_neighbors=None, return_distance=True):
            distances, rows = super().kneighbors(X, (n_neighbors or self.n_neighbors) + 1)
            return (distances[:, :0:-1], rows[:, :0:-1]) if return_distance else rows[:, 1:]

    return Skipping


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
def test_an_override_of_kneighbors_decides(name, weights, queries):
    model, twin = (
        skipping_the_nearest(getattr(m, name))(weights=weights).fit(X, y) for m in (ours, theirs)
    )
    assert_allclose(answer(model, queries), answer(twin, queries))
    assert_allclose(model.predict(queries), twin.predict(queries))
    plain = getattr(ours, name)(weights=weights).fit(X, y)
    assert not np.allclose(answer(model, queries), answer(plain, queries))
    for mode in ("connectivity", "distance"):
        assert_allclose(*(m.kneighbors_graph(queries, mode=mode).toarray() for m in (model, twin)))


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "tricube"},
        {"distance_ties": "share"},
        {"metric": RBF(0.2), "weights": "distance"},
    ],
)
@pytest.mark.parametrize("weight", [None, np.tile([0, 0.1, 0.1, 4], 15)])
def test_an_override_works_with_the_extras(options, weight):
    class Mirrored(ours.KNeighborsRegressor):
        def kneighbors(self, X=None, n_neighbors=None, return_distance=True):
            return super().kneighbors(-X, n_neighbors, return_distance)

    expected = ours.KNeighborsRegressor(**options).fit(X, y, weight).predict(-QUERIES)
    assert_allclose(Mirrored(**options).fit(X, y, weight).predict(QUERIES), expected)


def test_a_search_does_not_share_a_fit_that_a_subclass_has_changed():
    class Shifted(ours.KNeighborsRegressor):
        def fit(self, X, y):
            return super().fit(X, y + self.n_neighbors)

    assert not list(Shifted()._fit_path([{"n_neighbors": 1}, {"n_neighbors": 2}], X, y, [QUERIES]))


@pytest.mark.slow
def test_a_small_model_loads_no_other_family_and_starts_no_thread():
    script = """
import sys, threading, numpy, threadpoolctl
from skcourse.neighbors import KNeighborsClassifier
threading.Thread.start = threadpoolctl.ThreadpoolController.__init__ = None
X = numpy.random.default_rng(0).normal(size=(700, 10))
KNeighborsClassifier().fit(X, X[:, 0] > 0).predict(X)
assert not {"skcourse.kernels", "skcourse.density"} & set(sys.modules)
from skcourse.neighbors import KernelDensity
"""
    subprocess.run([sys.executable, "-c", script], check=True)
