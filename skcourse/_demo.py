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
from skcourse.model_selection import compare
from skcourse.model_selection._folds import last_step

_ROW = "{:<16}{:<24}{:>12}{:>10}{:>15}"


@dataclass(frozen=True)
class Demo:
    task: str  # the data, and what is scored
    data: tuple[Any, Any]
    theirs: Any
    ours: Any
    grid: dict[str, Any]
    their_grid: dict[str, Any] | None = None  # where their parameters have other names
    preparation: Any = None  # by default, standardising

    def searches(self) -> dict[str, Any]:
        return {
            "scikit-learn": self._search(GridSearchCV, self.theirs, self.their_grid or self.grid),
            "skcourse": self._search(skcourse.GridSearchCV, self.ours, self.grid),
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
    return Demo("odd digits, accuracy", (X, y % 2), svm.SVC(), skcourse.SVC(), grid)


def _neighbors() -> Demo:
    models = neighbors.KNeighborsClassifier(), skcourse.KNeighborsClassifier()
    grid = {"n_neighbors": [1, 3, 5, 9], "weights": ["uniform", "distance"]}
    return Demo("digits, accuracy", _digits(), *models, grid)


def _density() -> Demo:
    X = datasets.load_breast_cancer().data[:, :2]
    models = neighbors.KernelDensity(), skcourse.KernelDensity()
    grid = {"bandwidth": np.geomspace(0.2, 1, 5)}
    return Demo("tumours, log-likelihood", (X, None), *models, grid)


def _smoothing() -> Demo:
    models = neighbors.KNeighborsRegressor(), skcourse.LocalLinearRegressor()
    grids = {"bandwidth": [1.5, 2, 3, 5]}, {"n_neighbors": [5, 10, 20, 40]}
    return Demo("diabetes, R2", _diabetes(), *models, *grids)


def _linear_model() -> Demo:
    models = linear_model.Ridge(), skcourse.TikhonovRegressor()
    grid = {"alpha": np.logspace(-2, 3, 6)}
    return Demo("diabetes, R2", _diabetes(), *models, grid)


def _neural_network() -> Demo:
    settings: dict[str, Any] = {"batch_size": 32, "max_iter": 10, "random_state": 0}
    models = neural_network.MLPClassifier(32, **settings), skcourse.MLPClassifier(32, **settings)
    grid = {"learning_rate_init": [0.003, 0.01]}
    return Demo("digits, accuracy", _digits(), *models, grid)


def _concept() -> Demo:
    binary_tree = make_pipeline(
        OneHotEncoder(handle_unknown="ignore"),
        tree.DecisionTreeClassifier(criterion="entropy", random_state=0),
    )
    return Demo(
        "binned wines, accuracy",
        datasets.load_wine(return_X_y=True),
        binary_tree,
        skcourse.ID3Classifier(),
        {"max_depth": [2, 3, None]},
        {"decisiontreeclassifier__max_depth": [2, 3, None]},
        KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
    )


def _kernel_methods() -> Demo:
    ours = skcourse.KernelTikhonovRegressor(leave_one_out=False)
    grid = {"alpha": [0.3, 1, 3], "gamma": [0.01, 0.03]}
    return Demo("diabetes, R2", _diabetes(), kernel_ridge.KernelRidge(kernel="rbf"), ours, grid)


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
    """Print a row for each family as it ends: both scores, and the ratio of the times."""
    demos = {family: DEMOS[family]() for family in families}
    print("Each library tunes a model by grid search, and is scored on held-out rows.\n")
    print(_ROW.format("family", "data, score", "scikit-learn", "skcourse", "times as fast"))
    ratios = [_run_one(family, demo) for family, demo in demos.items()]
    if len(ratios) > 1:
        print(_ROW.format("geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.1f}"))
    names = [[type(last_step(m)).__name__ for m in (d.ours, d.theirs)] for d in demos.values()]
    if unlike := [f"  {ours} beside {theirs}" for ours, theirs in names if ours != theirs]:
        print("\nWhere scikit-learn lacks the model, its nearest one stands in:", *unlike, sep="\n")


def _run_one(family: str, demo: Demo) -> float:
    folds = KFold(3, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the networks get few epochs
        result = compare(demo.searches(), *demo.data, cv=folds, error_score="raise")
    theirs, ours = (
        sum(result.fit_times[name] + result.score_times[name]) for name in result.scores
    )
    scores = [f"{scores.mean():.3f}" for scores in result.scores.values()]
    print(_ROW.format(family, demo.task, *scores, f"{theirs / ours:.1f}"), flush=True)
    return float(theirs / ours)
