import numpy as np
import pytest
from scipy.special import softmax
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from skcourse.svm import SVC
from skcourse.svm._platt import couple

# LIBSVM couples the pairs by an iteration, which it stops within about this of the answer.
COUPLING = 6e-3


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="the built-in has none")
@pytest.mark.parametrize(
    "settings",
    [{}, {"class_weight": "balanced"}, {"kernel": "linear"}, {"solver": "qp"}, {"C": 1e-3}],
    ids=str,
)
@pytest.mark.parametrize("counts", [(70, 12), (40, 25, 9, 30), (5, 5, 1)], ids=str)
def test_one_seed_gives_the_probabilities_of_the_built_in(counts, settings):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = (rng.normal(size=(len(y), 3)) + np.eye(4, 3)[y] * 2).round(1)
    X[:3], y[:3] = X[3:6], y[3:6]  # copies, which the folds may part
    ours = SVC(probability=True, random_state=3, tol=1e-7, **settings).fit(X, y)
    shared = {name: value for name, value in ours.get_params().items() if hasattr(svm.SVC(), name)}
    theirs = svm.SVC(**shared).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=COUPLING)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(X)).sum(axis=1), 1)


def test_class_weights_leave_the_probabilities_calibrated():
    X, y = make_classification(4000, weights=[0.95], class_sep=0.8, random_state=0)
    model = SVC(class_weight="balanced", probability=True, random_state=0).fit(X[:3000], y[:3000])
    p = model.predict_proba(X[3000:])[:, 1]
    assert p.mean() == pytest.approx(0.06, abs=0.01)
    assert np.mean((p - y[3000:]) ** 2) == pytest.approx(0.048, abs=0.003)
    assert not np.isclose(p, 0.5, atol=1e-4).any()


def test_sample_weights_count_as_rows_in_the_sigmoid():
    X, y = make_classification(1500, 5, class_sep=0.3, random_state=0)
    weight = np.where(y, 1, 4)
    model = SVC(probability=True, random_state=0).fit(X, y, sample_weight=weight)
    mean = np.average(model.predict_proba(X)[:, 1], weights=weight)
    assert mean == pytest.approx(np.average(y, weights=weight), abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_approach_the_true_posterior(n_classes):
    rng = np.random.default_rng(0)
    centres, y = 1.3 * np.eye(n_classes), np.arange(1800) % n_classes
    X = centres[y] + rng.normal(size=(len(y), n_classes))
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - softmax(X @ centres.T, axis=1)).mean() < 0.025


def test_coupling_recovers_a_distribution_from_its_pairs():
    p = np.random.default_rng(0).dirichlet(np.ones(5), size=10)
    first, second = np.triu_indices(5, 1)
    np.testing.assert_allclose(couple((p[:, first] / (p[:, first] + p[:, second])).T, 5), p)


def test_probabilities_must_be_asked_for_before_the_fit():
    model = SVC().fit([[0], [1]], [0, 1])
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba([[0]])


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
def test_each_sigmoid_is_a_logistic_regression_on_held_out_decisions(kernel):
    """With many rows and a smooth kernel, those are close to the decisions on training rows."""
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = np.eye(3)[y] * [1, 2, 3] + rng.normal(size=(900, 3))
    model = SVC(kernel=kernel, gamma=0.02, probability=True, decision_function_shape="ovo")
    decisions = model.set_params(random_state=0).fit(X, y).decision_function(X)
    for pair, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.isin(y, [first, second])
        peer = LogisticRegression(C=1e6).fit(decisions[rows, pair, None], y[rows] == first)
        assert -model.probA_[pair] == pytest.approx(peer.coef_.item(), rel=0.2)
        assert -model.probB_[pair] == pytest.approx(peer.intercept_.item(), abs=0.15)
