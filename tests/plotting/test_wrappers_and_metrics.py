"""Pictures find the model inside its wrappers, name their metric, and stay legible."""

from itertools import pairwise

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn import decomposition, model_selection, neural_network
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_moons
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import hamming_loss
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skcourse
from skcourse import plotting
from skcourse.kernels import Spectrum
from skcourse.metrics import mean_euclidean_error, neg_mean_euclidean_error
from skcourse.model_selection import compare, compare_with_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_moons(60, noise=0.25, random_state=0)
Y, FEW = np.column_stack([y, 10 * X[:, 0] ** 2]), {"max_iter": 3, "random_state": 0}


def named(ax):
    return {artist.get_label(): artist for artist in [*ax.collections, *ax.lines]}


@pytest.mark.parametrize("library", [skcourse, model_selection])
@pytest.mark.parametrize("combine", ["best", "median", "average"])
def test_a_network_inside_every_wrapper(library, combine):
    network = make_pipeline(StandardScaler(), skcourse.MLPRegressor(**FEW))
    scaled = TransformedTargetRegressor(network, transformer=StandardScaler())
    starts = skcourse.MultiStartRegressor(scaled, n_starts=3, combine=combine, random_state=0)
    search = library.GridSearchCV(starts, {"n_starts": [3]}, cv=2).fit(X, Y)
    ax, fitted = plotting.plot_learning_curves(FrozenEstimator(search)), search.best_estimator_
    start = fitted.estimators_[fitted.errors_.argsort()[int(combine == "median")]]
    assert named(ax)["training"].get_ydata().tolist() == start.regressor_[-1].error_curve_
    assert ax.get_ylabel() == "½ squared error, on transformed targets"


@pytest.mark.parametrize("combine", ["best", "average"])
def test_only_a_machine_that_answers_alone_shows_its_margin(combine):
    model = skcourse.MultiStartClassifier(skcourse.SVC(), n_starts=2, combine=combine).fit(X, y)
    artists = named(plotting.plot_decision_regions(model, X, y, resolution=5))
    assert ("margin" in artists) == ("support vector" in artists) == (combine == "best")


def test_a_band_is_in_the_units_of_y():
    rows, target, smoother = X[:, :1], 50 + 9 * X[:, 1], skcourse.LocalLinearRegressor(bandwidth=1)
    scaled = TransformedTargetRegressor(smoother, transformer=StandardScaler())
    bands = [
        plotting.plot_smoother(model.fit(rows, target), rows, target).collections[1].get_paths()[0]
        for model in (smoother, scaled)
    ]
    np.testing.assert_allclose(bands[0].vertices, bands[1].vertices)


def test_many_slacks_cover_no_more_than_their_points():
    rows, labels = make_moons(500, noise=0.3, random_state=0)
    model = skcourse.SVC().fit(rows, labels)
    ax = plotting.plot_decision_regions(model, rows, labels, resolution=5)
    edges = ax.collections[-2:]  # one for each class
    marked = np.concatenate([marks.get_offsets()[:, 0] for marks in edges])
    assert sorted(marked) == sorted(rows[model.slack_ > 0.01, 0])
    assert all(marks.get_sizes() <= named(ax)["0"].get_sizes() for marks in edges)


@pytest.mark.parametrize(
    ("metrics", "label"),
    [
        (mean_euclidean_error, "mean Euclidean error"),
        (neg_mean_euclidean_error, "mean Euclidean error"),
        ({"MEE": neg_mean_euclidean_error, "other": "r2"}, "MEE"),
    ],
)
def test_a_recorded_error_is_drawn_as_a_positive_number(metrics, label):
    model = skcourse.MLPRegressor(curve_metrics=metrics, **FEW)
    model.fit(X[:30], Y[:30], X_val=X[30:], y_val=Y[30:])
    ax = plotting.plot_learning_curves(model, validation_label="test")
    distances = np.linalg.norm(model.predict(X) - Y, axis=1).reshape(2, 30).mean(axis=1)
    last = [named(ax)[name].get_ydata()[-1] for name in ("training", "test")]
    assert (ax.get_ylabel(), last) == (label, pytest.approx(distances))


@pytest.mark.parametrize(
    ("model", "metric", "label"),
    [
        (skcourse.MLPClassifier(**FEW), None, "log loss"),
        (skcourse.MLPClassifier(**FEW), "score", "accuracy"),
        (skcourse.MLPClassifier(curve_metrics=["f1", hamming_loss], **FEW), "f1", "F1"),
        (skcourse.MLPRegressor("euclidean", **FEW), "loss", "mean Euclidean error"),
        (skcourse.MLPRegressor(**FEW), "score", "R²"),
        (skcourse.LMSRegressor(), None, "½ squared error"),
        (neural_network.MLPClassifier(**FEW), None, "log loss, with the penalty"),
    ],
)
def test_a_learning_curve_names_its_metric(model, metric, label):
    assert plotting.plot_learning_curves(model.fit(X, y), metric=metric).get_ylabel() == label


def test_the_penalty_is_drawn_on_request():
    model = skcourse.MLPClassifier(**FEW).fit(X, y)
    lines = named(plotting.plot_learning_curves(model, penalty=True))
    assert lines["training, with the penalty"].get_ydata().tolist() == model.loss_curve_


@pytest.mark.parametrize(
    ("scoring", "label", "sign"),
    [
        (None, "R²", 1),
        ("neg_mean_squared_error", "mean squared error", -1),
        (neg_mean_euclidean_error, "mean Euclidean error", -1),
        ({"score": neg_mean_euclidean_error}, "score", -1),
    ],
)
def test_a_search_names_its_metric_and_its_best_cell_is_brightest(scoring, label, sign):
    grid = {"estimator__C": [0.1, 1, 10], "estimator__gamma": [0.1, 1]}
    search = skcourse.GridSearchCV(MultiOutputRegressor(skcourse.SVR()), grid, scoring=scoring)
    ax = plotting.plot_search(search.set_params(cv=2, refit=False).fit(X, Y))
    scores, image = search.cv_results_["mean_test_score"].reshape(3, 2).T, ax.images[0]
    np.testing.assert_allclose(image.get_array(), sign * scores)
    assert image.to_rgba(image.get_array())[..., 1].argmax() == scores.argmax()
    assert (image.colorbar.ax.get_ylabel().replace("\n", " "), ax.get_xlabel()) == (label, "C")


@pytest.mark.parametrize("n_values", [6, 14, 60])
def test_tick_labels_keep_apart(n_values):
    grid = {"alpha": np.logspace(-5, 5, n_values), "gamma": [1, 2, 3, 4, 5]}
    search = skcourse.GridSearchCV(skcourse.KernelTikhonovRegressor(), grid, cv=2).fit(X, y)
    ax = pyplot.subplots(figsize=(4, 3), layout="constrained")[1]
    assert plotting.plot_search(search, ax=ax).images
    ax.figure.draw_without_rendering()
    for left, right in pairwise(ax.get_xticklabels()):
        first, second = left.get_window_extent(), right.get_window_extent()
        across = (second.x1 - first.x1) * np.sin(np.radians(left.get_rotation()))
        assert first.x1 < second.x0 or across > left.get_fontsize() * ax.figure.dpi / 72


def test_one_parameter_gets_a_curve():
    grid, scoring = {"alpha": [100, 0.01, 1]}, "neg_mean_absolute_error"
    search = skcourse.GridSearchCV(skcourse.TikhonovRegressor(), grid, scoring=scoring).fit(X, y)
    ax = plotting.plot_search(search)
    errors = -search.cv_results_["mean_test_score"][[1, 2, 0]]
    np.testing.assert_allclose(ax.lines[0].get_data(), [[0.01, 1, 100], errors])
    chosen = [search.best_params_["alpha"], errors.min()]
    assert named(ax)["chosen"].get_offsets().tolist() == [chosen]
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "mean absolute error")


def test_many_values_beside_few_get_a_curve_each():
    grid = {"n_neighbors": range(1, 31), "weights": ["uniform", "distance"]}
    search = skcourse.GridSearchCV(skcourse.KNeighborsClassifier(), grid, cv=3).fit(X, y)
    artists = named(plotting.plot_search(search))
    scores = search.cv_results_["mean_test_score"].reshape(30, 2).T
    for weights, expected in zip(grid["weights"], scores, strict=True):
        found = artists[f"weights = {weights}"].get_data()
        np.testing.assert_allclose(found, [grid["n_neighbors"], expected])
    chosen = [search.best_params_["n_neighbors"], search.best_score_]
    assert artists["chosen"].get_offsets().tolist() == [chosen]


@pytest.mark.parametrize(
    ("without", "label"), [({"kernel": ["linear"]}, "kernel = linear"), ({}, "default")]
)
def test_a_grid_that_lacks_a_parameter_is_named(without, label):
    grids = [{"C": [1, 2, 3, 4], **own} for own in (without, {"kernel": ["rbf"], "gamma": [1, 5]})]
    search = model_selection.GridSearchCV(skcourse.SVC(), grids, cv=2).fit(X, y)
    ax = plotting.plot_search(search)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["1", "5", label]
    np.testing.assert_allclose(
        ax.images[0].get_array()[2], search.cv_results_["mean_test_score"][:4]
    )


def test_a_halving_search_shows_each_candidates_last_round():
    search = skcourse.HalvingGridSearchCV(
        skcourse.SVC(), {"C": [1, 2, 3]}, cv=2, scoring=lambda _, rows, __: -len(rows)
    ).fit(X, y)
    heights = plotting.plot_search(search).lines[0].get_ydata()
    assert sorted(heights) == [-30, -10, -10]


def test_random_candidates_are_points():
    laws = dict.fromkeys(["C", "gamma"], stats.loguniform(0.01, 100))
    search = skcourse.RandomizedSearchCV(skcourse.SVC(), laws, cv=2, random_state=0).fit(X, y)
    points, results = plotting.plot_search(search).collections[0], search.cv_results_
    assert points.get_offsets().tolist() == [[p["C"], p["gamma"]] for p in results["params"]]
    np.testing.assert_allclose(points.get_array(), results["mean_test_score"])


@pytest.mark.parametrize("has_axes", [False, True])
def test_each_metric_of_a_comparison_gets_a_panel(has_axes):
    models = [skcourse.TikhonovRegressor(), skcourse.KNeighborsRegressor()]
    result = compare(models, X, Y, scoring=["r2", "neg_mean_absolute_error"])
    ax = plotting.plot_comparison(result, ax=pyplot.subplots()[1] if has_axes else None)
    labels = ["R² (higher is better)", "mean absolute error (lower is better)"]
    assert [panel.get_xlabel() for panel in ax.figure.axes] == labels
    errors = [-scores.mean() for scores in result.by("neg_mean_absolute_error").scores.values()]
    means = named(ax.figure.axes[1])["mean"].get_offsets()[:, 0]
    np.testing.assert_allclose(means, sorted(errors))
    assert len(plotting.plot_comparison(result, metric="r2").figure.axes) == 1


def test_a_comparison_with_sklearn_shows_intervals_and_ratios():
    result = compare_with_sklearn(skcourse.SVC(), X, y)
    scores, times = plotting.plot_comparison(result).figure.axes
    ends = np.array(named(scores)["95% interval"].get_segments())[..., 0]
    np.testing.assert_allclose(ends, [result.interval(name) for name in result.scores])
    assert [bar.get_width() for bar in times.patches] == [result.fit_ratio, result.predict_ratio]


@pytest.mark.parametrize("colours", [None, y, X[:, 0]])
def test_components_in_the_middle_of_a_pipeline(colours):
    model = make_pipeline(StandardScaler(), skcourse.KernelPCA(3, kernel="rbf"), skcourse.SVC())
    ax = plotting.plot_components(model.fit(X, y), X, colours, components=(2, 0))
    expected = decomposition.KernelPCA(3, kernel="rbf").fit_transform(scale(X))[:, [2, 0]]
    expected = expected[np.argsort(y, kind="stable")] if colours is y else expected
    places = np.concatenate([points.get_offsets() for points in ax.collections])
    np.testing.assert_allclose(np.abs(places), np.abs(expected), atol=1e-8)
    assert len(ax.collections) == 1 + (colours is y)


@pytest.mark.parametrize("cls", [skcourse.KernelKMeans, KMeans])
def test_clusters_in_the_plane(cls):
    model = make_pipeline(StandardScaler(), cls(3, random_state=0)).fit(X)
    ax = plotting.plot_clusters(model, X, resolution=2)
    for k in range(3):
        np.testing.assert_allclose(
            named(ax)[f"cluster {k}"].get_offsets(), X[model[1].labels_ == k]
        )
    left, right, low, high = ax.images[0].get_extent()
    corners = model.predict([[left, low], [right, low], [left, high], [right, high]])
    assert ax.images[0].get_array().ravel().tolist() == corners.tolist()


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_clusters_of_strings_part_along_the_first_component(is_precomputed):
    words, kernel = ["abab", "baba", "ababa", "xyxy", "yxyx", "xyxyx"], Spectrum(2)
    rows, kernel = (kernel(words), "precomputed") if is_precomputed else (words, kernel)
    model = skcourse.KernelKMeans(2, kernel=kernel, random_state=0).fit(rows)
    first, second = (c.get_offsets()[:, 0] for c in plotting.plot_clusters(model, rows).collections)
    assert (first * second < 0).all()


def test_what_cannot_be_drawn_is_explained():
    projection, network = skcourse.KernelPCA(2).fit(X), skcourse.MLPRegressor(**FEW)
    with pytest.raises(ValueError, match="counts from 0"):
        plotting.plot_components(projection, X, components=(1, 2))
    with pytest.raises(ValueError, match="pair"):
        plotting.plot_components(projection, X, components=1)
    with pytest.raises(ValueError, match="60 rows"):
        plotting.plot_components(projection, X, y[:5])
    with pytest.raises(TypeError, match="KernelKMeans"):
        plotting.plot_clusters(projection, X)
    with pytest.raises(TypeError, match="estimators_"):
        plotting.plot_learning_curves(MultiOutputRegressor(network).fit(X, Y))
    with pytest.raises(ValueError, match="'loss'"):
        plotting.plot_learning_curves(network.fit(X, Y), metric="r2")
    assert not pyplot.get_fignums()
