"""What the first fit and prediction of a process cost, with an empty cache and with a full one."""

import os
import subprocess
import sys
import tempfile

from benchmarks.__main__ import format_seconds, print_row

ESTIMATORS = [
    "SVC",
    "KNeighborsClassifier",
    "KernelDensity",
    "NadarayaWatsonRegressor",
    "LMSRegressor",
    "PerceptronClassifier",
    "MLPClassifier",
    "ID3Classifier",
]

SCRIPT = """
import time, warnings
import numpy as np
import sklearn.svm

warnings.simplefilter("ignore")
X = np.random.default_rng(0).integers(0, 4, (1000, 12))
y = X[:, 0] > X[:, 1]
start = time.perf_counter()
from skcourse import {name}
times = [time.perf_counter() - start]
for _ in range(2):
    start = time.perf_counter()
    {name}().fit(X, y).score(X, y)
    times.append(time.perf_counter() - start)
print(times[0], max(times[1] - times[2], 0))
"""


def measure(name, cache):
    """Seconds to import beyond scikit-learn, and what the first use takes beyond the second."""
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format(name=name)],
        env={**os.environ, "NUMBA_CACHE_DIR": cache},
    )
    return [float(word) for word in printed.split()]


def main():
    print_row(["Estimator", "Import", "First use ever", "First use in a later process"])
    print_row(["---"] * 4)
    for name in ESTIMATORS:
        with tempfile.TemporaryDirectory() as cache:
            compiling = measure(name, cache)[1]
            importing, loading = measure(name, cache)
        print_row([f"`{name}`", *map(format_seconds, (importing, compiling, loading))])


if __name__ == "__main__":
    main()
