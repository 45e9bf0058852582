import numpy as np
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from skcourse.svm import SVC
from skcourse.svm._platt import couple


@pytest.mark.parametrize("seed", range(5))
def test_the_most_probable_class_is_the_predicted_one(seed):
    X, queries = np.arange(8.0)[:, None], np.linspace(-2, 9, 45)[:, None]
    model = SVC(probability=True, random_state=seed).fit(X, [0, 0, 1, 1, 2, 2, 3, 3])
    probabilities = model.predict_proba(queries)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(queries))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(queries)), probabilities)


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


def test_a_class_of_one_row_gets_probabilities():
    X, y = np.arange(11.0)[:, None], [0] * 5 + [1] * 5 + [2]
    probabilities = SVC(C=100, probability=True, random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), y)
