"""Print the time and the peak memory of a fit with 2,000 landmarks, on up to a million rows.

Each size runs in a process of its own. The peak is that of the whole process, so it counts Python,
the libraries and the data.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.__main__ import format_seconds, print_row
from skcourse.kernel_methods import KernelTikhonovClassifier

SIZES = [250_000, 500_000, 1_000_000]
COLUMNS = ["Rows × 20", "Time", "Per million rows", "Peak MB", "Of which X", "Right, held out"]


def generated(n_rows, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, 20))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] > 0


def measure(n_rows):
    X, y = generated(n_rows, 0)
    start = time.perf_counter()
    model = KernelTikhonovClassifier(n_landmarks=2000, random_state=0).fit(X, y)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [
        f"{n_rows:,}",
        *map(format_seconds, [seconds, seconds * 1e6 / n_rows]),
        *(f"{size / 1e6:.0f}" for size in (peak, X.nbytes)),
        f"{model.score(*generated(50_000, 1)):.2%}",
    ]


def main() -> None:
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for row in pool.map(measure, SIZES):
            print_row(row)


if __name__ == "__main__":
    main()
