"""What ``python -m skcourse`` runs: for each family, some data, two estimators and a grid.

Each estimator is a pipeline in a grid search, on data that ships with scikit-learn. It is tuned on
two thirds of the rows and scored on the rest, three times over.
"""

import statistics
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import datasets, kernel_ridge, linear_model, neighbors, neural_network, svm, tree
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler, scale

import skcourse
from skcourse.model_selection import PathSearchCV, compare


@dataclass(frozen=True)
class Demo:
    title: str
    data: tuple[Any, Any]
    theirs: Any
    ours: Any
    grid: dict[str, Any]
    their_grid: dict[str, Any] | None = None  # where their parameters have other names
    preparation: Any = None  # by default, standardising

    def searches(self) -> dict[str, Any]:
        """The built-in, ours in its place, and ours in the search that shares work."""
        return {
            "scikit-learn": self._search(GridSearchCV, self.theirs, self.their_grid or self.grid),
            "skcourse": self._search(GridSearchCV, self.ours, self.grid),
            "skcourse, PathSearchCV": self._search(PathSearchCV, self.ours, self.grid),
        }

    def _search(self, search: type, model: Any, grid: dict[str, Any]) -> Any:
        pipeline = Pipeline([("prepare", self.preparation or StandardScaler()), ("model", model)])
        nested = {f"model__{name}": values for name, values in grid.items()}
        return search(pipeline, nested, cv=KFold(3, shuffle=True, random_state=1))


def _digits() -> tuple[Any, Any]:
    return datasets.load_digits(return_X_y=True)


def _diabetes() -> tuple[Any, Any]:
    X, y = datasets.load_diabetes(return_X_y=True)
    return X, scale(y)


def _svm() -> Demo:
    X, y = _digits()
    grid = {"C": [0.3, 3, 30], "gamma": [0.01, 0.03]}
    return Demo("SVC on odd and even digits", (X, y % 2), svm.SVC(), skcourse.SVC(), grid)


def _neighbors() -> Demo:
    models = neighbors.KNeighborsClassifier(), skcourse.KNeighborsClassifier()
    grid = {"n_neighbors": [1, 3, 5, 9], "weights": ["uniform", "distance"]}
    return Demo("KNeighborsClassifier on digits", _digits(), *models, grid)


def _density() -> Demo:
    X = datasets.load_breast_cancer().data[:, :2]
    models = neighbors.KernelDensity(), skcourse.KernelDensity()
    grid = {"bandwidth": np.geomspace(0.2, 1, 5)}
    return Demo("KernelDensity on tumours, by log-likelihood", (X, None), *models, grid)


def _smoothing() -> Demo:
    title = "LocalLinearRegressor beside KNeighborsRegressor on diabetes"
    models = neighbors.KNeighborsRegressor(), skcourse.LocalLinearRegressor()
    grids = {"bandwidth": [1.5, 2, 3, 5]}, {"n_neighbors": [5, 10, 20, 40]}
    return Demo(title, _diabetes(), *models, *grids)


def _linear_model() -> Demo:
    models = linear_model.Ridge(), skcourse.TikhonovRegressor()
    grid = {"alpha": np.logspace(-2, 3, 6)}
    return Demo("TikhonovRegressor beside Ridge on diabetes", _diabetes(), *models, grid)


def _neural_network() -> Demo:
    settings: dict[str, Any] = {"batch_size": 32, "max_iter": 10, "random_state": 0}
    models = neural_network.MLPClassifier(32, **settings), skcourse.MLPClassifier(32, **settings)
    grid = {"learning_rate_init": [0.003, 0.01]}
    return Demo("MLPClassifier on digits", _digits(), *models, grid)


def _concept() -> Demo:
    binary_tree = make_pipeline(
        OneHotEncoder(handle_unknown="ignore"),
        tree.DecisionTreeClassifier(criterion="entropy", random_state=0),
    )
    return Demo(
        "ID3Classifier beside DecisionTreeClassifier on binned wines",
        datasets.load_wine(return_X_y=True),
        binary_tree,
        skcourse.ID3Classifier(),
        {"max_depth": [2, 3, None]},
        {"decisiontreeclassifier__max_depth": [2, 3, None]},
        KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
    )


def _kernel_methods() -> Demo:
    title = "KernelTikhonovRegressor beside KernelRidge on diabetes"
    ours = skcourse.KernelTikhonovRegressor(leave_one_out=False)
    grid = {"alpha": [0.3, 1, 3], "gamma": [0.01, 0.03]}
    return Demo(title, _diabetes(), kernel_ridge.KernelRidge(kernel="rbf"), ours, grid)


DEMOS: dict[str, Callable[[], Demo]] = {
    "svm": _svm,
    "neighbors": _neighbors,
    "density": _density,
    "smoothing": _smoothing,
    "linear_model": _linear_model,
    "neural_network": _neural_network,
    "concept": _concept,
    "kernel_methods": _kernel_methods,
}


def run(families: Sequence[str]) -> None:
    """Print each family's comparison, and then the ratios of the times."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the networks get few epochs
        ratios = {family: _run_one(family) for family in families}
    ratios = dict(sorted(ratios.items(), key=lambda item: item[1]))
    ratios["geometric mean"] = [*map(statistics.geometric_mean, zip(*ratios.values(), strict=True))]
    print("\nTimes as fast as scikit-learn, to tune and to score. The lowest comes first.")
    print(f"{'':<16}{'skcourse':>10}{'with PathSearchCV':>20}")
    for name, (plain, shared) in ratios.items():
        print(f"{name:<16}{plain:>10.1f}{shared:>20.1f}")


def _run_one(family: str) -> list[float]:
    demo = DEMOS[family]()
    X, y = demo.data
    print(f"\n{family}: {demo.title} ({X.shape[0]} rows, {X.shape[1]} columns)", flush=True)
    folds = KFold(3, shuffle=True, random_state=0)
    result = compare(demo.searches(), X, y, cv=folds, verbose=True, error_score="raise")
    print(result, flush=True)
    theirs, *ours = (
        (result.fit_times[name] + result.score_times[name]).sum() for name in result.scores
    )
    return [float(theirs / own) for own in ours]
