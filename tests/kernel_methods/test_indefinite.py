"""Any symmetric matrix in place of a Gram matrix gives numbers, or an error that says why not."""

import numpy as np
import pytest

from skcourse.kernel_methods import (
    KernelPerceptronClassifier,
    KernelTikhonovRegressor,
    MercerFeatures,
)

MODELS = {
    "ridge": lambda flag: KernelTikhonovRegressor(fit_intercept=flag),
    "mercer": lambda flag: MercerFeatures(center=flag),
    "perceptron": lambda flag: KernelPerceptronClassifier(
        fit_intercept=flag, max_iter=8, shuffle=False
    ),
}


def indefinite(rng):
    """Small whole numbers, among which K + αI is often exactly singular."""
    n = rng.integers(2, 5)
    if rng.random() < 0.25:
        settings = {"kernel": str(rng.choice(["sigmoid", "poly"])), "gamma": 1, "coef0": -1}
        return rng.integers(-3, 4, (n, 1)), settings
    upper = np.triu(rng.integers(-2, 3, (n, n)))
    return (upper + np.triu(upper, 1).T) * rng.choice([1, 1, 1e150, 1e307]), {
        "kernel": "precomputed"
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", MODELS)
def test_no_nan_and_no_bare_arithmetic_error(name):
    rng, refusals = np.random.default_rng(0), []
    for trial in range(200):
        X, settings = indefinite(rng)
        model = MODELS[name](trial % 2 == 0).set_params(**settings)
        try:
            model.fit(X, np.arange(len(X)) % 2, rng.choice([1, 1, 1, 2], len(X)))
            answers = getattr(model, "transform", None) or model.predict
            assert np.isfinite(answers(X)).all()
        except ValueError as error:
            refusals.append(error)
            continue
        fitted = [value for value in vars(model).values() if isinstance(value, float | np.ndarray)]
        assert not any(np.isnan(value).any() for value in fitted)
    assert len(refusals) < 60
    assert all(type(error) is ValueError and "kernel" in str(error) for error in refusals)
