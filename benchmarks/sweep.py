"""Time every twin beside its built-in on random workloads, and print the worst first.

Each side runs in a process of its own, which is ended at the time cap. This needs fork.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import psutil
from scipy import sparse
from sklearn import neighbors, neural_network, svm

import skcourse
from benchmarks.__main__ import format_ratio, format_seconds, print_row

BUILT_INS = {
    kind.__name__: kind
    for kind in (
        svm.SVC,
        svm.SVR,
        neighbors.KNeighborsClassifier,
        neighbors.KNeighborsRegressor,
        neighbors.KernelDensity,
        neural_network.MLPClassifier,
        neural_network.MLPRegressor,
    )
}
TWINS = {name: getattr(skcourse, name) for name in BUILT_INS}
MOST_ENTRIES = 4_000_000  # that are stored in X
SPARSE_METRICS = ["euclidean", "manhattan", "cosine"]
WINDOWS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


@dataclass(frozen=True)
class Workload:
    title: str
    name: str
    parameters: dict
    X: object
    y: np.ndarray
    queries: object


def draw(seed, number):
    rng = np.random.default_rng([seed, number])

    def pick(*options):
        return options[rng.integers(len(options))]

    def size(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    name, n = pick(*BUILT_INS), size(50, 50_000)
    is_sparse = name != "KernelDensity" and rng.random() < 0.25
    d = size(100, 30_000) if is_sparse else size(1, min(MOST_ENTRIES // n, 30_000))
    n_classes, n_queries = size(2, min(n // 5, 100)), pick(1, size(10, 2000))
    dtype, is_scaled, is_noisy = pick(np.float32, np.float64), pick(True, False), pick(True, False)

    labels = rng.permutation(n + n_queries) % n_classes
    if is_sparse:
        X = _documents(rng, labels, d, is_noisy)
    else:
        distance = (1 if is_noisy else 8) / np.sqrt(min(d, 64))
        X = rng.normal(0, distance, (n_classes, d))[labels] + rng.normal(size=(len(labels), d))
    if not is_scaled:
        X = X @ sparse.diags_array(10 ** rng.uniform(-1, 2, d), format="csr")
    X = X.astype(dtype)
    has_classes = name.endswith(("Classifier", "SVC"))
    y = labels if has_classes else np.sin(labels) + rng.normal(0, 0.3 * is_noisy, len(labels))

    if name.startswith("SV"):
        parameters = {"kernel": pick("linear", "rbf", "poly", "sigmoid"), "C": pick(0.1, 1, 100)}
    elif name.startswith("KN"):
        metrics = SPARSE_METRICS + ([] if is_sparse else ["chebyshev", "minkowski", "canberra"])
        parameters = {"n_neighbors": size(1, n // 4), "weights": pick("uniform", "distance")}
        parameters |= {"metric": (metric := pick(*metrics)), "p": 2 + (metric == "minkowski")}
    elif name == "KernelDensity":
        parameters = {"kernel": pick(*WINDOWS), "bandwidth": pick(0.05, 1.0, 20.0)}
        parameters["metric"] = pick("euclidean", "manhattan", "chebyshev")
    else:
        parameters = {"hidden_layer_sizes": (size(4, 256),) * pick(1, 2), "random_state": 0}
        parameters |= {"solver": pick("adam", "sgd", "lbfgs"), "max_iter": 5}

    traits = [f"{n:,} × {d:,}", "sparse" * is_sparse, np.dtype(dtype).name]
    traits += [f"{n_classes} classes" * has_classes, "unscaled" * (not is_scaled)]
    traits += ["noisy" * is_noisy, f"{n_queries} queries"]
    settings = ", ".join(f"{key}={value!r}" for key, value in parameters.items())
    title = f"{number}: `{name}({settings})`, {', '.join(filter(None, traits))}"
    return Workload(title, name, parameters, X[:n], y[:n], X[n:])


def _documents(rng, labels, d, is_noisy):
    """Bags of 30 words from a skewed vocabulary, of which some depend on the class."""
    words = (d ** rng.random((len(labels), 30))).astype(np.int32) - 1
    telling = 3 if is_noisy else 15
    words[:, :telling] = (words[:, :telling] + 37 * labels[:, None]) % d
    starts = np.arange(0, words.size + 1, 30, dtype=np.int32)
    X = sparse.csr_array((np.full(words.size, 30**-0.5), words.ravel(), starts), (len(labels), d))
    X.sum_duplicates()
    return X


def _run(kind, work, pipe):
    """Send the seconds, the rise in megabytes and the answers. A short run is repeated."""
    warnings.simplefilter("ignore")
    before, times = psutil.Process().memory_info().rss, []
    while len(times) < 20 and sum(times) < 0.25:
        start = time.perf_counter()
        try:
            model = kind(**work.parameters).fit(work.X, work.y)
            answers = (getattr(model, "score_samples", None) or model.predict)(work.queries)
        except ValueError as error:
            return pipe.send(str(error))
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    pipe.send((min(times), max(peak - before, 0) / 1e6, answers))


def measure(kind, work, cap):
    """What `_run` sends, or None at the cap."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(kind, work, theirs))
    child.start()
    result = ours.recv() if ours.poll(cap) else None
    child.kill()
    child.join()
    return result


def compare(work, cap):
    """The ratio of the times and a row of the table, or None if the built-in gives no yardstick."""
    ours = measure(TWINS[work.name], work, cap)
    # Once the built-in has taken five times as long, this workload is no cliff.
    their_cap = min(cap, 0.3 + 5 * ours[0]) if isinstance(ours, tuple) else cap
    theirs = measure(BUILT_INS[work.name], work, their_cap)
    if isinstance(theirs, str) or (ours is None and theirs is None):
        return None
    if isinstance(ours, str):
        return 0.0, [work.title, "", "", f"refused: {ours}", "", "", ""]
    if ours is None:
        return theirs[0] / cap, [work.title, "cap", format_seconds(theirs[0]), "lower", "", "", ""]
    if theirs is None:
        ratio = their_cap / ours[0]
        cells = [format_seconds(ours[0]), "cap", f"> {format_ratio(ratio)}", f"{ours[1]:.0f}"]
        return ratio, [work.title, *cells, "", ""]
    ratio, is_heavy = theirs[0] / ours[0], ours[1] > 2 * theirs[1] + 50
    close = np.isclose(ours[2], theirs[2], rtol=1e-2, atol=1e-2).mean()
    cells = [format_seconds(ours[0]), format_seconds(theirs[0]), format_ratio(ratio)]
    cells += [f"{ours[1]:.0f}" + ", **heavy**" * is_heavy, f"{theirs[1]:.0f}", f"{close:.0%}"]
    return ratio, [work.title, *cells]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="only these workloads")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--cap", type=float, default=2.0, help="seconds for each side")
    arguments = parser.parse_args()
    numbers = arguments.numbers or range(arguments.count)
    found = [compare(draw(arguments.seed, number), arguments.cap) for number in numbers]
    rows = sorted(filter(None, found))
    print_row(["Workload", "Time", "Its time", "Ratio", "MB", "Its MB", "Close answers"])
    print_row(["---"] * 7)
    for _, row in rows:
        print_row(row)
    ratios = np.array([ratio for ratio, _ in rows])
    quartiles = ", ".join(map(format_ratio, np.percentile(ratios, [0, 25, 50, 75])))
    print(f"\nLowest ratio and quartiles: {quartiles}. Under 0.9×: {np.sum(ratios < 0.9)}.")
    print(f"Left out of {len(found)}, as both hit the cap or theirs failed: {found.count(None)}.")


if __name__ == "__main__":
    main()
