"""Both twins against scikit-learn's networks, over random options and small awkward inputs.

The draws avoid only what docs/differences.md lists.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neural_network as built_in
from sklearn.utils.validation import has_fit_parameter

from skcourse import neural_network as ours

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HAS_WEIGHTS = has_fit_parameter(built_in.MLPRegressor, "sample_weight")  # as has "poisson"
OPTIONS = {
    "hidden_layer_sizes": [(), 1, 7, (3, 1), [9, 2, 5], np.array([17])],
    "activation": ["identity", "logistic", "tanh", "relu"],
    "solver": ["sgd", "sgd", "adam", "adam", "lbfgs"],
    "alpha": [0, 1e-4, 0.5],
    "batch_size": ["auto", 1, 3, 16, 1000],
    "learning_rate": ["constant", "invscaling", "adaptive"],
    "learning_rate_init": [1e-4, 3e-3],
    "power_t": [0, 0.5, 2],
    "max_iter": [1, 3, 7],
    "shuffle": [True, False],
    "tol": [1e-4, 0.05],
    "n_iter_no_change": [1, 2, np.inf],
    "momentum": [0, 0.5, 0.9],
    "nesterovs_momentum": [True, False],
    "beta_1": [0, 0.9],
    "beta_2": [0.5, 0.999],
    "epsilon": [1e-6, 0.1],
}
AWKWARD = [
    lambda X: X,
    lambda X: X[:, :1],
    lambda X: np.rint(X).astype(int),
    lambda X: X > 0,
    lambda X: np.hstack([X, X, np.zeros_like(X), np.ones_like(X)]),
    lambda X: X[np.arange(len(X)) // 2],
    lambda X: X * 1e-9,
    lambda X: X.astype(np.float32),
]
CONTAINERS = [np.asarray, np.asfortranarray, pd.DataFrame, sparse.csr_matrix, sparse.csc_array]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_labels(rng, n_rows):
    if rng.random() < 0.25:
        return rng.integers(2, size=(n_rows, rng.integers(2, 5)))
    names = pick(rng, [[True, False], [5, -1, 0], ["b", "a"], list("edcba"), [2.0, 1.0, 7.0]])
    return np.array(names)[rng.permutation(n_rows) % len(names)]


def draw_numbers(rng, n_rows, options):
    if HAS_WEIGHTS and rng.random() < 0.2:
        options |= {"loss": "poisson", "learning_rate_init": 1e-4}
        return rng.poisson(1.0, n_rows)
    if options["solver"] != "lbfgs" and rng.random() < 0.3:
        options["alpha"] *= options["n_iter_no_change"] == np.inf
        return rng.normal(size=(n_rows, 3))
    return pick(rng, [rng.normal(size=n_rows), np.zeros(n_rows), rng.integers(3, size=(n_rows, 1))])


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
@pytest.mark.parametrize("seed", range(100))
def test_the_twins_agree(name, seed):
    rng, is_classifier = np.random.default_rng([seed, len(name)]), name == "MLPClassifier"
    options = {key: pick(rng, values) for key, values in OPTIONS.items()}
    n_rows, is_lbfgs = pick(rng, [1 + is_classifier, 3, 8, 33]), options["solver"] == "lbfgs"
    rows = pick(rng, AWKWARD)(rng.normal(size=(n_rows, 4)))
    X, is_single = pick(rng, CONTAINERS)(rows), rows.dtype == np.float32
    y = draw_labels(rng, n_rows) if is_classifier else draw_numbers(rng, n_rows, options)
    is_one_batch = is_lbfgs or options["batch_size"] in ("auto", 1000)
    weights = [rng.uniform(0.5, 3, n_rows)] * (HAS_WEIGHTS and is_one_batch and rng.random() < 0.5)
    is_incremental = not is_lbfgs and rng.random() < 0.3
    if is_lbfgs:  # line searches magnify rounding errors
        options["max_iter"] = min(options["max_iter"], 3)

    mine, theirs = (getattr(home, name)(**options, random_state=seed) for home in (ours, built_in))
    for model in (mine, theirs):
        if is_incremental:
            classes = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
            for _ in range(2):
                model.partial_fit(X, y, *weights, **{"classes": classes} if is_classifier else {})
        else:
            model.fit(X, y, *weights)

    def assert_close(found, expected):
        close = 1e-3 if is_single else 1e-6 if is_lbfgs else 1e-9
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=close, atol=close)

    for attribute in ("n_layers_", "n_outputs_", "n_features_in_", "out_activation_"):
        assert getattr(mine, attribute) == getattr(theirs, attribute)
    assert mine.n_iter_ == max(theirs.n_iter_, 1)
    assert_close(mine.loss_, theirs.loss_)
    if not is_lbfgs:
        assert mine.t_ == theirs.t_
        assert_close(mine.loss_curve_, theirs.loss_curve_)
    for attribute in ("coefs_", "intercepts_"):
        for found, expected in zip(
            getattr(mine, attribute), getattr(theirs, attribute), strict=True
        ):
            assert is_lbfgs or found.dtype == expected.dtype
            assert_close(found, expected)
    method = "predict_proba" if is_classifier else "predict"
    found, expected = getattr(mine, method)(X), getattr(theirs, method)(X)
    assert is_lbfgs or found.dtype == expected.dtype
    assert_close(found, expected)
    if is_classifier:
        np.testing.assert_array_equal(mine.classes_, theirs.classes_)
        np.testing.assert_array_equal(mine.predict(X), theirs.predict(X))
