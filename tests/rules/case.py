"""How an estimator is held to the rules. Each module lists its `CASES` under ``families/``."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from skcourse._compat.twins import module_of_twin

OUTPUTS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def unchanged(model, scale):
    """The `rescaled` of an estimator that needs no help to ignore the unit of X."""
    return model


@dataclass(frozen=True)
class Case:
    estimator: BaseEstimator
    label: str = ""  # tells apart the cases of one class
    is_shared: bool = False  # whether a twin's namesake takes the settings of this further case too
    ignores_origin: bool = False  # whether adding a constant to X changes nothing
    rescaled: Callable | None = None  # (model, s) -> the model that does on s·X what it did on X
    stochastic: bool = False  # whether weights equal repeats only in expectation
    keeps_float32: bool = False  # whether it computes in float32 on float32 input
    tolerance: float = 1e-7  # for answers that are equal in exact arithmetic
    make_data: Callable | None = None  # (n_rows, seed) -> X of small whole numbers, y
    too_large: Callable | None = None  # () -> (model, X, y) beyond a documented limit
    slow_fit: Callable | None = None  # () -> (model, X, y) whose fit and answers take seconds
    many_rows: int = 5000  # for the memory rule; its n × n matrix would take 200 MB

    @property
    def name(self):
        return "-".join(filter(None, [type(self.estimator).__name__, self.label]))

    @property
    def twin(self):
        """The scikit-learn class that it stands in for."""
        name = type(self.estimator).__name__
        if (module := module_of_twin(name)) and (self.is_shared or not self.label):
            return getattr(import_module(f"sklearn.{module}"), name)
        return None

    @property
    def takes_weights(self):
        return has_fit_parameter(self.estimator, "sample_weight")

    def has(self, parameter):
        return parameter in self.estimator.get_params(deep=False)

    def new(self, **parameters):
        model = clone(self.estimator)
        seeds = [name for name in model.get_params() if name.endswith("random_state")]
        return model.set_params(**{**dict.fromkeys(seeds, 0), **parameters})

    def data(self, n_rows=60, seed=0):
        """Whole numbers, which every dtype and every offset up to 1e9 holds exactly."""
        if self.make_data:
            return self.make_data(n_rows, seed)
        rng = np.random.default_rng(seed)
        is_binary = is_classifier(self.estimator) and not self._is_multiclass
        labels = np.arange(n_rows) % (2 if is_binary else 3)
        centres = np.array([[30, 30, 60], [80, 40, 40], [50, 90, 60]])
        X = np.rint(centres[labels] + 9 * rng.normal(size=(n_rows, 3))).clip(0, 127)
        if is_regressor(self.estimator):
            return X, np.sin(X[:, 0] / 20) + X[:, 1] / 50 + 0.1 * rng.normal(size=n_rows)
        return X, labels

    def fitted(self, **parameters):
        return self.new(**parameters).fit(*self.data())

    def queries(self):
        return self.data(20, seed=1)[0]

    @property
    def _is_multiclass(self):
        return get_tags(self.estimator).classifier_tags.multi_class


def outputs(model, X):
    """Everything that a fitted model can say about X."""
    found = {name: np.asarray(getattr(model, name)(X)) for name in OUTPUTS if hasattr(model, name)}
    return found or {"kneighbors": model.kneighbors(X)[0]}


@contextmanager
def naming(what):
    """Say which round of a loop has failed."""
    try:
        yield
    except Exception as error:
        error.add_note(f"With {what}")
        raise


def assert_same(actual, expected, tolerance=0.0):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        if values.dtype.kind == "f":
            size = np.abs(values[np.isfinite(values)]).max(initial=0.0)
            np.testing.assert_allclose(actual[name], values, 0, tolerance * size, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], values, err_msg=name)
