"""The record of a search: the candidates tried so far, always on the same folds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from skcourse._core.path import Candidate
from skcourse._core.types import Floats
from skcourse.model_selection._dispatch import count_workers, repays_threads, run_all
from skcourse.model_selection._folds import Fold
from skcourse.model_selection._plan import Plan, settings_key
from skcourse.model_selection._results import metric_names, score_column
from skcourse.model_selection._scoring import Outcome
from skcourse.model_selection._trial import Terms, run_trial


@dataclass
class Ledger:
    search: Any
    terms: Terms
    folds: list[Fold]
    candidates: list[Candidate] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)  # every fold of each candidate in turn
    rounds: list[int] = field(default_factory=list)  # the call to `add` that brought each
    _rows: dict[Hashable, int] = field(default_factory=dict)

    def add(self, candidates: Sequence[Candidate]) -> None:
        """Cross-validate these candidates."""
        search, n_folds = self.search, len(self.folds)
        plan = Plan(self.terms.estimator, candidates, self.terms.fit_params)
        batches = plan.batches(at_least=-(-count_workers(search.n_jobs) // n_folds))
        n_rows = len(self.folds[0].train)
        found = run_all(
            [partial(run_trial, self.terms, f, batch) for batch in batches for f in self.folds],
            n_jobs=search.n_jobs,
            verbose=search.verbose,
            title=type(search).__name__,
            threads=plan.suits_threads
            and repays_threads(self.terms.estimator, n_rows, len(candidates) * n_folds),
            pre_dispatch=search.pre_dispatch,
        )
        by_candidate: list[list[Outcome]] = [[] for _ in candidates]
        for part in found:
            for position, outcome in part.items():
                by_candidate[position].append(outcome)
        self.rounds += [max(self.rounds, default=-1) + 1] * len(candidates)
        for candidate, outcomes in zip(candidates, by_candidate, strict=True):
            self._rows[settings_key(candidate)] = len(self.candidates)
            self.candidates.append(candidate)
            self.outcomes += outcomes

    def scores(self, candidates: Sequence[Candidate]) -> Floats:
        """Their mean scores, with -inf for NaN. Only those not yet tried cost anything."""
        keys = [settings_key(candidate) for candidate in candidates]
        new = {key: one for key, one in zip(keys, candidates, strict=True) if key not in self._rows}
        if new:
            self.add(list(new.values()))
        metrics, refit = metric_names(self.outcomes) or ["score"], self.search.refit
        metric = refit if refit in metrics else metrics[0]
        tests = [outcome.test for outcome in self.outcomes]
        table = score_column(tests, metric, self.search.error_score).reshape(-1, len(self.folds))
        with np.errstate(invalid="ignore"):
            means = table[[self._rows[key] for key in keys]].mean(axis=1)
        return np.where(np.isnan(means), -np.inf, means)
