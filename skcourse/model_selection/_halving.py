"""Successive halving: try all the candidates cheaply, and spend more on fewer in each round.

Jamieson and Talwalkar, "Non-stochastic Best Arm Identification and Hyperparameter Optimization",
2016. A round has `factor` times the resources of the last, for 1 / `factor` of its candidates.
"""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import sklearn
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.utils import resample
from sklearn.utils.multiclass import check_classification_targets

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import count_rows
from skcourse._utils.base import Candidate
from skcourse.model_selection._folds import Fold
from skcourse.model_selection._results import ranks
from skcourse.model_selection._scoring import ONE_SCORING
from skcourse.model_selection._search import Rounds, Search
from skcourse.model_selection._twins import GRID

# From 1.10 on, `cv_results_` has the last round alone, and `all_cv_results_` has every round.
_REPORTS_LAST_ROUND = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


class _Halving(Search):
    factor: float
    resource: str
    min_resources: Any
    max_resources: Any
    aggressive_elimination: bool
    random_state: Any

    _constraints: ClassVar = {
        **Search._constraints,
        "scoring": ONE_SCORING,
        "factor": constraints.number("a number above 1", lambda value: 1 < value < np.inf),
        "resource": constraints.instance_of(str, "'n_samples' or the name of a parameter"),
        "min_resources": constraints.one_of("exhaust", "smallest") | constraints.integer(1),
        "max_resources": constraints.one_of("auto") | constraints.integer(1),
        "aggressive_elimination": constraints.BOOLEAN,
        "random_state": constraints.RANDOM_STATE,
    }

    def _first_candidates(self, n_affordable: int) -> list[Candidate]:
        raise NotImplementedError

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        least, most = self._resource_range(rounds)
        candidates = self._first_candidates(most // least)
        if any(self.resource in one for one in candidates) and self.resource != "n_samples":
            raise ValueError(f"{self.resource} cannot be both the resource and searched over.")
        schedule, amounts = self._schedule(len(candidates), least, most)
        self._show(schedule | {"aggressive_elimination": self.aggressive_elimination})
        self._show({"factor": self.factor})
        counts = []
        for number, amount in enumerate(amounts):
            counts.append(len(candidates))
            self._show(
                {"iter": number, "n_candidates": counts[-1], "n_resources": amount}, rule=True
            )
            candidates = self._survivors(rounds, candidates, amount)
        columns = {"iter": np.array(rounds.numbers), "n_resources": np.repeat(amounts, counts)}
        return {name.rstrip("_") + "_": value for name, value in schedule.items()} | {
            "n_resources_": amounts,
            "n_candidates_": counts,
            "n_remaining_candidates_": len(candidates),
            "cv_results_": columns,
        }

    def _resource_range(self, rounds: Rounds) -> tuple[int, int]:
        seed = getattr(rounds.splitter, "random_state", 0)
        if getattr(rounds.splitter, "shuffle", True) and not isinstance(seed, Integral):
            raise ValueError(
                "cv must give the same folds each time. Give it an integer random_state."
            )
        counts_rows, folds = self.resource == "n_samples", rounds.folds
        if not counts_rows and self.resource not in self.estimator.get_params():
            raise ValueError(f"resource={self.resource!r} is no parameter of the estimator.")
        if not counts_rows and self.max_resources == "auto":
            raise ValueError(f"resource={self.resource!r} needs a number for max_resources.")
        least, most = self.min_resources, self.max_resources
        if isinstance(least, str):
            least = 2 * len(folds) * self._count_classes(folds[0].y) if counts_rows else 1
        most = count_rows(folds[0].X) if most == "auto" else most
        if least > most:
            raise ValueError(f"min_resources_={least} is greater than max_resources_={most}.")
        return least, most

    def _count_classes(self, y: Any) -> int:
        if not is_classifier(self.estimator):
            return 1
        check_classification_targets(y)
        return len(np.unique(y))

    def _schedule(
        self, n_candidates: int, least: float, most: int
    ) -> tuple[dict[str, Any], list[int]]:
        """The figures that describe the rounds, and each round's resources."""
        n_required = 1 + math.floor(math.log(n_candidates, self.factor))
        if self.min_resources == "exhaust":
            least = max(least, most // self.factor ** (n_required - 1))
        n_possible = 1 + math.floor(math.log(most // least, self.factor))
        # To get down to a few candidates in any case, the cheapest round is repeated.
        n_repeats = n_required - n_possible if self.aggressive_elimination else 0
        n_rounds = n_required if self.aggressive_elimination else min(n_possible, n_required)
        powers = [max(number - n_repeats, 0) for number in range(n_rounds)]
        figures = {
            "n_iterations": n_rounds,
            "n_required_iterations": n_required,
            "n_possible_iterations": n_possible,
            "min_resources_": least,
            "max_resources_": most,
        }
        return figures, [min(int(least * self.factor**power), most) for power in powers]

    def _survivors(
        self, rounds: Rounds, candidates: list[Candidate], amount: int
    ) -> list[Candidate]:
        """Run one round. Return its best candidates, from the worst of them up."""
        if self.resource == "n_samples":
            rounds.add(candidates, [self._subsample(fold, amount) for fold in rounds.folds])
        else:
            candidates = [{**one, self.resource: amount} for one in candidates]
            rounds.add(candidates)
        means = rounds.mean_scores("score")[-len(candidates) :]
        order = np.roll(np.argsort(means), np.isnan(means).sum())  # NaN sorts last, and is worst
        return [candidates[row] for row in order[-math.ceil(len(candidates) / self.factor) :]]

    def _subsample(self, fold: Fold, amount: int) -> Fold:
        share, seed = amount / count_rows(fold.X), self.random_state
        train, test = (
            resample(rows, replace=False, n_samples=int(share * len(rows)), random_state=seed)
            for rows in (fold.train, fold.test)
        )
        return replace(fold, listed_train=train, test=test)

    def _show(self, figures: dict[str, Any], rule: bool = False) -> None:
        if self.verbose:
            lines = [f"{name}: {value}" for name, value in figures.items()]
            print(*["-" * 10] * rule, *lines, sep="\n")

    def _select(self, results: dict[str, Any], metrics: list[str]) -> dict[str, Any]:
        """The best of the last round. Scores from cheaper rounds are not comparable with it."""
        first, tables = np.argmax(results["iter"]), {}
        means = results["mean_test_score"][first:]
        if _REPORTS_LAST_ROUND:
            every = {key: column for key, column in results.items() if key != "rank_test_score"}
            results = {key: column[first:] for key, column in every.items()}
            results["rank_test_score"] = ranks(means)
            first, tables = np.intp(0), {"all_cv_results_": every, "cv_results_": results}
        index = first + ranks(means).argmin()
        return tables | {
            "best_index_": index,
            "best_params_": results["params"][index],
            "best_score_": results["mean_test_score"][index],
        }


@public
class HalvingGridSearchCV(_Halving, model_selection.HalvingGridSearchCV):
    """Search a grid by successive halving. Each round shares work as `GridSearchCV` does.

    It is a subclass of scikit-learn's, with the same parameters, attributes and results.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import HalvingGridSearchCV
    >>> from skcourse.svm import SVC
    >>> search = HalvingGridSearchCV(SVC(), {"C": [0.01, 0.1, 1, 10]}, random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).n_candidates_, search.n_resources_
    ([4, 2], [50, 150])
    """

    _constraints: ClassVar = {**_Halving._constraints, "param_grid": GRID}

    def _first_candidates(self, n_affordable: int) -> list[Candidate]:
        return list(model_selection.ParameterGrid(self.param_grid))


@public
class HalvingRandomSearchCV(_Halving, model_selection.HalvingRandomSearchCV):
    """Search sampled candidates by successive halving.

    It is a subclass of scikit-learn's, and draws the same candidates from the same `random_state`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import HalvingRandomSearchCV
    >>> from skcourse.svm import SVC
    >>> search = HalvingRandomSearchCV(SVC(), {"C": loguniform(0.1, 100)}, random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).n_candidates_, search.n_resources_
    ([5, 2], [30, 90])
    """

    _constraints: ClassVar = {
        **_Halving._constraints,
        "param_distributions": GRID,
        "n_candidates": constraints.one_of("exhaust") | constraints.integer(1),
    }

    def _first_candidates(self, n_affordable: int) -> list[Candidate]:
        if self.n_candidates == self.min_resources == "exhaust":
            raise ValueError("n_candidates and min_resources cannot both be 'exhaust'.")
        count = n_affordable if self.n_candidates == "exhaust" else self.n_candidates
        sampler = model_selection.ParameterSampler
        return list(sampler(self.param_distributions, count, random_state=self.random_state))
