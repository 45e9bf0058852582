"""Kernel density estimation. Each race is a fit and the densities at the queries."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn import neighbors

from benchmarks.job import Job, Race, optional
from skcourse.density import ConditionalDensity, KernelDensity


def normal(n_rows, n_queries, n_columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_columns)), rng.normal(size=(n_queries, n_columns))


def densities(model, X, queries):
    return np.exp(model.fit(X).score_samples(queries))


def relative_difference(ours, theirs):
    return f"within {np.max(np.abs(ours - theirs)) / ours.max():.0e} of the peak"


def gaussian_race(n_columns):
    """The rows are whitened, so that SciPy's window, which follows their covariance, is round."""
    X, queries = normal(20_000, 5000, n_columns)
    X = X @ np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(X.T)))).T
    h = len(X) ** (-1 / (n_columns + 4))
    peers = {
        "scikit-learn": partial(densities, neighbors.KernelDensity(bandwidth=h), X, queries),
        "gaussian_kde": lambda: stats.gaussian_kde(X.T, h)(queries.T),
    }
    ours = partial(densities, KernelDensity(bandwidth=h), X, queries)
    return Race(ours, peers, relative_difference)


def epanechnikov_race():
    X, queries = normal(200_000, 5000, 2)
    options = {"kernel": "epanechnikov", "bandwidth": 0.3}  # what Scott's rule gives
    return Race(
        partial(densities, KernelDensity(**options), X, queries),
        {"scikit-learn": partial(densities, neighbors.KernelDensity(**options), X, queries)},
        relative_difference,
    )


def binned_race():
    """The agreement is each side's largest error, measured against the exact sums."""
    X, h = normal(1_000_000, 0, 1)[0], 0.065
    grid = np.linspace(X.min() - 3 * h, X.max() + 3 * h, 4096)[:, None]
    exact = densities(KernelDensity(bandwidth=h), X, grid[::16])
    peers = {}
    if kdepy := optional("KDEpy"):
        peers["KDEpy"] = lambda: kdepy.FFTKDE(bw=h).fit(X[:, 0]).evaluate(grid[:, 0])

    def errors(*results):
        found = [
            f"{np.abs(result[::16] - exact).max():.0e}" for result in results if np.ndim(result)
        ]
        return "error " + " against ".join(found)

    return Race(partial(densities, KernelDensity(bandwidth=h, rtol=1e-4), X, grid), peers, errors)


def memory_race():
    X, queries = normal(200_000, 50_000, 2)
    return Race(
        partial(densities, KernelDensity(bandwidth=0.03), X, queries),
        outcome=lambda ours: f"mean log density {np.log(ours).mean():.2f}",
    )


def noisy_wave(n_rows):
    x, noise = normal(n_rows, 0, 2)[0].T
    return x[:, None], np.sin(2 * x) + 0.3 * noise


def conditional_race():
    (X, y), peers = noisy_wave(1000), {}
    if module := optional("statsmodels.nonparametric.kernel_density"):
        fit = partial(module.KDEMultivariateConditional, [y], [X[:, 0]], "c", "c", "cv_ml")
        peers["statsmodels"] = lambda: fit().pdf()
    return Race(
        lambda: np.exp(ConditionalDensity().fit(X, y).score_samples(X, y)),
        peers,
        relative_difference,
    )


def interval_race(n_rows):
    """Ten times the rows may take a hundred times as long, and ten times the memory."""
    X, y = noisy_wave(n_rows)
    queries, targets = X[::10], y[::10]
    return Race(
        lambda: ConditionalDensity().fit(X, y).predict_quantiles(queries, [0.05, 0.95]).T,
        outcome=lambda ends: f"{np.mean((ends[0] < targets) & (targets < ends[1])):.0%} inside",
    )


def jobs():
    for n_columns in (1, 3, 10):
        yield Job(
            f"Gaussian KDE, 20,000 × {n_columns}, 5,000 queries",
            partial(gaussian_race, n_columns),
            {"scikit-learn": 30, "gaussian_kde": 10},
        )
    yield Job(
        "Epanechnikov KDE, 200,000 × 2, 5,000 queries", epanechnikov_race, {"scikit-learn": 10}
    )
    yield Job("binned KDE, 1,000,000 × 1", binned_race, {"KDEpy": 1})
    yield Job(
        "conditional density with its search, 1,000 × 1", conditional_race, {"statsmodels": 50}
    )
    for n_rows in (2000, 20_000):
        name = f"conditional density and intervals, {n_rows:,} × 1, {n_rows // 10:,} queries"
        yield Job(name, partial(interval_race, n_rows))
    yield Job("KDE memory, 200,000 × 2, 50,000 queries", memory_race)
