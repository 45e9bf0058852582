"""Seeded random workloads for the twins: the data, the settings and the queries."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import decomposition, model_selection, neighbors, neural_network, svm

import skcourse

BUILT_INS = {
    kind.__name__: kind
    for kind in (
        svm.SVC,
        svm.SVR,
        svm.OneClassSVM,
        neighbors.NearestNeighbors,
        decomposition.KernelPCA,
        model_selection.GridSearchCV,
        model_selection.RandomizedSearchCV,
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
GRID_OF_K = {"n_neighbors": [1, 5, 15]}
WINDOWS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


@dataclass(frozen=True)
class Workload:
    title: str
    name: str
    parameters: dict
    X: object
    y: np.ndarray
    queries: object

    def answers(self, classes):
        """Fit and ask the estimator, which is taken from `BUILT_INS` or from `TWINS`."""
        parameters = dict(self.parameters)
        if "estimator" in parameters:
            parameters["estimator"] = classes[parameters["estimator"]]()
        model = classes[self.name](**parameters).fit(self.X, self.y)
        if self.name == "NearestNeighbors":
            return model.kneighbors(self.queries)[0]
        if self.name == "KernelPCA":
            return np.abs(model.transform(self.queries))
        return (getattr(model, "score_samples", None) or model.predict)(self.queries)


def draw(seed, number):
    rng = np.random.default_rng([seed, number])

    def pick(*options):
        return options[rng.integers(len(options))]

    def size(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    name, n = pick(*BUILT_INS), size(50, 50_000)
    if name == "KernelPCA":
        n = size(50, 8000)  # the built-in holds several copies of the Gram matrix
    is_sparse = name != "KernelDensity" and rng.random() < 0.25
    d = size(100, 30_000) if is_sparse else size(1, min(MOST_ENTRIES // n, 30_000))
    n_classes, n_queries = size(2, min(n // 5, 100)), pick(1, size(10, 2000))
    dtype, is_scaled, is_noisy = pick(np.float32, np.float64), pick(True, False), pick(True, False)

    labels = rng.permutation(n + n_queries) % n_classes
    if is_sparse:
        X = documents(rng, labels, d, is_noisy)
    else:
        distance = (1 if is_noisy else 8) / np.sqrt(min(d, 64))
        X = rng.normal(0, distance, (n_classes, d))[labels] + rng.normal(size=(len(labels), d))
    if not is_scaled:
        X = X @ sparse.diags_array(10 ** rng.uniform(-1, 2, d), format="csr")
    X = X.astype(dtype)
    if is_sparse:
        X.sort_indices()  # or the built-in would do it in place, once for all its timed runs
    has_classes = name.endswith(("Classifier", "SVC", "SearchCV"))
    y = labels if has_classes else np.sin(labels) + rng.normal(0, 0.3 * is_noisy, len(labels))

    if "SV" in name:
        parameters = {"kernel": pick("linear", "rbf", "poly", "sigmoid")}
        is_one_class = name == "OneClassSVM"
        parameters |= {"nu": pick(0.05, 0.5)} if is_one_class else {"C": pick(0.1, 1, 100)}
    elif "Neighbors" in name:
        metrics = SPARSE_METRICS + ([] if is_sparse else ["chebyshev", "minkowski", "canberra"])
        parameters = {"n_neighbors": size(1, n // 4), "algorithm": pick("auto", "auto", "brute")}
        parameters |= {"metric": (metric := pick(*metrics)), "p": 2 + (metric == "minkowski")}
        if name != "NearestNeighbors":
            parameters["weights"] = pick("uniform", "distance")
    elif name == "KernelPCA":
        parameters = {
            "kernel": pick("linear", "rbf", "poly", "cosine"),
            "n_components": size(1, 40),
        }
    elif name.endswith("SearchCV"):
        inner, grid = pick(("SVC", {"C": [0.1, 1, 10]}), ("KNeighborsClassifier", GRID_OF_K))
        parameters = {"estimator": inner, "cv": 3}
        sampled = {"param_distributions": grid, "n_iter": 2, "random_state": 0}
        parameters |= {"param_grid": grid} if name == "GridSearchCV" else sampled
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


def documents(rng, labels, d, is_noisy):
    """Bags of 30 words from a skewed vocabulary, of which some depend on the class."""
    words = (d ** rng.random((len(labels), 30))).astype(np.int32) - 1
    telling = 3 if is_noisy else 15
    words[:, :telling] = (words[:, :telling] + 37 * labels[:, None]) % d
    starts = np.arange(0, words.size + 1, 30, dtype=np.int32)
    X = sparse.csr_array((np.full(words.size, 30**-0.5), words.ravel(), starts), (len(labels), d))
    X.sum_duplicates()
    return X
