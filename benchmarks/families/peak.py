"""The inner loops as a share of the processor's peak, which a large BLAS product stands for.

The peer does as many multiplications and additions as the inner products take, in one square
product. So the ratio is the share, and the exponentials and the selection count against us.
"""

from functools import partial

import numpy as np

import skcourse
from benchmarks.job import Job, Race

N_ROWS, N_QUERIES = 20_000, 10_000


def race(n_columns, dtype):
    rng = np.random.default_rng(0)
    X, queries = (rng.normal(size=(n, n_columns)) for n in (N_ROWS, N_QUERIES))
    if dtype is np.float64:
        model = skcourse.SVR(C=1e-3, epsilon=0).fit(X, rng.normal(size=N_ROWS))
        ours, n_rows = partial(model.predict, queries), len(model.support_)
    else:
        ours, n_rows = partial(skcourse.NearestNeighbors().fit(X).kneighbors, queries), N_ROWS
    side = round((n_rows * N_QUERIES * n_columns) ** (1 / 3))
    A, B, out = rng.normal(size=(3, side, side)).astype(dtype)
    return Race(ours, {f"BLAS, {dtype.__name__}": partial(np.matmul, A, B, out=out)})


def jobs():
    for n_columns in (20, 100):
        yield Job(
            f"Gaussian kernel sums, {n_columns} columns", partial(race, n_columns, np.float64)
        )
        yield Job(f"k-NN tiles, {n_columns} columns", partial(race, n_columns, np.float32))
