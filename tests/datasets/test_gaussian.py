import numpy as np
import pytest
from scipy import stats

from skcourse.datasets import GaussianClasses, make_gaussian_classes

TILTED = [[2.0, 0.8], [0.8, 1.0]]
POPULATIONS = {
    "shared": {"means": [[0, 0], [2, 1]], "covariances": TILTED, "priors": [3, 1]},
    "one inside the other": {"means": [[0, 0], [0, 0]], "covariances": [0.25, 3]},
    "three": {"means": [[0, 0], [2, 0], [0, 2]], "covariances": [TILTED, np.eye(2), TILTED]},
    "mixtures": {"means": np.random.default_rng(0).normal(size=(2, 10, 2)), "covariances": 0.2},
}


def joint_densities(bayes, X):
    classes = zip(bayes.priors, bayes.means, bayes.covariances, strict=True)
    return np.column_stack(
        [
            prior * np.mean([stats.multivariate_normal(m, spread).pdf(X) for m in means], axis=0)
            for prior, means, spread in classes
        ]
    )


@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.slow
def test_the_rate_is_the_integral_and_the_error_on_a_sample(name):
    X, y, bayes = make_gaussian_classes(50_000, random_state=0, **POPULATIONS[name])
    axis, step = np.linspace(-9, 9, 300, retstep=True)
    joint = joint_densities(bayes, np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2))
    integral = (joint.sum(axis=1) - joint.max(axis=1)).sum() * step**2
    assert bayes.error_rate == pytest.approx(integral, abs=1e-4)
    assert 1 - bayes.score(X, y) == pytest.approx(integral, abs=0.007)
    joint = joint_densities(bayes, X[:100])
    np.testing.assert_allclose(bayes.predict_proba(X[:100]), joint / joint.sum(axis=1)[:, None])


def test_the_sample_has_the_given_moments():
    X, y, _ = make_gaussian_classes(50_000, random_state=0, **POPULATIONS["shared"])
    assert y.mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_allclose(X[y == 1].mean(axis=0), [2, 1], atol=0.05)
    np.testing.assert_allclose(np.cov(X[y == 1].T), TILTED, atol=0.08)


def test_known_rates_and_far_rows():
    bayes = make_gaussian_classes()[2]
    assert bayes.error_rate == pytest.approx(stats.norm.cdf(-1), rel=1e-14)
    assert bayes.predict([[-1e4, 0], [1e4, 0]]).tolist() == [0, 1]
    assert GaussianClasses([[1], [1]], priors=[0.3, 0.7]).error_rate == pytest.approx(0.3)


def test_a_seed_fixes_the_rows():
    first, again, other = (make_gaussian_classes(random_state=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_samples": 0},
        {"means": [0, 1]},
        {"means": [[0, 1], [2]]},
        {"means": [[0], [np.nan]]},
        {"covariances": 0},
        {"covariances": [1, 1, 1]},
        {"covariances": [[1, 2], [2, 1]]},
        {"covariances": [[1, 0.5], [0, 1]]},
        {"priors": [1, 0]},
        {"priors": [1, 1, 1]},
    ],
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_gaussian_classes(**bad)


def test_queries_need_the_right_columns():
    with pytest.raises(ValueError, match="X has 1 columns"):
        make_gaussian_classes()[2].predict([[0.0]])
