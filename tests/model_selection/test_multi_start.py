import numpy as np
import pytest
from sklearn import neural_network as sklearn_networks
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.linear_model import Perceptron, Ridge, SGDRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.utils import get_tags

from skcourse import neural_network
from skcourse.metrics import neg_mean_euclidean_error
from skcourse.model_selection import MultiStartClassifier, MultiStartRegressor
from skcourse.svm import SVC
from tests.model_selection.helpers import Log, Shift, numbered_rows

X, y = numbered_rows()
FLOWERS, CODES = load_iris(return_X_y=True)
NAMES = np.array(["one", "two", "three"])[CODES]
STUMP = ExtraTreeRegressor(max_depth=2, random_state=0)


@pytest.mark.parametrize(("combine", "rank"), [("best", 0), ("median", 2)])
@pytest.mark.parametrize("n_starts", [5, 6])
def test_one_start_answers(combine, rank, n_starts):
    model = MultiStartRegressor(STUMP, n_starts=n_starts, combine=combine, random_state=0).fit(X, y)
    errors = [mean_squared_error(y, start.predict(X)) for start in model.estimators_]
    assert len(set(errors)) == n_starts
    assert model.errors_ == pytest.approx(errors)
    assert (model.error_mean_, model.error_std_) == pytest.approx((np.mean(errors), np.std(errors)))
    assert mean_squared_error(y, model.predict(X)) == sorted(errors)[rank]


def test_predictions_are_averaged_for_each_of_several_targets():
    targets = np.column_stack([y, X[:, 1]])
    model = MultiStartRegressor(STUMP, combine="average").fit(X, targets)
    expected = sum(start.predict(X) for start in model.estimators_) / 10
    np.testing.assert_allclose(model.predict(X), expected)
    assert mean_squared_error(targets, expected) < model.error_mean_
    assert model.selected_index_ is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("combine", ["best", "median", "average"])
@pytest.mark.parametrize("library", [neural_network, sklearn_networks])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_networks_with_several_targets(combine, library, is_wrapped):
    network = library.MLPRegressor(hidden_layer_sizes=(3,), max_iter=3)
    if is_wrapped:
        scaled = make_pipeline(StandardScaler(), network)
        network = TransformedTargetRegressor(scaled, transformer=StandardScaler())
    rows, targets = FLOWERS[:, :2], FLOWERS[:, 1:]
    options = {"n_starts": 3, "combine": combine, "scoring": neg_mean_euclidean_error}
    model = MultiStartRegressor(network, random_state=0, **options).fit(rows, targets)
    answers = np.array([start.predict(rows) for start in model.estimators_])
    errors = np.linalg.norm(answers - targets, axis=2).mean(axis=1)
    best, median, _ = answers[errors.argsort()]
    expected = {"best": best, "median": median, "average": answers.mean(axis=0)}[combine]
    np.testing.assert_allclose(model.predict(rows), expected)
    np.testing.assert_allclose(model.scores_, -errors)


def test_several_targets_are_taken_only_if_the_estimator_takes_them():
    assert get_tags(MultiStartRegressor(neural_network.MLPRegressor())).target_tags.multi_output
    single = MultiStartRegressor(SGDRegressor())
    assert not get_tags(single).target_tags.multi_output
    with pytest.raises(ValueError, match="1d array"):
        single.fit(FLOWERS, FLOWERS)


def test_probabilities_are_averaged():
    model = MultiStartClassifier(ExtraTreeClassifier(max_depth=2), combine="average")
    model.fit(FLOWERS, NAMES)
    expected = sum(start.predict_proba(FLOWERS) for start in model.estimators_) / 10
    np.testing.assert_allclose(model.predict_proba(FLOWERS), expected)


def test_starts_without_probabilities_vote():
    model = MultiStartClassifier(Perceptron(), n_starts=5, combine="average").fit(FLOWERS, NAMES)
    ballots = np.array([start.predict(FLOWERS) for start in model.estimators_])
    assert model.errors_ == pytest.approx((ballots != NAMES).mean(axis=1))
    winners = [max(sorted(set(ballot)), key=list(ballot).count) for ballot in ballots.T]
    assert model.predict(FLOWERS).tolist() == winners
    assert not hasattr(model, "decision_function")
    model.set_params(combine="best").fit(FLOWERS, NAMES)
    assert not hasattr(model, "predict_proba")
    best = model.estimators_[model.errors_.argmin()]
    np.testing.assert_array_equal(model.decision_function(FLOWERS), best.decision_function(FLOWERS))


def test_scoring_ranks_the_starts():
    model = MultiStartClassifier(ExtraTreeClassifier(max_depth=2), scoring="neg_log_loss")
    model.fit(FLOWERS, CODES)
    losses = [log_loss(CODES, start.predict_proba(FLOWERS)) for start in model.estimators_]
    assert model.scores_ == pytest.approx(np.negative(losses))
    assert model.selected_index_ == np.argmin(losses)


def test_a_pipeline_is_seeded_weighted_and_measured_on_held_out_rows():
    log, weight = Log(), np.arange(40) % 5
    pipeline = make_pipeline(Shift(log=log), GaussianRandomProjection(2), Ridge())
    model = MultiStartRegressor(pipeline, n_starts=3, validation_fraction=0.25)
    model.fit(X, y, sample_weight=weight)
    (seen,) = {rows for _, rows in log}
    train = np.array(sorted(seen), dtype=int)
    test = np.setdiff1d(np.flatnonzero(weight), train)
    assert (len(train), len(test), len(set(model.errors_))) == (24, 8, 3)
    start = model.estimators_[1]
    expected = Ridge().fit(start[:-1].transform(X[train]), y[train], weight[train])
    assert start[-1].coef_ == pytest.approx(expected.coef_)
    error = mean_squared_error(y[test], start.predict(X[test]), sample_weight=weight[test])
    assert model.errors_[1] == pytest.approx(error)


def test_a_precomputed_kernel_with_held_out_rows():
    options = {"n_starts": 2, "validation_fraction": 0.3, "random_state": 0}
    gram, labels = FLOWERS @ FLOWERS.T, CODES == 2
    stored = MultiStartClassifier(SVC(kernel="precomputed", tol=1e-8), **options).fit(gram, labels)
    direct = MultiStartClassifier(SVC(kernel="linear", tol=1e-8), **options).fit(FLOWERS, labels)
    expected = direct.decision_function(FLOWERS[::3])
    np.testing.assert_allclose(stored.decision_function(gram[::3]), expected, atol=1e-4)
    with pytest.raises(ValueError, match="150 training rows"):
        stored.predict(np.hstack([gram, gram]))


@pytest.mark.parametrize(
    ("estimator", "message"), [(KNeighborsClassifier(), "no random_state"), (STUMP, "a classifier")]
)
def test_an_unsuitable_estimator_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        MultiStartClassifier(estimator).fit(FLOWERS, CODES)


@pytest.mark.parametrize(("fitted", "later"), [("average", "best"), ("best", "average")])
def test_a_change_of_combine_waits_for_the_next_fit(fitted, later):
    rows = np.random.default_rng(0).normal(size=(60, 3))
    model = MultiStartClassifier(Perceptron(), combine=fitted, random_state=0)
    before = model.fit(rows, np.arange(60) % 3).predict(rows)
    assert model.set_params(combine=later).predict(rows).tolist() == before.tolist()
    assert hasattr(model, "decision_function") == (fitted == "best")
