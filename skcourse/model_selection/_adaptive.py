"""Searches that choose their next candidates from the scores so far."""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Candidate
from skcourse.model_selection._plan import settings_key
from skcourse.model_selection._results import metric_names
from skcourse.model_selection._search import Rounds
from skcourse.model_selection._twins import GridSearchCV


class _AdaptiveSearch(GridSearchCV):
    """scikit-learn's `fit` would search the whole grid, so its callbacks are not on offer."""

    @available_if(lambda search: False)
    def set_callbacks(self, *callbacks: Any) -> None:
        """Not offered."""

    def _is_left_to_sklearn(self) -> bool:
        return False

    def _scores(self, rounds: Rounds, candidates: Sequence[Candidate]) -> Floats:
        """Their mean scores, with -inf for NaN. Only those not yet tried cost anything."""
        known = set(map(settings_key, rounds.candidates))
        if new := {key: one for one in candidates if (key := settings_key(one)) not in known}:
            rounds.add(list(new.values()))
        rows = {settings_key(one): row for row, one in enumerate(rounds.candidates)}
        metrics = metric_names(rounds.outcomes) or ["score"]
        means = rounds.mean_scores(self.refit if self.refit in metrics else metrics[0])
        return np.where(np.isnan(means), -np.inf, means)[
            [rows[settings_key(c)] for c in candidates]
        ]


@public
class CoarseToFineSearchCV(_AdaptiveSearch):
    """Search a coarse grid, and then ever finer grids around the best candidate.

    A refinement cuts the gap on either side of each best value into `subdivisions` parts, and
    tries all combinations of the best values and the new ones. The parts are equal on a
    logarithmic scale if the given values are spaced more evenly on that, and otherwise on a linear
    one. A list of integers yields integers. Values that are not numbers stay at their best, and no
    value leaves the given range. All rounds use the same folds, and no candidate is tried twice.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict from parameter name to a list of values, or a list of such dicts
        The coarse grid. Of several, the one that holds the best candidate is refined.
    n_refinements : int, default=3
        How many finer grids follow the coarse one.
    subdivisions : int, default=2
        How many times finer each grid is than the last.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`. Of several metrics, the search follows the one that `refit` names,
        or else the first.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in `GridSearchCV`, with each candidate's round under "iter". The coarse grid is round 0.
    best_params_, best_index_, best_score_, best_estimator_, refit_time_
        As in `GridSearchCV`, over all rounds.
    scorer_, multimetric_, n_splits_, classes_, n_features_in_, feature_names_in_
        As in `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skcourse.model_selection import CoarseToFineSearchCV
    >>> search = CoarseToFineSearchCV(Ridge(), {"alpha": [1e-4, 1e-2, 1.0]}, n_refinements=1)
    >>> search.fit(*load_diabetes(return_X_y=True)).cv_results_["iter"].tolist()
    [0, 0, 0, 1]
    """

    _constraints: ClassVar = {
        **GridSearchCV._constraints,
        "n_refinements": constraints.integer(0),
        "subdivisions": constraints.integer(2),
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        n_refinements: int = 3,
        subdivisions: int = 2,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.n_refinements = n_refinements
        self.subdivisions = subdivisions

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        grid = ParameterGrid(self.param_grid)
        # Reading an array twice gives equal rows as different objects, so it is read once.
        parts = [{name: list(values) for name, values in part.items()} for part in grid.param_grid]
        coarse = [(part, candidate) for part in parts for candidate in ParameterGrid(part)]
        part, best = coarse[self._scores(rounds, [candidate for _, candidate in coarse]).argmax()]
        axes = {name: _Axis(values) for name, values in part.items()}
        for _ in range(self.n_refinements):
            finer = {name: axes[name].refine(best[name], self.subdivisions) for name in axes}
            candidates = [best, *ParameterGrid(finer)]
            best = candidates[self._scores(rounds, candidates).argmax()]
        return {"cv_results_": {"iter": np.array(rounds.numbers)}}


class _Axis:
    """The numbers tried so far for one parameter."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.known = sorted({value for value in values if _is_number(value)})
        self.whole = all(isinstance(value, Integral) for value in self.known)
        self.logarithmic = _looks_logarithmic(self.known)

    def refine(self, best: Any, subdivisions: int) -> list[Any]:
        """Return `best` and the new values on either side of it."""
        if not _is_number(best):
            return [best]
        place = self.known.index(best)
        neighbours = self.known[max(place - 1, 0) : place] + self.known[place + 1 : place + 2]
        found = {value for end in neighbours for value in self._between(best, end, subdivisions)}
        new = found.difference(self.known)
        self.known = sorted([*self.known, *new])
        return sorted([best, *new])

    def _between(self, one: float, other: float, subdivisions: int) -> list[float]:
        low, high = sorted([float(one), float(other)])
        space: Any = np.geomspace if self.logarithmic and low > 0 else np.linspace
        inner = space(low, high, subdivisions + 1)[1:-1].tolist()
        return [round(value) for value in inner] if self.whole else inner


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _looks_logarithmic(values: Sequence[float]) -> bool:
    """A leading 0, as in [0, 0.01, 0.1, 1], does not count. Two values need a ratio of 10."""
    positive = np.array([value for value in values if value > 0], dtype=float)
    if len(positive) < 2 or values[0] < 0:
        return False
    if len(positive) == 2:
        return bool(positive[1] >= 10 * positive[0])
    ratios, gaps = np.diff(np.log(positive)), np.diff(positive)
    return bool(ratios.std() / ratios.mean() < gaps.std() / gaps.mean())


@public
class CoordinateSearchCV(_AdaptiveSearch):
    """Search a grid along one parameter at a time.

    A sweep takes the parameters in the order of the grid. It tries all the values of one with the
    others held still, and moves to the best if that is strictly better. A sweep therefore costs
    the sum of the lists' lengths, where the whole grid costs their product. The search ends where
    no single change helps, which need not be the best of the grid when parameters interact.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict from parameter name to a list of values, or a list of such dicts
        Each of several grids is searched in turn.
    start : dict, optional
        Where to begin. A parameter that it leaves out begins in the middle of its list.
    max_sweeps : int, optional
        A budget. By default, the search goes on until a sweep changes nothing.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`. Of several metrics, the search follows the one that `refit` names,
        or else the first.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in `GridSearchCV`, for the candidates that were tried, each once and on the same folds.
        "iter" numbers the lines of the grid in the order in which they were searched.
    best_params_, best_index_, best_score_, best_estimator_, refit_time_
        As in `GridSearchCV`.
    scorer_, multimetric_, n_splits_, classes_, n_features_in_, feature_names_in_
        As in `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import CoordinateSearchCV
    >>> from skcourse.svm import SVC
    >>> grid = {"C": [0.01, 0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1, 10]}
    >>> search = CoordinateSearchCV(SVC(), grid).fit(*load_iris(return_X_y=True))
    >>> search.best_params_, len(search.cv_results_["params"])
    ({'C': 1, 'gamma': 0.1}, 9)
    """

    _constraints: ClassVar = {
        **GridSearchCV._constraints,
        "start": constraints.NONE
        | constraints.instance_of(Mapping, "a dict from parameter name to value"),
        "max_sweeps": constraints.NONE | constraints.integer(1),
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        start: Mapping[str, Any] | None = None,
        max_sweeps: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.start = start
        self.max_sweeps = max_sweeps

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        grid = ParameterGrid(self.param_grid)
        unknown = set(self.start or {}).difference(*grid.param_grid)
        if unknown:
            raise ValueError(f"start names {sorted(unknown)}, which param_grid does not vary.")
        for part in grid.param_grid:
            self._sweep({name: list(values) for name, values in part.items()}, rounds)
        return {"cv_results_": {"iter": np.array(rounds.numbers)}}

    def _sweep(self, axes: dict[str, list[Any]], rounds: Rounds) -> None:
        point = {name: self._first_value(name, values) for name, values in axes.items()}
        if not axes:
            self._scores(rounds, [point])
        for _ in count() if self.max_sweeps is None else range(self.max_sweeps):
            before = point
            for name, values in axes.items():
                line = [*({**point, name: value} for value in values), point]
                scores = self._scores(rounds, line)
                if scores.max() > scores[-1]:
                    point = line[scores.argmax()]
            if point is before:
                return

    def _first_value(self, name: str, values: list[Any]) -> Any:
        if name not in (self.start or {}):
            return values[(len(values) - 1) // 2]
        wanted = (self.start or {})[name]
        # The list's own 1.0 stands in for a given 1, so that the candidate is not tried twice.
        return next(
            (v for v in values if np.isscalar(v) and np.array_equal(np.array(v), wanted)), wanted
        )
