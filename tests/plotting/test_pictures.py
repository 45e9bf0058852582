"""Each picture shows the model's own numbers, under the user's own names."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.datasets import load_iris, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler, scale

import skcourse
from skcourse import datasets, plotting
from skcourse.kernels import RBF, Sigmoid
from skcourse.model_selection import compare

X, y = make_moons(60, noise=0.25, random_state=0)
AWKWARD_NAMES = [r"$\nonsense$ a<b", "_cost in $"]


def drawn(ax):
    """The artists by their labels. Rendering fails if a name is read as mathematics."""
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {artist.get_label(): artist for artist in [*ax.collections, *ax.lines, *ax.patches]}


def words(texts):
    return [text.get_text().replace(r"\$", "$") for text in texts]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_regions_of_a_searched_pipeline(frame):
    table, labels = frame(dict(zip(AWKWARD_NAMES, X.T, strict=True))), np.take(AWKWARD_NAMES, y)
    pipeline = make_pipeline(StandardScaler(), skcourse.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1, 10]}, cv=2).fit(table, labels)
    ax = plotting.plot_decision_regions(search, table, labels, resolution=20)
    artists, machine = drawn(ax), search.best_estimator_[-1]
    assert words([ax.xaxis.label, ax.yaxis.label]) == AWKWARD_NAMES
    assert words(ax.get_legend().texts)[:2] == AWKWARD_NAMES
    rings = [artists[name].get_offsets()[:, 0] for name in ("support vector", "with slack ξ")]
    assert sorted(np.concatenate(rings)) == sorted(X[machine.support_, 0])
    assert sorted(rings[1]) == sorted(X[machine.slack_ > 0.01, 0])


def test_regions_show_the_predictions_and_ring_no_strange_rows():
    corners, model = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]), skcourse.SVC(C=100)
    model.fit(corners, [5, 7, 9, 9])
    ax = plotting.plot_decision_regions(model, corners[::-1], [9, 9, 7, 5], resolution=2)
    assert ax.images[0].get_array().tolist() == [[0, 1], [2, 2]]
    assert "support vector" not in drawn(ax)


def test_regions_of_a_classifier_that_needs_no_fit():
    bayes = datasets.GaussianClasses([[-1, 0], [2, 0]])
    ax = plotting.plot_decision_regions(bayes, X, y, resolution=2)
    assert ax.images[0].get_array().tolist() == [[0, 1], [0, 1]]


def test_density_curves_share_an_axes():
    ax, rows = pyplot.subplots()[1], X[:, :1]
    for width in (0.1, 0.5):
        model = skcourse.KernelDensity(bandwidth=width).fit(rows)
        assert plotting.plot_density(model, rows, label=f"h = {width}", ax=ax) is ax
        grid, heights = drawn(ax)[f"h = {width}"].get_data()
        np.testing.assert_allclose(heights, stats.norm.pdf(grid, rows, width).mean(axis=0))
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_a_density_map_reaches_the_peak():
    ax = plotting.plot_density(skcourse.KernelDensity().fit([[0, 0]]), [[0, 0]], resolution=21)
    assert ax.collections[0].zmax == pytest.approx(1 / (2 * np.pi))


@pytest.mark.parametrize("band", [True, False])
def test_a_smoother_with_its_band(band):
    rows, target = X[:, :1], pd.Series(X[:, 1], name=AWKWARD_NAMES[0])
    model = make_pipeline(StandardScaler(), skcourse.LocalLinearRegressor(bandwidth=0.5))
    ax = plotting.plot_smoother(model.fit(rows, target), rows, target, label="fit", band=band)
    grid, curve = drawn(ax)["fit"].get_data()
    upper = model[-1].confidence_band(model[0].transform(grid[:, None]))[1]
    np.testing.assert_allclose(curve, model.predict(grid[:, None]))
    assert words([ax.yaxis.label]) == AWKWARD_NAMES[:1]
    tops = [area.get_paths()[0].vertices[:, 1].max() for area in ax.collections[1:]]
    assert tops == pytest.approx([upper.max()] * band)


@pytest.mark.parametrize(
    ("metric", "training", "validation"),
    [
        ("loss", "error_curve_", "validation_loss_curve_"),
        ("score", "score_curve_", "validation_scores_"),
    ],
)
def test_learning_curves_of_a_network(metric, training, validation):
    network = skcourse.MLPClassifier(5, early_stopping=True, tol=0.1, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(X, y)
    lines = drawn(plotting.plot_learning_curves(model, metric=metric))
    assert lines["training"].get_ydata().tolist() == getattr(network, training)
    assert lines["validation"].get_ydata().tolist() == getattr(network, validation)
    assert "training, with the penalty" not in lines
    assert lines["weights kept"].get_xdata()[0] == network.best_epoch_ + 1


def test_learning_curve_of_a_perceptron():
    model = skcourse.PerceptronClassifier().fit(np.eye(3), [0, 1, 2])
    assert (
        drawn(plotting.plot_learning_curves(model))["training"].get_ydata().sum()
        == model.n_mistakes_
    )


def test_the_lattice_of_enjoy_sport():
    data = datasets.load_enjoy_sport(return_X_y=True, as_frame=True)
    ax = plotting.plot_version_space(skcourse.CandidateElimination().fit(*data))
    assert (len(ax.texts), len(ax.lines)) == (6, 7)
    assert {"G\nSky = Sunny", "G\nAirTemp = Warm"} < set(words(ax.texts))


@pytest.mark.parametrize(("max_depth", "n_lines"), [(None, 7), (1, 3), (0, 0)])
def test_the_tree_of_play_tennis(max_depth, n_lines):
    model = skcourse.ID3Classifier().fit(*datasets.load_play_tennis(return_X_y=True, as_frame=True))
    ax = plotting.plot_tree(model, max_depth=max_depth)
    assert len(ax.lines) == n_lines
    assert ("Yes …\n9 of 14" if max_depth == 0 else "Outlook\ngain 0.247") in words(ax.texts)


def test_a_tree_behind_a_discretiser_keeps_the_column_names():
    bins = KBinsDiscretizer(2, encode="ordinal", strategy="uniform")
    model = make_pipeline(bins, skcourse.ID3Classifier())
    ax = plotting.plot_tree(model.fit(pd.DataFrame(X, columns=AWKWARD_NAMES), y))
    drawn(ax)
    assert set(AWKWARD_NAMES) < {text.split("\n")[0] for text in words(ax.texts)}


def test_a_gram_matrix_is_sorted_by_class():
    model = make_pipeline(StandardScaler(), skcourse.SVC(gamma=0.5)).fit(X, y)
    expected = rbf_kernel(scale(X)[np.argsort(y, kind="stable")])
    for kernel, rows in [(model, X), (RBF(), scale(X)), ("precomputed", rbf_kernel(scale(X)))]:
        np.testing.assert_allclose(
            plotting.plot_gram(kernel, rows, y).images[0].get_array(), expected
        )


def test_a_spectrum_sums_to_the_trace_and_shows_negative_values():
    lines = drawn(plotting.plot_spectrum(RBF(), X))
    assert list(lines) == ["positive"]
    assert lines["positive"].get_ydata().sum() == pytest.approx(len(X))
    assert "negative" in drawn(plotting.plot_spectrum(Sigmoid(), X))


def test_a_heat_map_holds_the_best_score_of_each_cell():
    grid = {"C": [10, 0.1, 1], "gamma": [0.1, "scale"], "shrinking": [True, False]}
    scoring = {"f1": "f1", "auc": "roc_auc"}
    search = GridSearchCV(skcourse.SVC(), grid, cv=2, scoring=scoring, refit="auc").fit(X, y)
    for metric in (None, "f1"):
        ax = plotting.plot_search(search, metric=metric)
        scores = search.cv_results_[f"mean_test_{metric or 'auc'}"].reshape(3, 2, 2).max(axis=2)
        np.testing.assert_allclose(ax.images[0].get_array(), scores[[1, 2, 0]].T)
    assert words(ax.get_xticklabels() + ax.get_yticklabels()) == ["0.1", "1", "10", "0.1", "scale"]
    assert plotting.plot_search(search, x="gamma").get_ylabel() == "C"
    with pytest.raises(ValueError, match="'gamma'"):
        plotting.plot_search(search, x="gama")


def test_a_comparison_lists_the_best_first():
    models = dict(zip(AWKWARD_NAMES, [DummyClassifier(), skcourse.SVC()], strict=True))
    result = compare(models, *load_iris(return_X_y=True))
    ax = plotting.plot_comparison(result)
    (low, _), (high, _) = drawn(ax)["95% interval against the best"].get_segments()[0]
    assert words(ax.get_yticklabels()) == AWKWARD_NAMES[::-1]
    assert (low + high) / 2 == pytest.approx(1 / 3)


def test_the_risk_bound_is_the_sum_of_its_parts():
    chooser = skcourse.StructuralRiskMinimizer([skcourse.SVC(), skcourse.SVC(C=99)], [3, 90])
    artists = drawn(plotting.plot_risk_bound(chooser.fit(X, y)))
    names = ("empirical risk", "VC confidence", "bound: their sum")
    risk, confidence, bound = (artists[name].get_ydata() for name in names)
    np.testing.assert_allclose(risk + confidence, bound)
    assert "vacuous" in artists


def test_the_wrong_model_or_data_is_explained():
    model = skcourse.SVC().fit(X, y)
    with pytest.raises(NotFittedError):
        plotting.plot_decision_regions(skcourse.SVC(), X, y)
    with pytest.raises(ValueError, match="2 columns"):
        plotting.plot_decision_regions(model, X[:, :1], y)
    with pytest.raises(TypeError, match="fitted ID3Classifier"):
        plotting.plot_tree(model)
    with pytest.raises(TypeError, match="no curve"):
        plotting.plot_learning_curves(model)
    with pytest.raises(ValueError, match="max_depth"):
        plotting.plot_tree(
            skcourse.ID3Classifier().fit(np.arange(400)[:, None] % 200, np.arange(400) % 2)
        )
    assert not pyplot.get_fignums()
