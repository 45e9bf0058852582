"""The search that tunes one parameter at a time."""

from collections.abc import Mapping
from itertools import count
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterGrid

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse.model_selection._ledger import Ledger
from skcourse.model_selection._search import Search


@public
class CoordinateSearchCV(Search):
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
        As in `PathSearchCV`. Of several metrics, the search follows the one that `refit` names,
        or else the first.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in `PathSearchCV`, for the candidates that were tried, each once and on the same folds.
        "iter" numbers the lines of the grid in the order in which they were searched.
    best_params_, best_index_, best_score_, best_estimator_, refit_time_
        As in `PathSearchCV`.
    scorer_, multimetric_, n_splits_, classes_, n_features_in_, feature_names_in_
        As in `PathSearchCV`.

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

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **Search._rules,
        "start": rules.NONE | rules.instance_of(Mapping, "a dict from parameter name to value"),
        "max_sweeps": rules.NONE | rules.integer(1),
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

    def _explore(self, grid: ParameterGrid, ledger: Ledger) -> dict[str, Any]:
        unknown = set(self.start or {}).difference(*grid.param_grid)
        if unknown:
            raise ValueError(f"start names {sorted(unknown)}, which param_grid does not vary.")
        for part in grid.param_grid:
            self._climb({name: list(values) for name, values in part.items()}, ledger)
        return {"iter": np.array(ledger.rounds)}

    def _climb(self, axes: dict[str, list[Any]], ledger: Ledger) -> None:
        point = {name: self._first_value(name, values) for name, values in axes.items()}
        if not axes:
            ledger.scores([point])
        for _ in count() if self.max_sweeps is None else range(self.max_sweeps):
            before = point
            for name, values in axes.items():
                line = [*({**point, name: value} for value in values), point]
                scores = ledger.scores(line)
                if scores.max() > scores[-1]:
                    point = line[scores.argmax()]
            if point is before:
                return

    def _first_value(self, name: str, values: list[Any]) -> Any:
        if name not in (self.start or {}):
            return values[(len(values) - 1) // 2]
        wanted = (self.start or {})[name]
        # The list's own 1.0 stands in for a given 1, so that the candidate is not tried twice.
        return next((v for v in values if np.isscalar(v) and np.array_equal(v, wanted)), wanted)
