import numpy as np

from skcourse.neural_network import MLPClassifier, MLPRegressor
from tests.rules.case import Case


def noise(n_rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 50)), rng.integers(0, 2, n_rows)


def endless(cls, **parameters):
    model = cls(hidden_layer_sizes=(300, 300), max_iter=10**6, error_tol=0.0, **parameters)
    return lambda: (model, *noise(20_000))


# Small networks, with stopping rules that the unscaled rows of these tests can meet.
ADAM = {"hidden_layer_sizes": 12, "learning_rate_init": 0.01, "tol": 1e-3, "max_iter": 2000}
LBFGS = {"hidden_layer_sizes": 12, "solver": "lbfgs", "relative_tol": 0.01, "max_iter": 2000}

CASES = [
    Case(
        MLPClassifier(**ADAM),
        keeps_float32=True,
        slow_fit=endless(MLPClassifier, batch_size=1),
    ),
    Case(
        MLPRegressor(**LBFGS),
        slow_fit=endless(MLPRegressor, solver="lbfgs"),
    ),
    Case(
        MLPRegressor(**ADAM),
        "adam",
        keeps_float32=True,
        slow_fit=endless(MLPRegressor),
    ),
]
