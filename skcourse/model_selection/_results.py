"""Reporting outcomes: the table of scores, the failures, and the lines of a verbose search."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from joblib.logger import short_format_time
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from skcourse._utils.arrays import Floats
from skcourse._utils.base import Candidate
from skcourse._utils.display import warn
from skcourse.model_selection._experiment import Experiment
from skcourse.model_selection._scoring import Outcome

_MOST_CAUSES = 5
_LINE_WIDTH = 80


def report_remarks(outcomes: Sequence[Outcome]) -> None:
    """Warn of failed scores and the like, once for each cause."""
    for remark in dict.fromkeys(remark for outcome in outcomes for remark in outcome.remarks):
        warn(remark)


def report_trouble(outcomes: Sequence[Outcome], error_score: float | str) -> None:
    """Warn of failed fits and scores, once for each cause. Raise if no fit succeeded."""
    report_remarks(outcomes)
    failures = Counter(outcome.failure for outcome in outcomes if outcome.failure)
    if not failures:
        return
    causes = [f"{count} like this:\n{text}" for text, count in failures.most_common(_MOST_CAUSES)]
    details = "\n".join(['Set error_score="raise" to stop at the first.', *causes])
    if failures.total() == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed. {details}")
    warn(
        f"{failures.total()} fits failed out of {len(outcomes)} and score {error_score}. {details}",
        FitFailedWarning,
    )


def metric_names(outcomes: Sequence[Outcome]) -> list[str]:
    """The names of several metrics, or an empty list if there is a single one."""
    return next((list(one.test) for one in outcomes if isinstance(one.test, dict)), [])


def score_column(scores: Sequence[Any], metric: str, error_score: float | str) -> Floats:
    found = [score[metric] if isinstance(score, dict) else score for score in scores]
    return np.array([error_score if score is None else score for score in found], dtype=float)


def tabulate(
    candidates: Sequence[Candidate],
    outcomes: Sequence[Outcome],
    error_score: float | str,
    with_train: bool,
) -> dict[str, Any]:
    """`outcomes` lists every fold of the first candidate, then of the second, and so on."""
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        seconds = np.reshape([getattr(one, name) for one in outcomes], (len(candidates), -1))
        table |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        table[f"param_{name}"] = _parameter_column(candidates, name)
    table["params"] = list(candidates)
    for metric in metric_names(outcomes) or ["score"]:
        for part in ("test", "train") if with_train else ("test",):
            scores = score_column([getattr(one, part) for one in outcomes], metric, error_score)
            table |= _score_columns(scores.reshape(len(candidates), -1), part, metric)
    return table


def ranks(means: Floats) -> Any:
    """1 for the highest. Equal scores share a rank, and NaN comes after everything."""
    missing = np.isnan(means)
    found = np.full(len(means), np.count_nonzero(~missing) + 1, dtype=np.int32)
    found[~missing] = rankdata(-means[~missing], method="min")
    return found


def _score_columns(scores: Floats, part: str, metric: str) -> dict[str, Any]:
    name = f"{part}_{metric}"
    columns = {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
    with np.errstate(invalid="ignore", over="ignore"):
        means, spreads = scores.mean(axis=1), scores.std(axis=1)
    if not np.isfinite(means).all():
        warn(f"One or more of the {part} scores are non-finite: {means}")
    columns |= {f"mean_{name}": means, f"std_{name}": spreads}
    return columns | ({f"rank_{name}": ranks(means)} if part == "test" else {})


def _parameter_column(candidates: Sequence[Candidate], name: str) -> Any:
    """Numbers keep their dtype. The entry is masked for a candidate that does not set `name`."""
    values = {row: one[name] for row, one in enumerate(candidates) if name in one}
    numeric = all(isinstance(value, Number | np.bool_) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column, absent = np.zeros(len(candidates), dtype), np.ones(len(candidates), bool)
    for row, value in values.items():
        column[row], absent[row] = value, False
    return np.ma.MaskedArray(column, absent)


@dataclass
class FitLog:
    """Prints scikit-learn's line for each fit. Only a search has counts to number them by."""

    verbose: int
    experiment: Experiment
    n_candidates: int = 0
    n_folds: int = 0
    metrics: Sequence[str] = ()  # the name under which to show a single metric, if any
    n_done: int = 0

    def start(self, candidate: Candidate) -> None:
        if self.verbose > 9:
            print(f"{self._label()} START {_settings(candidate)}".ljust(_LINE_WIDTH, "."))

    def end(self, candidate: Candidate, outcome: Outcome) -> None:
        if self.verbose > 1:
            head, seconds = f"{self._label()} END ", outcome.fit_time + outcome.score_time
            scores = self._scores(outcome) if self.verbose > 2 else ""
            tail = f"{_settings(candidate)}{';' * bool(candidate)}{scores}"
            tail += f" total time={short_format_time(seconds)}"
            print(head + tail.rjust(_LINE_WIDTH - len(head), "."))
        self.n_done += 1

    def _label(self) -> str:
        if self.verbose < 3 or not self.n_folds:
            return "[CV]"
        row, fold = divmod(self.n_done, self.n_folds)
        of_candidate = f"; {row + 1}/{self.n_candidates}" if self.verbose > 9 else ""
        return f"[CV {fold + 1}/{self.n_folds}{of_candidate}]"

    def _scores(self, outcome: Outcome) -> str:
        scoring, with_train = self.experiment.scoring, self.experiment.with_train

        def shown(part: str, metric: str) -> str:
            (score,) = score_column([getattr(outcome, part)], metric, scoring.error_score)
            return f"{score:.3f}"

        def labelled(metric: str) -> str:
            parts = ("train", "test") if with_train else ("test",)
            return "(" + ", ".join(f"{part}={shown(part, metric)}" for part in parts) + ")"

        if metrics := sorted(metric_names([outcome]) or scoring.named or self.metrics):
            return "".join(f" {metric}: {labelled(metric)}" for metric in metrics)
        return ", score=" + (labelled("score") if with_train else shown("test", "score"))


def _settings(candidate: Candidate) -> str:
    return ", ".join(f"{name}={candidate[name]}" for name in sorted(candidate))
