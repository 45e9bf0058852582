"""The one engine under every search, curve and comparison: candidates and folds in, scores out.

The plain route fits each candidate on each fold in turn, as scikit-learn does. Before it, the
shared route may work ahead, fold by fold and on threads, where nobody could tell. The plain route
then skips what has been done, so scorers and printed lines keep their order.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import tee
from numbers import Integral
from typing import Any

from scipy import sparse

from skcourse._utils.arrays import count_rows
from skcourse._utils.base import Candidate
from skcourse._utils.validation import holds_vectors
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment, Fit, assess
from skcourse.model_selection._folds import Fold
from skcourse.model_selection._order import GeneratorMoved, GlobalGenerator
from skcourse.model_selection._paths import fit_together
from skcourse.model_selection._plan import Plan
from skcourse.model_selection._results import FitLog
from skcourse.model_selection._scoring import Outcome

Ready = dict[tuple[int, int], Outcome | Fit]  # by the positions of the candidate and the fold

_SMALL_JOB = 20_000  # in rows visited
_MOST_WAITING = 2**26  # numbers, in the models that wait for a scorer of the user's


def evaluate(
    experiment: Experiment,
    candidates: Sequence[Candidate],
    folds: Sequence[Fold] | Callable[[], Iterable[Fold]],
    executor: Executor,
    log: FitLog | None = None,
) -> list[Outcome]:
    """Fit and score every candidate on every fold, and return the outcomes in that order.

    Given a list of folds, it goes candidate by candidate, as a search does. Given a function that
    draws them, it goes fold by fold, as scikit-learn's functions do: they draw each fold after the
    fits on the one before, which matters if both use the global generator.
    """
    before = GlobalGenerator()
    listed = list(folds() if callable(folds) else folds)
    splits_draw = before.has_moved() and executor.is_local
    is_deferred = experiment.scoring.runs_users_code
    too_many = is_deferred and len(candidates) * len(listed) * _size(listed[0].X) > _MOST_WAITING
    if too_many and len(candidates) > 3 and not callable(folds):
        halves = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        return [one for half in halves for one in evaluate(experiment, half, folds, executor, log)]

    plan, ready = Plan(experiment, candidates), {}
    if not (plan.needs_order or too_many or (is_deferred and splits_draw)):
        ready = _work_ahead(experiment, plan, listed, executor, len(candidates))

    rows = range(len(candidates))
    cells: Iterable[tuple[int, int, Fold]]
    if callable(folds):
        if redraws := splits_draw and not ready:
            before.rewind()
        cells = (
            (r, c, fold) for c, fold in enumerate(folds() if redraws else listed) for r in rows
        )
    else:
        cells = ((r, c, fold) for r in rows for c, fold in enumerate(listed))
    n_left = len(candidates) * len(listed) - len(ready)
    return _in_order(experiment, candidates, cells, ready, n_left, executor, log)


def _work_ahead(
    experiment: Experiment, plan: Plan, folds: list[Fold], executor: Executor, n_candidates: int
) -> Ready:
    """The shared route. It gives up, and leaves no trace, if a fit uses the global generator."""
    if executor.n_jobs is None:
        n_rows = sum(len(fold.train) for fold in folds)
        repays = _repays_threads(experiment.estimator, n_rows * n_candidates)
    else:
        repays = holds_vectors(folds[0].X)  # processes would take seconds to start
    on_threads = repays and executor.offers_threads and plan.suits_threads
    if not (on_threads or plan.shares_work):
        return {}
    # In other processes, scikit-learn's fits have no order and no common generator either.
    watch = GlobalGenerator() if on_threads or executor.is_local else None
    batches = plan.batches(at_least=1 if watch else -(-executor.n_workers // len(folds)))
    tasks = [partial(fit_together, experiment, f, batch, watch) for batch in batches for f in folds]
    try:
        found = executor.run_on_threads(tasks) if on_threads else [*executor.run(tasks, len(tasks))]
    except GeneratorMoved:
        assert watch is not None
        watch.rewind()
        return {}
    return {
        (row, task % len(folds)): one
        for task, part in enumerate(found)
        for row, one in part.items()
    }


def _in_order(
    experiment: Experiment,
    candidates: Sequence[Candidate],
    cells: Iterable[tuple[int, int, Fold]],
    ready: Ready,
    n_left: int,
    executor: Executor,
    log: FitLog | None,
) -> list[Outcome]:
    """The plain route."""
    cells, ahead = tee(cells)
    done, outcomes = set(ready), []
    tasks = (
        partial(assess, experiment, candidates[r], f) for r, c, f in ahead if (r, c) not in done
    )
    if ready or (log and log.verbose > 1):
        executor = replace(executor, shows_bar=False)
    with closing(executor.run(tasks, n_left)) as rest:
        for row, column, fold in cells:
            if log:
                log.start(candidates[row])
            found = ready.pop((row, column), None) or next(rest)
            outcomes.append(experiment.score(found, fold) if isinstance(found, Fit) else found)
            if log:
                log.end(candidates[row], outcomes[-1])
        if n_left:
            next(rest, None)  # lets joblib and the bar finish
    return outcomes


def _repays_threads(estimator: Any, n_rows_fitted: int) -> bool:
    """Short fits run mostly in the interpreter, where threads only wait for one another."""
    limits = [value for name, value in estimator.get_params().items() if name.endswith("max_iter")]
    epochs = max([1, *(int(limit) for limit in limits if isinstance(limit, Integral))])
    return n_rows_fitted * epochs >= _SMALL_JOB


def _size(X: Any) -> int:
    """The numbers in X, which is about as many as a model that remembers its rows holds."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    return X.nnz if sparse.issparse(X) else count_rows(X) * (shape[1] if len(shape) > 1 else 100)
