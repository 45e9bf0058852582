"""Leave-one-out without n fits, for the estimators that know their held-out answers."""

from collections.abc import Iterator, Sequence
from functools import partial, update_wrapper
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skcourse._utils.arrays import Indices, Mask, count_rows, to_dense
from skcourse._utils.base import Candidate, LeftOut, offers
from skcourse.model_selection._experiment import Experiment, Fit
from skcourse.model_selection._folds import Fold
from skcourse.model_selection._quick_scores import row_scores
from skcourse.model_selection._scoring import Outcome


def suits_leave_one_out(experiment: Experiment, folds: Sequence[Fold]) -> bool:
    """Whether the folds are those of one `LeaveOneOut`, and held-out answers are all it takes."""
    return (
        len(folds) == count_rows(folds[0].X) > 2
        and all(fold.listed_train is None for fold in folds)
        and offers(experiment.estimator, "_leave_one_out")
        and experiment.needs_only_answers
        and not experiment.with_train
    )


def leave_one_out(
    experiment: Experiment, candidates: Sequence[Candidate], X: Any, y: Any
) -> Iterator[tuple[tuple[int, int], Outcome | Fit]]:
    """Yield the positions of a candidate and a row, with the outcome or a model to score.

    What is left out here, such as a candidate whose kernel depends on the rows, needs real fits.
    """
    estimator, scoring, n_rows = experiment.estimator, experiment.scoring, count_rows(X)
    # Without the only row of a class, a model has other `classes_`.
    keeps_classes = _has_classmates(y) if is_classifier(estimator) else np.ones(n_rows, bool)
    start = perf_counter()
    found: LeftOut
    for found in estimator._leave_one_out(candidates, X, y):
        model, rows = found.model, np.flatnonzero(keeps_classes & found.is_exact)
        answers = {method: getattr(model, method)(X) for method in scoring.methods(model)}
        scores = row_scores(scoring.scoring, model, answers, y)
        seconds = (perf_counter() - start) / n_rows
        if scores is not None:
            for row in rows.tolist():
                yield (found.position, row), Outcome(seconds, test=scores[row])
        else:
            # Any other metric is called for each row, and the model looks its answer up.
            for method, table in answers.items():
                look_up = update_wrapper(partial(_rows_of, table), getattr(model, method))
                setattr(model, method, look_up)
            for row in rows.tolist():
                yield (found.position, row), Fit(model, Outcome(seconds), queries=[np.array([row])])
        start = perf_counter()


def _rows_of(answers: Any, rows: Indices) -> Any:
    return [one[rows] for one in answers] if isinstance(answers, list) else answers[rows]


def _has_classmates(y: Any) -> Mask:
    labels = np.asarray(to_dense(y))
    columns = labels.reshape(len(labels), -1).T
    found = (np.unique(column, return_inverse=True, return_counts=True) for column in columns)
    return np.all([counts[codes] > 1 for _, codes, counts in found], axis=0)
