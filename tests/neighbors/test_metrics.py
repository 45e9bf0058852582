"""Each metric against its formula or SciPy, on numbers, symbols, strings and through kernels."""

import pickle
from collections import Counter
from itertools import pairwise as in_pairs

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.metrics import DistanceMetric, pairwise
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline

from skcourse import kernels
from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor

rng = np.random.default_rng(0)
X, QUERIES, y = rng.normal(size=(300, 4)), rng.normal(size=(25, 4)), rng.normal(size=300)
W, COVARIANCE = np.array([2.0, 0.0, 1.0, 0.3]), np.cov(X.T @ rng.normal(size=(300, 300))) / 300


class SharedLetters(kernels.Kernel):
    requires_vector_input = False

    def block(self, A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]


def assert_searches(expected, X=X, queries=QUERIES, **parameters):
    """Both methods find the smallest of the `expected` distances, and the very same rows."""
    found = []
    for algorithm in ("ball_tree", "brute"):
        model = KNeighborsRegressor(4, algorithm=algorithm, **parameters)
        distances, rows = model.fit(X, np.zeros(expected.shape[1])).kneighbors(queries)
        np.testing.assert_allclose(distances, np.sort(expected)[:, :4], 1e-10, 1e-14)
        np.testing.assert_allclose(distances, np.take_along_axis(expected, rows, 1), 1e-10, 1e-14)
        found.append(rows)
    np.testing.assert_array_equal(*found)
    return rows


@pytest.mark.parametrize(
    ("metric", "parameters", "scipy_name"),
    [
        *[(name, {}, name) for name in ("euclidean", "cityblock", "chebyshev", "sqeuclidean")],
        *[(name, {}, name) for name in ("cosine", "correlation", "canberra")],
        *[("minkowski", {"p": p}, "minkowski") for p in (0.5, 1.5, 3)],
        *[("minkowski", {"p": p, "w": W}, "minkowski") for p in (1, 2, 3, np.inf)],
        ("p", {"p": 3}, "minkowski"),
        ("l1", {}, "cityblock"),
        ("l2", {}, "euclidean"),
        ("manhattan", {}, "cityblock"),
        ("infinity", {}, "chebyshev"),
        ("canberra", {"w": W}, "canberra"),
        ("seuclidean", {"V": W + 1}, "seuclidean"),
        ("mahalanobis", {"VI": COVARIANCE}, "mahalanobis"),
        ("mahalanobis", {"VI": np.diag(W)}, "mahalanobis"),
    ],
)
def test_metrics_on_numbers(metric, parameters, scipy_name):
    expected = cdist(QUERIES, X, scipy_name, **parameters)
    assert_searches(expected, metric=metric, metric_params=parameters)


@pytest.mark.parametrize(
    "metric",
    ["dice", "hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule", "cosine"],
)
def test_metrics_on_bits_break_their_many_ties_by_row_order(metric):
    bits = np.random.default_rng(0).random((330, 8)) < 0.6
    bits[:, 0], bits[:, 1] = True, False
    rows, queries = bits[:300], bits[300:]
    expected = cdist(queries, rows, metric)
    found = assert_searches(expected, rows, queries, metric=metric)
    np.testing.assert_array_equal(found, np.argsort(expected.round(12), kind="stable")[:, :4])


def test_every_metric_that_scikit_learn_lists_is_accepted():
    listed = set().union(*neighbors.VALID_METRICS.values()) - {"kulsinski", "matching"}
    for metric in listed:
        KNeighborsClassifier(metric=metric)._check_parameters()


@pytest.mark.parametrize(
    "metric", ["dice", "jaccard", "sokalsneath", "braycurtis", "sokalmichener"]
)
def test_two_rows_of_zeros_are_at_distance_zero(metric):
    model = KNeighborsRegressor(1, metric=metric).fit([[1, 0], [0, 0]], [5, 7])
    assert model.predict([[0, 0]]) == 7


@pytest.mark.parametrize(("metric", "row"), [("cosine", 0.0), ("correlation", 0.1)])
def test_a_row_without_direction_is_at_distance_one(metric, row):
    model = KNeighborsRegressor(2, metric=metric).fit([[row] * 3, [1, 2, 4]], [0, 1])
    assert model.kneighbors([[row] * 3])[0].tolist() == [[1, 1]]


def test_mahalanobis_takes_a_covariance_in_any_units():
    units = np.array([1e-8, 1, 1e8, 5])
    expected = cdist(QUERIES, X, "mahalanobis", VI=np.linalg.inv(COVARIANCE))
    parameters = {"V": COVARIANCE * np.outer(units, units)}
    assert_searches(
        expected, X * units, QUERIES * units, metric="mahalanobis", metric_params=parameters
    )


def test_bray_curtis_divides_by_the_sum_of_the_magnitudes():
    sizes = (np.abs(QUERIES) @ W)[:, None] + np.abs(X) @ W
    options = {"metric": "braycurtis", "metric_params": {"w": W}}
    assert_searches(cdist(QUERIES, X, "cityblock", w=W) / sizes, **options)
    rows, queries = np.abs(X), np.abs(QUERIES)
    assert_searches(cdist(queries, rows, "braycurtis"), rows, queries, metric="braycurtis")


def test_haversine():
    rows, queries = X[:, :2] * [0.4, 2], QUERIES[:, :2] * [0.4, 2]
    assert_searches(pairwise.haversine_distances(queries, rows), rows, queries, metric="haversine")


def test_nan_euclidean():
    rows, queries = np.where(X > 1, np.nan, X), np.where(QUERIES > 1, np.nan, QUERIES)
    squares = np.ma.masked_invalid((queries[:, None] - rows) ** 2)
    expected = np.sqrt(4 * squares.mean(axis=2).filled(np.inf))
    assert_searches(expected, rows, queries, metric="nan_euclidean")
    for weights in ("uniform", "distance", "gaussian"):
        model = KNeighborsRegressor(metric="nan_euclidean", weights=weights).fit(rows, y)
        with pytest.warns(UserWarning, match="all NaN"):
            found = model.predict([[np.nan] * 4, QUERIES[0]])
        np.testing.assert_allclose(found, [y[:5].mean(), *model.predict(QUERIES[:1])])


def test_parameters_that_the_metric_lacks_are_ignored_with_a_warning():
    with pytest.warns(UserWarning, match=r"holds \['V'\], which metric='manhattan' ignores"):
        model = KNeighborsRegressor(metric="manhattan", metric_params={"V": W}).fit(X, y)
    expected = KNeighborsRegressor(metric="manhattan").fit(X, y).predict(QUERIES)
    np.testing.assert_array_equal(model.predict(QUERIES), expected)


def test_functions_and_metric_objects():
    def scaled(a, b, factor):
        return factor * abs(a - b).sum()

    rows, expected = X[:30], cdist(QUERIES[:3], X[:30], "cityblock")
    options = {"metric": scaled, "metric_params": {"factor": 2}}
    assert_searches(2 * expected, rows, QUERIES[:3], **options)
    assert_searches(2 * expected, sparse.csr_array(rows), sparse.csr_array(QUERIES[:3]), **options)
    options = {"metric": "pyfunc", "metric_params": {"func": scaled, "factor": 3}}
    assert_searches(3 * expected, rows, QUERIES[:3], **options)
    assert_searches(expected, rows, QUERIES[:3], metric=DistanceMetric.get_metric("manhattan"))


def test_a_function_may_compare_objects():
    model = KNeighborsClassifier(1, metric=lambda a, b: len(a ^ b))
    assert model.fit([{1, 2}, {3}], ["x", "y"]).predict([{3, 4}, {1}]).tolist() == ["y", "x"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("dense", ["neither", "training", "queries"])
def test_sparse_and_dense_input_mix(metric, dense):
    generator = np.random.default_rng(0)
    table = generator.random((320, 1000)) * (generator.random((320, 1000)) < 0.03)
    rows, queries = table[:300], table[300:]
    assert_searches(
        cdist(queries, rows, metric.replace("manhattan", "cityblock")),
        rows if dense == "training" else sparse.csr_matrix(rows),
        queries if dense == "queries" else sparse.csc_array(queries),
        metric=metric,
    )


def test_precomputed_distances_work_in_cross_validation():
    weights = {"sample_weight": np.arange(len(y)) % 3}
    model = KNeighborsRegressor(metric="precomputed")
    np.testing.assert_allclose(
        cross_val_predict(model, cdist(X, X), y, params=weights),
        cross_val_predict(KNeighborsRegressor(), X, y, params=weights),
    )


def test_a_precomputed_graph_of_neighbours():
    graph = neighbors.KNeighborsTransformer(n_neighbors=6, algorithm="kd_tree")
    model = KNeighborsRegressor(metric="precomputed", weights="distance", distance_ties="share")
    direct = KNeighborsRegressor(weights="distance").fit(X, y)
    pipeline, queries = make_pipeline(graph, model).fit(X, y), np.vstack([QUERIES, X[:5]])
    np.testing.assert_allclose(pipeline.predict(queries), direct.predict(queries))
    np.testing.assert_allclose(model.predict(None), direct.predict(None))
    with pytest.raises(ValueError, match="fewer than 9 neighbours"):
        pipeline.set_params(kneighborsregressor__n_neighbors=9).predict(queries)


DAYS = [["sunny", "hot", 1], ["rain", "hot", 2], ["rain", "mild", 2], ["cloud", "mild", 1]]
TABLES = {
    "lists": lambda rows: rows,
    "text array": np.array,
    "pandas": pd.DataFrame,
    "categorical": lambda rows: pd.DataFrame(rows).astype("category"),
    "polars": lambda rows: pl.DataFrame(rows, orient="row"),
}


@pytest.mark.parametrize("table", TABLES)
def test_hamming_on_symbols(table):
    queries = [["rain", "mild", 2], ["snow", "hot", 1]]
    expected = np.array([[3, 1, 0, 2], [1, 2, 3, 2]]) / 3
    assert_searches(expected, TABLES[table](DAYS), TABLES[table](queries), metric="hamming")


def test_hamming_weighs_columns():
    expected = np.array([[4, 1, 0, 3]]) / 4
    options = {"metric": "hamming", "metric_params": {"w": [3, 1, 0]}}
    assert_searches(expected, DAYS, [["rain", "mild", 7]], **options)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_hamming_on_strings(container):
    words = container(["karolin", "kathrin", "kerstin", "karolïn"])
    expected = np.array([[0, 3, 3, 1], [4, 5, 5, 5]]) / 7
    assert_searches(expected, words, container(["karolin", "marxxiX"]), metric="hamming")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_symbol_is_named_by_its_column(gap):
    table = pd.DataFrame({"size": ["s", "m"], "colour": pd.Series(["red", gap], dtype=object)})
    with pytest.raises(ValueError, match=r"missing value .* 'colour'"):
        KNeighborsClassifier(1, metric="hamming").fit(table, [0, 1])


def test_hamming_refuses_unequal_lengths():
    model = KNeighborsClassifier(1, metric="hamming")
    with pytest.raises(ValueError, match="row 1 has 4"):
        model.fit(["cat", "cart"], [0, 1])
    with pytest.raises(ValueError, match="equal lengths"):
        model.fit(["cat", "car"], [0, 1]).predict(["cart"])


def kernel_distances(kernel, queries, rows):
    return np.sqrt(kernel.diag(queries)[:, None] - 2 * kernel(queries, rows) + kernel.diag(rows))


@pytest.mark.parametrize(
    "kernel",
    [kernels.Linear(), kernels.RBF(), kernels.Polynomial(), kernels.RBF(0.3) + kernels.Linear()],
    ids=repr,
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_distance_of_a_vector_kernel(kernel, container):
    expected = kernel_distances(kernel, QUERIES, X)
    assert_searches(expected, container(X), container(QUERIES), metric=kernel)


def test_the_distance_of_a_kernel_on_objects():
    words, queries = ["cat", "cart", "dog", "good", "", "tact"], ["act", "god"]
    expected = np.sqrt([[len(set(a) ^ set(b)) for b in words] for a in queries])
    rows = assert_searches(expected, words, queries, metric=SharedLetters())
    assert rows[:, :2].tolist() == [[0, 5], [2, 3]]


def test_the_distance_of_a_string_kernel():
    def pairs(word):
        return Counter(in_pairs(word))

    def distance(a, b):
        return sum((a[pair] - b[pair]) ** 2 for pair in a | b) ** 0.5

    words = ["".join(rng.choice(list("abc"), size)) for size in np.arange(60) % 9]
    queries = ["abcabc", "xyz", ""]
    expected = np.array([[distance(pairs(a), pairs(b)) for b in words] for a in queries])
    rows = assert_searches(expected, words, queries, metric=kernels.Spectrum(2))
    np.testing.assert_array_equal(rows, np.argsort(expected, kind="stable")[:, :4])


@pytest.mark.parametrize("metric", ["hamming", kernels.Spectrum(1)], ids=repr)
def test_a_model_of_strings_can_be_weighted_saved_and_tuned(metric):
    words, labels = ["cat", "car", "cab", "dog", "dug", "dig"], [0, 0, 0, 1, 1, 1]
    model = KNeighborsClassifier(1, metric=metric).fit(words, labels, [0, 1, 1, 1, 1, 1])
    assert model.kneighbors(["cat"], return_distance=False) == 1
    assert model.predict(None).tolist() == labels
    assert GridSearchCV(model, {"n_neighbors": [1, 3]}, cv=3).fit(words, labels).best_score_ == 1
    assert pickle.loads(pickle.dumps(model)).predict(["dag"]) == 1


@pytest.mark.parametrize("kernel", [kernels.RBF(1.0), kernels.Linear()], ids=repr)
def test_kernel_distances_keep_their_order_where_the_expansion_loses_it(kernel):
    rows = 1.7e9 + np.array([[0.0], [100], [200]])
    assert KNeighborsRegressor(1, metric=kernel).fit(rows, [0, 1, 2]).predict(rows + 60)[1] == 2


def test_a_kernel_is_tuned_and_copied():
    model = KNeighborsRegressor(metric=kernels.Polynomial()).set_params(metric__degree=2).fit(X, y)
    assert model.effective_metric_ is not model.metric
    assert model.effective_metric_.degree == 2


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"metric": "seuclidean"}, X, r"metric_params\['V'\]"),
        ({"metric": "seuclidean", "metric_params": {"V": W}}, X, "constant columns"),
        ({"metric": "mahalanobis"}, X, r"metric_params\['VI'\]"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.diag(W)}}, X, "positive definite"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(4)}}, X, "positive definite"),
        ({"metric_params": {"w": [1, 2]}}, X, r"shape \(4,\)"),
        ({"metric_params": {"w": -W}}, X, "≥ 0"),
        ({"p": None}, X, "p > 0"),
        ({"metric": "pyfunc"}, X, "func"),
        ({"metric": "haversine"}, X, "two columns"),
        ({"metric": "canberra"}, sparse.csr_array(X), "toarray"),
        ({"metric": "precomputed"}, X, "square"),
        ({"metric": "precomputed"}, X[:4], "Negative"),
        ({"metric": "hamming"}, [{1}, {2}], "list of strings"),
        ({"metric": lambda a, b: np.nan}, X[:4], "NaN"),
        ({"metric": kernels.RBF(), "metric_params": {"gamma": 1}}, X, "metric__gamma"),
        ({"metric": kernels.Sigmoid(1.0, 1.0)}, X, "positive semi-definite"),
        ({"n_neighbors": 2}, np.array([[-1e308], [1e308]]), "overflow"),
    ],
)
def test_a_metric_that_cannot_work_says_why(parameters, data, message):
    model = KNeighborsRegressor(**{"n_neighbors": 1, **parameters})
    with pytest.raises(ValueError, match=message):
        model.fit(data, y[: np.shape(data)[0]]).predict(data)


def test_far_rows_do_not_tie_where_the_rbf_kernel_underflows():
    narrow, labels = kernels.RBF(1e4), np.arange(len(X)) % 3
    shared = KNeighborsRegressor(metric=narrow, distance_ties="share").fit(X, y)
    expected = y[np.argsort(cdist(QUERIES, X))]
    np.testing.assert_allclose(shared.kneighbors(QUERIES)[0], np.sqrt(2))
    np.testing.assert_allclose(shared.predict(QUERIES), expected[:, :5].mean(axis=1))
    voters = KNeighborsClassifier(2, metric=narrow, vote_ties="nearest").fit(X, labels)
    np.testing.assert_array_equal(voters.predict(QUERIES), labels[cdist(QUERIES, X).argmin(axis=1)])


@pytest.mark.parametrize("weights", ["distance", "linear", np.reciprocal])
def test_weights_see_the_distance_of_the_rbf_kernel(weights):
    kernel, model = kernels.RBF(0.4), KNeighborsRegressor(weights=weights, metric="precomputed")
    expected = model.fit(np.zeros((300, 300)), y).predict(kernel_distances(kernel, QUERIES, X))
    np.testing.assert_allclose(model.set_params(metric=kernel).fit(X, y).predict(QUERIES), expected)


@pytest.mark.parametrize(
    "container",
    [
        lambda ids: np.column_stack([ids, [0, 0]]),
        lambda ids: [[one, 0.5] for one in ids],
        lambda ids: pd.DataFrame({"id": ids, "size": [0.5, 0.5]}),
        lambda ids: pl.DataFrame({"id": ids, "size": [0.5, 0.5]}),
    ],
    ids=["array", "list", "pandas", "polars"],
)
def test_hamming_tells_long_identifiers_apart(container):
    table = container([2**60, 2**60 + 1])
    model = KNeighborsClassifier(2, metric="hamming").fit(table, [0, 1])
    assert model.kneighbors(table)[0].tolist() == [[0, 0.5], [0, 0.5]]


def test_nan_euclidean_takes_another_mark_for_gaps():
    rows, queries = np.where(X > 1, -9, X), np.where(QUERIES > 1, -9, QUERIES)
    distances = pairwise.nan_euclidean_distances(queries, rows, missing_values=-9)
    options = {"metric": "nan_euclidean", "metric_params": {"missing_values": -9}}
    found = KNeighborsRegressor(**options).fit(rows, y).kneighbors(queries)[0]
    np.testing.assert_allclose(found, np.sort(distances)[:, :5], atol=1e-7)
