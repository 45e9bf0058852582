import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV

from skcourse.kernels import Fisher, _fisher
from skcourse.svm import SVC

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 2)) @ [[1, 0.5], [0, 2]] + np.repeat([[0, 0], [2, 1]], [60, 30], axis=0)

SYMMETRIC = [np.diag([1.0, 0]), np.diag([0, 1.0]), np.array([[0, 1.0], [1, 0]])]
DIRECTIONS = {"full": SYMMETRIC, "tied": SYMMETRIC, "diag": SYMMETRIC[:2], "spherical": [np.eye(2)]}


def by_definition(mixture, points):
    """UᵀI⁻¹U with numerical gradients, and I by quadrature over each component in turn."""
    kind, directions = mixture.covariance_type, np.array(DIRECTIONS[mixture.covariance_type])
    own = [mixture.covariances_] * 2 if kind == "tied" else mixture.covariances_
    covariances = [c if np.ndim(c) == 2 else c * np.eye(2) for c in own]
    size = 5 + len(directions) * (1 if kind == "tied" else 2)

    def log_joint(step, x):
        weights = softmax(np.log(mixture.weights_) + np.array([step[0], 0]))
        means = mixture.means_ + step[1:5].reshape(2, 2)
        changes = np.tensordot(np.resize(step[5:], (2, len(directions))), directions, 1)
        parts = zip(weights, means, covariances + changes, strict=True)
        return np.array([np.log(w) + multivariate_normal(m, c).logpdf(x) for w, m, c in parts])

    def gradient(function):
        return np.array([function(h) - function(-h) for h in 1e-5 * np.eye(size)]) / 2e-5

    nodes, masses = np.polynomial.hermite_e.hermegauss(3)
    grid, masses = np.dstack(np.meshgrid(nodes, nodes)).reshape(9, 2), np.outer(masses, masses)
    information = 0
    for k in range(2):
        x = mixture.means_[k] + grid @ np.linalg.cholesky(covariances[k]).T
        scores = gradient(lambda step, x=x, k=k: log_joint(step, x)[k])
        information += mixture.weights_[k] * (scores * masses.ravel() / masses.sum()) @ scores.T
    return gradient(lambda step: np.logaddexp(*log_joint(step, points))), information


@pytest.mark.parametrize("kind", DIRECTIONS)
def test_it_is_the_inner_product_of_whitened_gradients(kind):
    mixture, points = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X), X[::10]
    scores, information = by_definition(mixture, points)
    for gradients, chosen in [("all", slice(None)), ("means", slice(1, 5))]:
        expected = scores[chosen].T @ np.linalg.solve(information[chosen, chosen], scores[chosen])
        assert_allclose(Fisher(mixture, gradients=gradients)(points), expected, atol=1e-5)


@pytest.fixture(scope="module")
def mixture():
    return GaussianMixture(2, random_state=0).fit(X)


def test_the_mixture_stays_fitted_through_clones_searches_and_pickles(mixture):
    assert_allclose(
        pickle.loads(pickle.dumps(clone(2 * Fisher(mixture))))(X), 2 * Fisher(mixture)(X)
    )
    grid = {"kernel__gradients": ["means", "all"], "kernel__mixture": [FrozenEstimator(mixture)]}
    search = GridSearchCV(SVC(kernel=Fisher(mixture)), grid, cv=3, error_score="raise")
    assert_allclose(
        search.fit(X, mixture.predict(X)).best_estimator_.kernel_(X),
        Fisher(mixture, gradients=search.best_params_["kernel__gradients"])(X),
    )
    with pytest.raises(ValueError, match="mixture__n_components"):
        Fisher(mixture).set_params(mixture__n_components=3)


def test_a_point_far_from_every_component_is_finite(mixture):
    assert Fisher(mixture)([[1e6, -1e6]]).item() > 1e20


def test_what_it_cannot_do_is_explained(mixture, monkeypatch):
    with pytest.raises(ValueError, match="fitted"):
        Fisher(GaussianMixture())(X)
    with pytest.raises(ValueError, match="fitted on 2 columns"):
        Fisher(mixture)(X[:, :1])
    monkeypatch.setattr(_fisher, "MAX_SCORES", 90 * 12 - 1)
    with pytest.raises(ValueError, match=r"90 × 12\. Use"):
        Fisher(mixture)(X)
