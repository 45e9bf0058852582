import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skcourse.kernels import Fisher, _markov
from skcourse.svm import SVC

hmm = pytest.importorskip("hmmlearn.hmm")

KINDS = ["categorical", "poisson", "full", "tied", "diag", "spherical"]
FULL = np.array([[[1.0, 0.4], [0.4, 2.0]], [[0.7, -0.2], [-0.2, 0.5]]])
COVARIANCES = {
    "full": FULL,
    "tied": FULL[0],
    "diag": FULL.diagonal(axis1=1, axis2=2).copy(),
    "spherical": np.array([1.0, 0.6]),
}
SYMMETRIC = [np.diag([1.0, 0]), np.diag([0, 1.0]), np.array([[0, 1.0], [1, 0]])]
SHARES = np.array([0.6, 0.4])  # of the time in each state, from the start on


def model_of(kind):
    if kind == "categorical":
        model = hmm.CategoricalHMM(2)
        model.emissionprob_ = np.array([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6]])
    elif kind == "poisson":
        model = hmm.PoissonHMM(2)
        model.lambdas_ = np.array([[1.0, 4.0], [3.0, 2.0]])
    else:
        model = hmm.GaussianHMM(2, covariance_type=kind)
        model.means_, model.covars_ = np.array([[0.0, 1.0], [1.5, 0.0]]), COVARIANCES[kind]
    model.startprob_, model.transmat_ = SHARES.copy(), np.array([[0.8, 0.2], [0.3, 0.7]])
    return model


def sequences(model):
    return [deepcopy(model).sample(length, random_state=length)[0] for length in (9, 1, 30, 2, 14)]


def parameter_blocks(kind):
    """Each block's attribute, its directions of change, and the information along those."""
    model = model_of(kind)

    def in_state(k, directions):
        return [np.multiply.outer(np.eye(2)[k], direction) for direction in directions]

    def multinomial(chances):
        directions = np.eye(len(chances))[1:] - np.eye(len(chances))[0]
        return directions, directions / chances @ directions.T

    def of_covariance(k, directions):
        own = np.linalg.inv(
            FULL[k] if kind in ("full", "tied") else COVARIANCES[kind][k] * np.eye(2)
        )
        return np.array([[np.trace(own @ a @ own @ b) / 2 for a in directions] for b in directions])

    yield "startprob_", *multinomial(model.startprob_)
    if kind == "tied":
        yield "covars_", SYMMETRIC, of_covariance(0, SYMMETRIC)
    for k, share in enumerate(SHARES):
        for name in ("transmat_", "emissionprob_")[: 1 + (kind == "categorical")]:
            directions, information = multinomial(getattr(model, name)[k])
            yield name, in_state(k, directions), share * information
        if kind == "poisson":
            yield "lambdas_", in_state(k, np.eye(2)), share * np.diag(1 / model.lambdas_[k])
        elif kind != "categorical":
            own = {"full": FULL[k], "tied": FULL[0]}.get(kind)
            own = COVARIANCES[kind][k] * np.eye(2) if own is None else own
            yield "means_", in_state(k, np.eye(2)), share * np.linalg.inv(own)
        if kind in ("full", "diag", "spherical"):
            stored = {"full": SYMMETRIC, "diag": np.eye(2), "spherical": [1.0]}[kind]
            matrices = SYMMETRIC if kind == "full" else [one * np.eye(2) for one in stored]
            yield "covars_", in_state(k, stored), share * of_covariance(k, matrices)


def by_finite_differences(kind, X, names=None):
    def log_likelihoods(name, step):
        model = model_of(kind)
        setattr(model, name, step + (COVARIANCES[kind] if name == "covars_" else vars(model)[name]))
        return np.array([model.score(one) for one in X])

    gram = 0
    for name, directions, information in parameter_blocks(kind):
        if names is None or name in names:
            steps = 1e-6 * np.array(directions)
            U = (
                np.array([log_likelihoods(name, h) - log_likelihoods(name, -h) for h in steps])
                / 2e-6
            )
            gram += U.T @ np.linalg.solve(information, U)
    return gram


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_inner_product_of_whitened_gradients(kind):
    X = sequences(model_of(kind))
    assert_allclose(Fisher(model_of(kind))(X), by_finite_differences(kind, X), atol=1e-4)
    expected = by_finite_differences(kind, X, ["means_", "lambdas_", "emissionprob_"])
    assert_allclose(Fisher(model_of(kind), gradients="means")(X), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_model_that_hmmlearn_has_fitted(kind):
    X = sequences(model_of(kind))
    model = hmm.GaussianHMM(2, kind, n_iter=3, random_state=0).fit(np.vstack(X), [*map(len, X)])
    by_hand = hmm.GaussianHMM(2, "full")
    by_hand.covars_ = model.covars_[[0, -1]]
    for name in ("startprob_", "transmat_", "means_"):
        setattr(by_hand, name, getattr(model, name))
    assert_allclose(Fisher(model, gradients="means")(X), Fisher(by_hand, gradients="means")(X))


def test_containers_and_batches_change_nothing(monkeypatch):
    kernel = Fisher(model_of("categorical"))
    X = np.random.default_rng(0).integers(0, 3, (6, 5))
    expected = kernel(list(X[:, :, None]))
    monkeypatch.setattr(_markov, "_OBSERVATIONS_AT_ONCE", 7)
    for same in (X, X.tolist(), X[:, :, None]):
        assert_allclose(pickle.loads(pickle.dumps(clone(kernel)))(same), expected)


def test_a_long_sequence_does_not_underflow():
    X = [model_of("categorical").sample(2000, random_state=0)[0]]
    assert_allclose(
        Fisher(model_of("categorical"))(X), by_finite_differences("categorical", X), 1e-5
    )


def test_an_svm_tells_sequences_apart_by_their_transitions_alone():
    model, restless = model_of("categorical"), model_of("categorical")
    model.emissionprob_ = restless.emissionprob_ = np.array([[0.9, 0.1, 0], [0, 0.1, 0.9]])
    restless.transmat_ = np.array([[0.4, 0.6], [0.9, 0.1]])
    X = [(model, restless)[k % 2].sample(100 + k, random_state=k)[0] for k in range(30)]
    assert cross_val_score(SVC(kernel=Fisher(model)), X, np.arange(30) % 2).min() == 1


@pytest.mark.parametrize(
    ("kind", "bad", "message"),
    [
        ("categorical", [0, 3], "below 3"),
        ("categorical", [0.5], "whole numbers"),
        ("categorical", [], "no sequence"),
        ("categorical", "abc", "no sequence"),
        ("poisson", [[1, -1]], "whole numbers"),
        ("diag", [[1, 2, 3]], r"\(length, 2\)"),
        ("diag", [[1, np.nan]], "finite"),
    ],
)
def test_a_bad_sequence_is_named(kind, bad, message):
    with pytest.raises(ValueError, match=f"5.*{message}"):
        Fisher(model_of(kind))([*sequences(model_of(kind)), bad])


def test_an_impossible_sequence_and_an_unusable_model_are_refused():
    model = model_of("categorical")
    model.emissionprob_ = np.array([[0.5, 0.5, 0], [0.2, 0.8, 0]])
    with pytest.raises(ValueError, match=r"1.* has probability 0"):
        Fisher(model)([[0, 1], [1, 2, 0]])
    for unusable in (hmm.GaussianHMM(2), hmm.GMMHMM(2)):
        with pytest.raises(ValueError, match="fitted"):
            Fisher(unusable)([[0, 1]])
