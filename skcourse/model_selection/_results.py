"""Turning outcomes into warnings, and into the table that scikit-learn calls ``cv_results_``."""

import warnings
from collections import Counter
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from skcourse._core.path import Candidate
from skcourse._core.types import Floats
from skcourse.model_selection._scoring import Outcome, Scores

_MOST_CAUSES = 5


def report_trouble(outcomes: Sequence[Outcome], error_score: float | str) -> None:
    """Warn of failed fits and scores, once for each cause. Raise if no fit succeeded."""
    for remark in dict.fromkeys(remark for outcome in outcomes for remark in outcome.remarks):
        warnings.warn(remark, UserWarning, stacklevel=3)
    failures = Counter(outcome.failure for outcome in outcomes if outcome.failure)
    if not failures:
        return
    causes = [f"{count} like this:\n{text}" for text, count in failures.most_common(_MOST_CAUSES)]
    details = "\n".join(['Set error_score="raise" to stop at the first.', *causes])
    if failures.total() == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed. {details}")
    warnings.warn(
        f"{failures.total()} fits failed out of {len(outcomes)} and score {error_score}. {details}",
        FitFailedWarning,
        stacklevel=3,
    )


def metric_names(outcomes: Sequence[Outcome]) -> list[str]:
    """The names of several metrics, or an empty list if there is a single one."""
    return next((list(one.test) for one in outcomes if isinstance(one.test, dict)), [])


def score_column(scores: Sequence[Scores | None], metric: str, error_score: float | str) -> Floats:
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
        warnings.warn(f"One or more of the {part} scores are non-finite: {means}", stacklevel=4)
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
