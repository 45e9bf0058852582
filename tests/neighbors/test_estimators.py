"""Votes and means against direct formulas and the built-ins, with weights and ties."""

import tracemalloc
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.class_weight import compute_sample_weight

from skcourse._spatial.windows import WINDOWS
from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor
from skcourse.textbook import knn
from tests.density.formulas import PROFILES

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(200, 3)), rng.normal(size=(40, 3))
LABELS, TARGETS = rng.integers(0, 3, 200), rng.normal(size=200)
GRID = rng.integers(0, 3, (200, 3))


def column(*values):
    return np.array(values, dtype=float)[:, None]


def assert_follows(formula, **parameters):
    """`formula` takes the distances of the 7 nearest rows, and that of the eighth."""

    def weight(distances):
        return np.append(formula(distances[:7], distances[7]), 0)

    weights = knn(X, np.eye(len(X)), QUERIES, 8, weight)
    means = KNeighborsRegressor(7, **parameters).fit(X, TARGETS).predict(QUERIES)
    shares = KNeighborsClassifier(7, **parameters).fit(X, LABELS).predict_proba(QUERIES)
    np.testing.assert_allclose(means, weights @ TARGETS, 0, 1e-12)
    np.testing.assert_allclose(shares, weights @ np.eye(3)[LABELS], 0, 1e-12)


@pytest.mark.parametrize(
    ("weights", "power"),
    [(None, 0), ("uniform", 0), ("distance", 1), ("inverse_square", 2), (lambda d: d**-3, 3)],
)
@pytest.mark.parametrize("ties", ["first", "share"])
def test_powers_of_the_distance(weights, power, ties):
    assert_follows(lambda d, _: d**-power, weights=weights, distance_ties=ties)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("ties", ["first", "share"])
def test_windows(window, ties):
    profile, options = PROFILES[window], {"weights": window, "distance_ties": ties}
    assert_follows(lambda d, _: profile(d / 2.5), bandwidth=2.5, **options)
    assert_follows(lambda d, eighth: profile(d / eighth), bandwidth="adaptive", **options)
    has_edge = window not in ("gaussian", "exponential")
    assert_follows(lambda d, eighth: profile(d / (eighth if has_edge else 1)), **options)


@pytest.mark.parametrize("query", [40, 1e6, 1e15])
def test_gaussian_weights_far_from_the_data(query):
    model = KNeighborsRegressor(2, weights="gaussian").fit(column(0, 1), [0, 1])
    assert model.predict([[query]]) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("weights", ["epanechnikov", "gaussian", np.zeros_like])
def test_where_no_neighbour_has_weight_the_nearest_decide(weights):
    model = KNeighborsRegressor(3, weights=weights, bandwidth=1e-200).fit(
        column(0, 2, 9), [1, 3, 8]
    )
    assert model.predict(column(1, 7)).tolist() == [2, 8]


@pytest.mark.parametrize("ties", ["first", "share"])
def test_an_adaptive_window_without_a_next_neighbour_or_without_width(ties):
    model = KNeighborsRegressor(2, weights="tricube", distance_ties=ties)
    assert model.fit(column(0, 5), [1, 3]).predict([[1]]) == 2
    assert model.fit(column(4, 4, 4), [1, 3, 2]).predict([[4]]) == pytest.approx(2)


@pytest.mark.parametrize(
    "weights", ["distance", "inverse_square", lambda d: np.where(d == 0, np.inf, 1.0)]
)
def test_exact_matches_take_all_the_weight(weights):
    assert (
        KNeighborsRegressor(3, weights=weights).fit(column(0, 0, 1), [1, 3, 9]).predict([[0]]) == 2
    )


def test_inverse_squares_do_not_overflow():
    model = KNeighborsRegressor(2, weights="inverse_square").fit(column(0, 3e-200), [0, 10])
    assert model.predict([[1e-200]]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda d: d * np.nan, "nan"), (lambda d: d[:, 0], "shape")],
)
def test_a_bad_weights_function_is_explained(function, message):
    with pytest.raises(ValueError, match=f"weights function.*{message}"):
        KNeighborsRegressor(weights=function).fit(X, TARGETS).predict(QUERIES)


@pytest.mark.parametrize("function", [lambda d: 1.2 - d / d.max(), lambda d: 1 - d, np.negative])
def test_a_weights_function_may_be_negative_as_in_the_built_in(function):
    rows, queries = np.random.default_rng(0).normal(size=(2, 40, 3))
    for name, method in [("Regressor", "predict"), ("Classifier", "predict_proba")]:
        ours, theirs = (
            getattr(import_module(f"{library}.neighbors"), f"KNeighbors{name}")(weights=function)
            for library in ("skcourse", "sklearn")
        )
        answers = [getattr(m.fit(rows, np.arange(40) % 3), method)(queries) for m in (ours, theirs)]
        np.testing.assert_allclose(*answers, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
def test_timestamps_are_told_apart(algorithm):
    times = 1.7e9 + column(0, 1, 2, 3)
    model = KNeighborsClassifier(1, algorithm=algorithm).fit(times, range(4))
    assert model.predict(times).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("columns", [slice(None), slice(None, None, -1)])
def test_ties_owe_nothing_to_the_method_or_the_order_of_the_columns(algorithm, columns):
    rows = np.argsort(cdist(GRID, GRID), kind="stable")[:, :5]
    model = KNeighborsClassifier(algorithm=algorithm).fit(GRID[:, columns], LABELS)
    expected = np.eye(3)[LABELS[rows]].sum(axis=1).argmax(axis=1)
    np.testing.assert_array_equal(model.predict(GRID[:, columns]), expected)


@pytest.mark.parametrize("k", [1, 5, 30, 200])
@pytest.mark.parametrize("width", [1, 3])
def test_shared_ties_follow_the_formula_in_any_row_order(k, width):
    rows = GRID[:, :width]
    distances = cdist(rows[:30] + 0.5 * (GRID[30:60, :width] == 0), rows)
    edge = np.sort(distances)[:, k - 1 : k]
    nearer, tied = distances < edge, distances == edge
    places = nearer + tied * ((k - nearer.sum(axis=1)) / tied.sum(axis=1))[:, None]
    for order in (slice(None), slice(None, None, -1)):
        model = KNeighborsRegressor(k, distance_ties="share").fit(rows[order], TARGETS[order])
        means = model.predict(rows[:30] + 0.5 * (GRID[30:60, :width] == 0))
        np.testing.assert_allclose(means, places @ TARGETS / k, 0, 1e-13)


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_a_tied_vote_goes_to_the_first_class_or_the_nearest(labels):
    model = KNeighborsClassifier(2).fit(column(0, 10), labels)
    assert model.predict([[9.9]]) == "a"
    model.set_params(vote_ties="nearest")
    assert model.predict(column(9.9, 5)).tolist() == [labels[1], "a"]
    assert model.classes_[model.predict_proba([[9.9]]).argmax()] == labels[1]
    np.testing.assert_allclose(model.predict_proba([[9.9]]), 0.5, 1e-15)


def test_the_nearest_row_decides_only_among_the_leaders():
    model = KNeighborsClassifier(5, vote_ties="nearest").fit(column(0, 1, 2, 3, 4), list("acbbc"))
    assert model.predict([[0]]) == "c"


@pytest.mark.parametrize("n_tied", [3, 6, 7, 10, 49])
@pytest.mark.parametrize("labels", [[0, 1], [1, 0]])
def test_rounding_does_not_break_a_tied_vote(n_tied, labels):
    model = KNeighborsClassifier(2, distance_ties="share")
    assert model.fit(column(0, *[1] * n_tied), np.repeat(labels, [1, n_tied])).predict([[0]]) == 0


@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian", "biweight", np.exp])
@pytest.mark.parametrize("ties", ["first", "share"])
@pytest.mark.parametrize("rows", [X, GRID], ids=["distinct", "tied"])
def test_sample_weights_are_copies(weights, ties, rows):
    counts, model = np.arange(200) % 5, KNeighborsRegressor(9, weights=weights, distance_ties=ties)
    queries = np.vstack([QUERIES, rows[:20]])
    expected = model.fit(rows.repeat(counts, axis=0), TARGETS.repeat(counts)).predict(queries)
    np.testing.assert_allclose(
        model.fit(rows, TARGETS, counts).predict(queries), expected, 0, 1e-13
    )


def test_fractional_weights_fill_the_places_in_turn():
    model = KNeighborsRegressor(2).fit(column(0, 1, 2, 3), [1, 10, 100, 1000], [0.5, 1, 2.5, 1])
    assert model.predict([[0]]) == (0.5 * 1 + 1 * 10 + 0.5 * 100) / 2


def test_light_rows_make_a_wide_neighbourhood():
    weight = np.append(np.full(199, 0.01), 1000)
    model = KNeighborsRegressor(1).fit(np.arange(200)[:, None], TARGETS, weight)
    assert model.predict([[0]]) == pytest.approx(TARGETS[:100].mean())


@pytest.mark.parametrize("k", [5, 200])
def test_weights_that_sum_to_one_are_scaled_to_a_mean_of_one(k):
    model, weight = KNeighborsRegressor(k, weights="linear"), np.tile([0.5, 1.5], 100)
    for full in (weight, np.ones(200)):
        expected = model.fit(X, TARGETS, full).predict(QUERIES)
        np.testing.assert_allclose(model.fit(X, TARGETS, full / 200).predict(QUERIES), expected)


def test_it_can_be_boosted():
    labels = X[:, 0] * X[:, 1] > 0
    boosted = AdaBoostClassifier(KNeighborsClassifier(25), n_estimators=8).fit(X, labels)
    first, second = (member.predict(X) for member in boosted.estimators_[:2])
    np.testing.assert_array_equal(first, KNeighborsClassifier(25).fit(X, labels).predict(X))
    assert np.mean(second[first != labels] == labels[first != labels]) > 0.5


def test_rows_without_weight_are_never_neighbours_and_numbers_stay():
    model = KNeighborsClassifier(1).fit(column(0, 1, 3, 7), list("zabb"), [0, 1, 5, 1])
    assert model.classes_.tolist() == ["a", "b"]
    assert model.kneighbors([[0]], 3)[1].tolist() == [[1, 2, 3]]
    assert model.kneighbors(n_neighbors=2)[1].tolist() == [[1, 2], [2, 3], [1, 3], [2, 1]]
    assert model.kneighbors_graph([[0]]).toarray().tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize("ties", ["first", "share"])
@pytest.mark.parametrize("weight", [None, np.arange(30) % 3])
def test_predicting_none_leaves_each_row_out(ties, weight):
    rows, targets = GRID[:30, :2], TARGETS[:30]
    model = KNeighborsRegressor(2, weights="linear", distance_ties=ties)
    expected = []
    for row in range(30):
        others = np.arange(30) != row
        model.fit(rows[others], targets[others], None if weight is None else weight[others])
        expected.extend(model.predict(rows[[row]]))
    np.testing.assert_allclose(model.fit(rows, targets, weight).predict(None), expected)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "own"])
def test_agrees_with_the_built_ins(weights, p, queries):
    table = np.column_stack([LABELS, TARGETS > 0])
    for cls, y in [
        (KNeighborsClassifier, LABELS),
        (KNeighborsClassifier, table),
        (KNeighborsRegressor, TARGETS),
        (KNeighborsRegressor, table),
        (KNeighborsRegressor, table[:, :1]),
    ]:
        ours = cls(4, weights=weights, p=p).fit(X, y)
        theirs = getattr(neighbors, cls.__name__)(4, weights=weights, p=p).fit(X, y)
        assert ours.predict(queries).shape == theirs.predict(queries).shape
        np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries), 0, 1e-12)
        if cls is KNeighborsClassifier:
            for pair in zip(
                ours.predict_proba(queries), theirs.predict_proba(queries), strict=True
            ):
                np.testing.assert_allclose(*pair, 0, 1e-12)
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.effective_metric_params_ == theirs.effective_metric_params_
    for mode in ("connectivity", "distance"):
        graphs = [model.kneighbors_graph(queries, 3, mode) for model in (ours, theirs)]
        assert type(graphs[0]) is type(graphs[1])
        np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)
        np.testing.assert_allclose(graphs[0].data, graphs[1].data)


@pytest.mark.parametrize("class_weight", ["balanced", [{0: 2, 1: 1, 2: 1}, {0: 1, 1: 3}]])
def test_the_class_weights_of_several_outputs_multiply(class_weight):
    table = np.column_stack([LABELS, TARGETS > 0.5])
    by_class = KNeighborsClassifier(9, class_weight=class_weight).fit(X, table)
    by_row = KNeighborsClassifier(9).fit(X, table, compute_sample_weight(class_weight, table))
    for pair in zip(by_class.predict_proba(QUERIES), by_row.predict_proba(QUERIES), strict=True):
        np.testing.assert_allclose(*pair, 0, 1e-12)


def test_outputs_keep_their_own_labels():
    y = pd.DataFrame({"name": ["a", "b", "c"], "size": [1, 2, 2]})
    model = KNeighborsClassifier(1, class_weight=[{}, {1: 0}]).fit(column(0, 1, 2), y)
    assert [classes.tolist() for classes in model.classes_] == [["b", "c"], [2]]
    assert model.predict([[0]]).tolist() == [["b", 2]]
    with pytest.raises(ValueError, match="lists 1 dicts"):
        model.set_params(class_weight=[{}]).fit(column(0, 1, 2), y)


def test_too_many_neighbours_are_refused():
    model = KNeighborsRegressor(3).fit(column(0, 1, 2), [0, 1, 2])
    for call in (model.kneighbors, lambda: model.predict(None), lambda: model.kneighbors([[0]], 4)):
        with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
            call()
    assert model.fit(column(0, 1), [0, 3], [2, 1]).predict([[9]]) == 1
    with pytest.raises(ValueError, match="Lower n_neighbors"):
        model.predict(None)
    with pytest.raises(ValueError, match="n_neighbors"):
        model.kneighbors([[0]], 0)
    with pytest.raises(ValueError, match="mode"):
        model.kneighbors_graph([[0]], 1, "weights")


def test_many_classes_do_not_cost_a_matrix_of_all_pairs():
    rows = np.arange(5000.0)[:, None]
    model = KNeighborsClassifier(1).fit(rows, np.arange(5000))
    model.predict(rows[:1])
    tracemalloc.start()
    try:
        np.testing.assert_array_equal(model.predict(rows), np.arange(5000))
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


def test_letter_is_searched_exactly_despite_its_ties(data_file):
    table = pd.read_csv(data_file("tabular/letter-recognition.data"), header=None)
    letters, rows = table.pop(0), table.to_numpy(float)
    model = KNeighborsClassifier().fit(rows[:16000], letters[:16000])
    expected = np.argsort(cdist(rows[16000:16080], rows[:16000]), kind="stable")[:, :5]
    np.testing.assert_array_equal(model.kneighbors(rows[16000:16080])[1], expected)
    assert model.score(rows[16000:], letters[16000:]) > 0.94


def test_a_list_of_mixed_outputs_keeps_its_numbers_and_shows_its_gaps():
    model = KNeighborsClassifier(1).fit(column(0, 1), [[1, "a"], [2, "b"]])
    assert [classes.tolist() for classes in model.classes_] == [[1, 2], ["a", "b"]]
    assert model.predict(column(1)).tolist() == [[2, "b"]]
    with pytest.raises(ValueError, match="nan at row 1"):
        model.fit(column(0, 1), [["x", "a"], ["y", np.nan]])
