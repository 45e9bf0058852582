"""scikit-learn's two searches, which share work wherever that leaves their results as they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config, model_selection
from sklearn.pipeline import Pipeline

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.base import Candidate, Estimator
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import holds_vectors
from skcourse.exceptions import InvalidParameterError
from skcourse.model_selection._folds import asked_of_joblib
from skcourse.model_selection._paths import Plan
from skcourse.model_selection._search import PathSearchCV, Search

# These have a `random_state`, which with these settings changes rounding at most.
_NOT_RANDOM = {
    "SVC": lambda model: model.probability in (False, "deprecated"),
    "PCA": lambda model: model.svd_solver != "randomized",
    "KernelPCA": lambda model: model.eigen_solver != "randomized",
    "LogisticRegression": lambda model: model.solver not in ("sag", "saga", "liblinear"),
    "Ridge": lambda model: model.solver not in ("sag", "saga"),
    "KernelTikhonovRegressor": lambda model: model.n_landmarks is None,
    "KernelTikhonovClassifier": lambda model: model.n_landmarks is None,
}
_DECIDE_RANDOMNESS = ("probability", "svd_solver", "eigen_solver", "solver", "n_landmarks")


class _Sharing(Estimator):
    """Hands the candidates to `PathSearchCV`, or else leaves `fit` to the built-in."""

    estimator: Any
    n_jobs: int | None
    verbose: int

    def _grids(self) -> Any:
        raise NotImplementedError

    def _candidates(self) -> list[Candidate]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate the candidates, and refit the best on all the rows."""
        before = dict(vars(self))
        try:
            if search := self._sharing_search():
                self._fit_by(search, X, y, params)
            else:
                super().fit(X, y, **params)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _sharing_search(self) -> PathSearchCV | None:
        names = Search._constraints.keys() - {"param_grid"}
        search = PathSearchCV(param_grid={}, **{name: getattr(self, name) for name in names})
        try:
            search._check_parameters()
            self._check_parameters()
        except InvalidParameterError:
            return None  # the built-in takes it, or says what is wrong with it
        # Each of these wants to see, or to change, every single fit.
        subclasses = type(self).__mro__[: type(self).__mro__.index(_Sharing)]
        is_watched = (
            self.verbose > 1
            or any("callbacks" in name for name in vars(self))
            or any(_has_private_methods(cls) for cls in subclasses)
        )
        if is_watched or get_config()["array_api_dispatch"]:
            return None
        grids = self._grids()
        grids = [grids] if isinstance(grids, Mapping) else grids
        if (
            not isinstance(grids, list | tuple)
            or not grids
            or not all(isinstance(grid, Mapping) for grid in grids)
        ):
            return None
        parts = list(_parts(self.estimator, grids))
        gains = any(isinstance(part, Estimator) or type(part) is Pipeline for part in parts)
        return search if gains and not any(_must_run_in_order(p, grids) for p in parts) else None

    def _fit_by(self, search: PathSearchCV, X: Any, y: Any, params: dict[str, Any]) -> None:
        candidates = self._candidates()
        search.param_grid = [{name: [value] for name, value in one.items()} for one in candidates]
        # Worker processes take seconds to start, and skcourse's estimators do as well on threads.
        on_threads = (
            self.n_jobs is not None
            and asked_of_joblib(None) is None
            and holds_vectors(X)
            and Plan(self.estimator, candidates, {}).suits_threads
        )
        search.n_jobs = None if on_threads else self.n_jobs
        with thread_budget(self.n_jobs) if on_threads else nullcontext():
            search.fit(X, y, **params)
        if self.verbose:
            n_folds, n_fits = search.n_splits_, search.n_splits_ * len(candidates)
            print(
                f"Fitting {n_folds} folds for each of {len(candidates)} candidates, "
                f"totalling {n_fits} fits"
            )
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        fitted = {name: value for name, value in vars(search).items() if name.endswith("_")}
        # The built-in reads these two from the best estimator.
        self.__dict__.update(
            {k: v for k, v in fitted.items() if k not in ("classes_", "n_features_in_")}
        )


def _has_private_methods(cls: type) -> bool:
    private = [name for name in vars(cls) if name[0] == "_" and not name.endswith("__")]
    is_foreign = not cls.__module__.startswith("skcourse.")
    return is_foreign and any(callable(getattr(cls, name)) for name in private)


def _parts(estimator: Any, grids: Sequence[Any]) -> Iterator[Any]:
    """Every estimator that some candidate may contain."""
    lists = [
        values for grid in grids for values in grid.values() if isinstance(values, list | tuple)
    ]
    for whole in (estimator, *(value for values in lists for value in values)):
        if hasattr(whole, "get_params") and not isinstance(whole, type):
            members = (whole, *whole.get_params().values())
            yield from (part for part in members if hasattr(part, "fit"))


def _must_run_in_order(part: Any, grids: Sequence[Any]) -> bool:
    """Whether it prints, caches, or draws from a generator that one fit leaves to the next."""
    if getattr(part, "verbose", False) or getattr(part, "memory", None) is not None:
        return True
    seed = getattr(part, "random_state", 0)
    if seed is not None and not isinstance(seed, np.random.RandomState):
        return False
    searched = {str(name).rpartition("__")[2] for grid in grids for name in grid}
    is_known = type(part).__module__.startswith(("sklearn.", "skcourse."))
    if not is_known or any(name in searched and hasattr(part, name) for name in _DECIDE_RANDOMNESS):
        return True
    return not _NOT_RANDOM.get(type(part).__name__, lambda model: False)(part)


@public
class GridSearchCV(_Sharing, model_selection.GridSearchCV):
    """scikit-learn's grid search, with the speed of `PathSearchCV`.

    It is a subclass of the built-in, with the same parameters, attributes and methods. It shares
    work when the estimator is a pipeline or holds one of skcourse's. It leaves the search to the
    built-in when the order of the fits would show: with `verbose` above 1, callbacks, a pipeline's
    `memory`, or a part that draws random numbers and has no integer seed.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import GridSearchCV
    >>> from skcourse.svm import SVC
    >>> GridSearchCV(SVC(), {"C": [0.1, 1, 10]}).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10}
    """

    def _grids(self) -> Any:
        return self.param_grid

    def _candidates(self) -> list[Candidate]:
        return list(model_selection.ParameterGrid(self.param_grid))


@public
class RandomizedSearchCV(_Sharing, model_selection.RandomizedSearchCV):
    """scikit-learn's search over sampled candidates, which shares work as `GridSearchCV` does.

    It is a subclass of the built-in, and draws the same candidates from the same `random_state`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import RandomizedSearchCV
    >>> from skcourse.svm import SVC
    >>> search = RandomizedSearchCV(SVC(), {"C": loguniform(0.1, 100)}, random_state=0)
    >>> print(search.fit(*load_iris(return_X_y=True)).best_score_.round(2))
    0.99
    """

    _constraints: ClassVar = {
        "n_iter": constraints.integer(1),
        "random_state": constraints.RANDOM_STATE,
    }

    def _grids(self) -> Any:
        return self.param_distributions

    def _candidates(self) -> list[Candidate]:
        sampler = model_selection.ParameterSampler
        return list(sampler(self.param_distributions, self.n_iter, random_state=self.random_state))
