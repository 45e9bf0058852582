"""Kernel regression with the Gaussian window, against statsmodels' KernelReg."""

from functools import partial

import numpy as np

from benchmarks.job import Job, Race, largest_difference, optional
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor

SMOOTHERS = {"lc": NadarayaWatsonRegressor, "ll": partial(LocalLinearRegressor, ridge=0)}


def wave(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, np.sin(2 * X).sum(axis=1) + 0.3 * rng.normal(size=n_rows)


def kernel_reg(X, y, kind, bandwidth):
    module = optional("statsmodels.nonparametric.kernel_regression")
    return module.KernelReg(y, X, "c" * X.shape[1], kind, bandwidth)


def if_installed(call):
    return {"statsmodels": call} if optional("statsmodels") else {}


def predict_race(kind, n_rows, n_queries, n_columns):
    (X, y), queries = wave(n_rows, n_columns), wave(n_queries, n_columns, seed=1)[0]
    bandwidth = np.full(n_columns, 0.3 * np.sqrt(n_columns))
    return Race(
        lambda: SMOOTHERS[kind](bandwidth=bandwidth).fit(X, y).predict(queries),
        if_installed(lambda: kernel_reg(X, y, kind, bandwidth).fit(queries)[0]),
        largest_difference,
    )


def search_race(kind, n_rows, n_columns):
    X, y = wave(n_rows, n_columns)
    return Race(
        lambda: SMOOTHERS[kind]().fit(X, y).bandwidth_,
        if_installed(lambda: kernel_reg(X, y, kind, "cv_ls").bw),
        lambda ours, theirs: f"h within {np.max(np.abs(ours / np.abs(theirs) - 1)):.1%}",
    )


def categories_race():
    """The fits differ where statsmodels lets λ pass (c − 1) / c, and so favours a mismatch."""
    X, y = wave(500, 1)
    codes = np.random.default_rng(1).integers(0, 3, (500, 2))
    X, y = np.column_stack([X, codes]), y + 0.5 * (codes[:, 0] == 1)
    module = optional("statsmodels.nonparametric.kernel_regression")
    return Race(
        lambda: NadarayaWatsonRegressor(categorical_features=[1, 2]).fit(X, y).predict(X),
        if_installed(lambda: module.KernelReg(y, X, "cuu", "lc", "cv_ls").fit()[0]),
        largest_difference,
    )


def lowess_race():
    X, y = wave(5000, 1)
    y[:150] += 10
    module = optional("statsmodels.nonparametric.smoothers_lowess")
    model = SMOOTHERS["ll"](kernel="tricube", bandwidth="adaptive", n_neighbors=500, robust=True)
    return Race(
        lambda: model.fit(X, y).predict(X),
        if_installed(lambda: module.lowess(y, X[:, 0], 0.1, return_sorted=False)),
        largest_difference,
    )


def analysis_race(n_rows):
    """Ten times the rows may take a hundred times as long, and ten times the memory."""
    X, y = wave(n_rows, 1)
    X = np.column_stack([X, np.arange(n_rows) % 3])
    model = LocalLinearRegressor(
        degree=2, bandwidth=[0.3, 0.3], robust=True, categorical_features=[1]
    )
    return Race(
        lambda: (model.fit(X, y).gradient(X), model.confidence_band(X), model.effective_dof_),
        outcome=lambda ours: f"{ours[2]:.1f} effective parameters",
    )


def memory_race():
    (X, y), (queries, targets) = wave(200_000, 3), wave(50_000, 3, seed=1)
    return Race(
        lambda: NadarayaWatsonRegressor(bandwidth=0.1).fit(X, y).score(queries, targets),
        outcome=lambda score: f"R² = {score:.3f}",
    )


def jobs():
    for n_queries, n_columns in ((5000, 1), (2000, 3), (500, 10)):
        name = f"Nadaraya–Watson predict, 20,000 × {n_queries:,} × {n_columns}"
        race = partial(predict_race, "lc", 20_000, n_queries, n_columns)
        yield Job(name, race, {"statsmodels": 50})
    for n_rows, n_columns in ((1000, 1), (500, 3)):
        name = f"Nadaraya–Watson bandwidth search, {n_rows:,} × {n_columns}"
        yield Job(name, partial(search_race, "lc", n_rows, n_columns), {"statsmodels": 100})
    yield Job("local linear predict, 20,000 × 500 × 3", partial(predict_race, "ll", 20_000, 500, 3))
    yield Job("local linear bandwidth search, 500 × 1", partial(search_race, "ll", 500, 1))
    yield Job("bandwidth search with categories, 500 × 3", categories_race, {"statsmodels": 50})
    yield Job("robust local linear as lowess, 5,000 × 1", lowess_race, {"statsmodels": 1})
    for n_rows in (2000, 20_000):
        name = f"robust parabola with a category, slopes and band, {n_rows:,} × 2"
        yield Job(name, partial(analysis_race, n_rows))
    yield Job("Nadaraya–Watson memory, 200,000 × 50,000 × 3", memory_race)
