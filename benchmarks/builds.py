"""Compare builds of the native layer, such as gcc's and clang's, on work that its primitives do.

Each folder is a checkout, built in place for this Python. Times are CPU times on one thread, and
ratios are to the first folder's. SKCOURSE_SIMD holds all the builds to one level.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import skcourse as sk
from benchmarks.__main__ import format_seconds, print_row
from skcourse.kernels import Subsequence

ROUNDS = 3  # the builds take turns, so that a busy moment does not fall on one alone


def workloads() -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    X, wide = rng.normal(size=(4000, 20)), rng.normal(size=(4000, 200))
    y = X[:, 0] * X[:, 1] + rng.normal(size=4000) / 2 > 0
    plane, single = X[:, :2], X.astype(np.float32)
    strings = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (60, 100))]
    svc, network = sk.SVC().fit(X, y), sk.MLPClassifier(max_iter=10, random_state=0)
    search, density = sk.NearestNeighbors, sk.KernelDensity
    return {
        "SVC fit": lambda: sk.SVC().fit(X, y),
        "SVC fit, many steps": lambda: sk.SVC(C=100).fit(X[:1000, :5], y[:1000]),
        "SVC predict": lambda: svc.predict(X),
        "k-NN, Euclidean": lambda: search().fit(X).kneighbors(X),
        "k-NN, Manhattan": lambda: search(p=1).fit(X).kneighbors(X),
        "Gaussian density": lambda: density().fit(X[:, :4]).score_samples(X[:, :4]),
        "Epanechnikov density": lambda: density(kernel="epanechnikov").fit(plane).score(plane),
        "local linear fit": lambda: (
            sk.LocalLinearRegressor(bandwidth=1).fit(plane, y).predict(plane)
        ),
        "MLP, float64": lambda: network.fit(X, y),
        "MLP, float32": lambda: network.fit(single, y),
        "LMS": lambda: sk.LMSRegressor(max_iter=10, random_state=0).fit(wide, X[:, 0]),
        "subsequence kernel": lambda: Subsequence(length=5)(strings, strings),
    }


def print_times() -> None:
    warnings.simplefilter("ignore")  # the epochs are cut short
    calls = workloads()
    with threadpool_limits(1):
        times = {
            name: min(timeit.repeat(call, timer=time.process_time, number=1, repeat=4))
            for name, call in calls.items()
        }
    print(json.dumps(times))


def times_of(folder: Path) -> dict[str, float]:
    """Run this file's workloads in a new process, which imports skcourse from `folder`."""
    code = f"import runpy; runpy.run_path({__file__!r})['print_times']()"
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # its idle threads use CPU time
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)
    return json.loads(printed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.builds", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    folders = parser.parse_args().folders
    for folder in folders:  # an editable install would lend its own build to one that has none
        if not (folder / f"skcourse/_native/vectors{EXTENSION_SUFFIXES[0]}").exists():
            parser.error(f"{folder} is not a checkout that is built for this Python")
    rounds = [[times_of(folder) for folder in folders] for _ in range(ROUNDS)]
    names = list(rounds[0][0])
    best = np.min([[list(times.values()) for times in turn] for turn in rounds], axis=0)
    ratios = (best[1:] / best[0]).T
    print_row(["Work", *map(str, folders)])
    print_row(["---"] * (len(folders) + 1))
    for name, seconds, row in zip(names, best[0], ratios, strict=True):
        print_row([name, format_seconds(seconds), *(f"{ratio:.2f}" for ratio in row)])
    means = map(statistics.geometric_mean, ratios.T)
    print_row(["geometric mean", "", *(f"{mean:.2f}" for mean in means)])


if __name__ == "__main__":
    main()
