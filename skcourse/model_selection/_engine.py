"""The one engine under every search, curve and comparison: candidates and folds in, scores out.

The plain route fits each candidate on each fold in turn, as scikit-learn does. Where nobody could
tell, other routes work ahead of it: on all the folds of a leave-one-out at once, or fold by fold on
whole models, with paths and threads, or on a pipeline's transformers alone. The plain route then
skips what has been done, so scorers and printed lines keep their order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import tee
from numbers import Integral
from typing import Any

from scipy import sparse

from skcourse._utils.arrays import count_rows
from skcourse._utils.base import Candidate, draw_seed, offers
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import holds_vectors
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment, Fit, assess
from skcourse.model_selection._folds import Fold
from skcourse.model_selection._leave_one_out import leave_one_out, suits_leave_one_out
from skcourse.model_selection._optional_work import without_unread_work
from skcourse.model_selection._order import GlobalGenerator, with_generators
from skcourse.model_selection._paths import fit_together, fit_transformers, hook_failure
from skcourse.model_selection._plan import Plan
from skcourse.model_selection._results import FitLog
from skcourse.model_selection._scoring import Outcome, tolerate

Cell = tuple[int, int]  # the positions of a candidate and of a fold

_SMALL_JOB = 20_000  # in rows visited
_MANY_FOLDS = 20  # which repay working on all the rows first
_MOST_WAITING = 2**26  # numbers, in the models or transformed folds that wait for their turn


@dataclass(frozen=True)
class _Ahead:
    """The work that has been done ahead of the plain route."""

    fits: dict[Cell, Outcome | Fit] = field(default_factory=dict)
    last_steps: dict[Cell, partial[Outcome]] = field(default_factory=dict)
    trouble: str | None = None  # the traceback of a hook that failed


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
    listed = with_generators(folds(), experiment.estimator) if callable(folds) else list(folds)
    splits_draw = before.has_moved() and executor.is_local
    room = _MOST_WAITING // max(len(listed) * _size(listed[0].X), 1)  # for so many candidates
    if experiment.scoring.runs_users_code and 1 < room < len(candidates) and not callable(folds):
        parts = [candidates[first : first + room] for first in range(0, len(candidates), room)]
        return [one for part in parts for one in evaluate(experiment, part, folds, executor, log)]

    # The splitter's draws may have to alternate with the scorer's or the fits'. Then nothing waits.
    alternates = (splits_draw and callable(folds)) or experiment.scoring.runs_users_code
    experiment, owes_seeds = without_unread_work(experiment, candidates, may_owe=not alternates)
    ahead = _work_ahead(experiment, candidates, listed, executor, 0 if splits_draw else room)
    rows, drawn = range(len(candidates)), iter(listed)
    if callable(folds) and splits_draw and not ahead.fits:
        before.rewind()
        drawn = iter(folds())
    if callable(folds):
        cells = (((row, column), fold) for column, fold in enumerate(drawn) for row in rows)
    else:
        cells = (((row, column), fold) for row in rows for column, fold in enumerate(listed))
    n_left = len(candidates) * len(listed) - len(ahead.fits)
    outcomes = []
    for outcome in _in_order(experiment, candidates, cells, ahead, n_left, executor, log):
        outcomes.append(outcome)
        if owes_seeds and executor.is_local and not outcome.failure:
            draw_seed(None)  # so that the refit, and the user's program, get the same numbers
    if ahead.trouble and not any(one.failure or one.remarks for one in outcomes):
        outcomes[0].remarks.append(hook_failure(experiment.estimator, ahead.trouble))
    return outcomes


def _work_ahead(
    experiment: Experiment,
    candidates: Sequence[Candidate],
    folds: list[Fold],
    executor: Executor,
    room: int,
) -> _Ahead:
    """Choose the route, starting with those that work on all the rows at once."""
    plan, ahead, estimator = Plan(experiment, candidates), _Ahead(), experiment.estimator
    X, y = folds[-1].X, folds[-1].y
    if folds[0].generators:  # Shared work would start every fold from the same state of them.
        return ahead
    try:
        if not plan.needs_order and suits_leave_one_out(experiment, folds):
            with thread_budget(executor.n_jobs):
                ahead.fits.update(leave_one_out(experiment, candidates, X, y))
        if (
            len(folds) >= _MANY_FOLDS
            and list(candidates) == [{}]
            and offers(estimator, "_share_among_folds")
            and experiment.needs_only_answers
            and executor.offers_threads
            and not (plan.needs_order or ahead.fits)
        ):
            with thread_budget(executor.n_jobs):
                inputs = estimator._share_among_folds(X, y, len(folds))
            experiment = replace(experiment, fold_inputs=inputs)
    except Exception as error:
        ahead = replace(ahead, trouble=tolerate(error, 0.0))
    served = {row for row, _ in ahead.fits}
    if rows := [row for row in range(len(candidates)) if row not in served]:
        plan = Plan(experiment, [candidates[row] for row in rows]) if served else plan
        rest = _fold_by_fold(experiment, plan, len(rows), folds, executor, room)
        ahead.fits.update({(rows[i], j): one for (i, j), one in rest.fits.items()})
        ahead.last_steps.update({(rows[i], j): one for (i, j), one in rest.last_steps.items()})
    return ahead


def _fold_by_fold(
    experiment: Experiment,
    plan: Plan,
    n_candidates: int,
    folds: list[Fold],
    executor: Executor,
    room: int,
) -> _Ahead:
    """A route that uses the global generator is given up, and leaves no trace."""
    watch = GlobalGenerator()
    if executor.n_jobs is None:
        n_rows = sum(len(fold.train) for fold in folds)
        repays = _repays_threads(experiment.estimator, n_rows * n_candidates)
    else:
        repays = holds_vectors(folds[0].X)  # processes would take seconds to start
    on_threads = repays and executor.offers_threads and plan.suits_threads
    # In other processes, scikit-learn's fits have no order and no common generator either.
    is_here = on_threads or executor.is_local
    overflows = is_here and experiment.scoring.runs_users_code and room < n_candidates
    batches = plan.batches(at_least=1 if is_here else -(-executor.n_workers // len(folds)))
    jobs = [(experiment, f, batch, watch if is_here else None) for batch in batches for f in folds]

    gains = on_threads or plan.has_paths or plan.shares_transformers or experiment.fold_inputs
    if gains and not (plan.needs_order or overflows):
        tasks = [partial(fit_together, *job) for job in jobs]
        with watch.undoing_draws():
            run = (
                executor.run_on_threads if on_threads else partial(executor.run, n_tasks=len(jobs))
            )
            return _Ahead(fits=_by_cell(run(tasks), len(folds)))
    if plan.shares_transformers and executor.is_local and plan.n_stages <= room:
        with watch.undoing_draws():
            found = [fit_transformers(*job[:3], watch) for job in jobs]
            return _Ahead(last_steps=_by_cell(found, len(folds)))
    return _Ahead()


def _by_cell(parts: Iterable[dict[int, Any]], n_folds: int) -> dict[Cell, Any]:
    return {(row, i % n_folds): one for i, part in enumerate(parts) for row, one in part.items()}


def _in_order(
    experiment: Experiment,
    candidates: Sequence[Candidate],
    cells: Iterable[tuple[Cell, Fold]],
    ahead: _Ahead,
    n_left: int,
    executor: Executor,
    log: FitLog | None,
) -> Iterator[Outcome]:
    """The plain route."""
    (cells, coming), done = tee(cells), set(ahead.fits)
    tasks = (
        ahead.last_steps.get(cell) or partial(assess, experiment, candidates[cell[0]], fold)
        for cell, fold in coming
        if cell not in done
    )
    if done or (log and log.verbose > 1):
        executor = replace(executor, shows_bar=False)
    with closing(executor.run(tasks, n_left)) as rest:
        for cell, fold in cells:
            if log:
                log.start(candidates[cell[0]])
            found = ahead.fits.pop(cell, None) or next(rest)
            outcome = experiment.score(found, fold) if isinstance(found, Fit) else found
            if log:
                log.end(candidates[cell[0]], outcome)
            yield outcome
        if n_left:
            next(rest, None)  # lets joblib and the bar finish


def _repays_threads(estimator: Any, n_rows_fitted: int) -> bool:
    """Short fits run mostly in the interpreter, where threads only wait for one another."""
    limits = [value for name, value in estimator.get_params().items() if name.endswith("max_iter")]
    epochs = max([1, *(int(limit) for limit in limits if isinstance(limit, Integral))])
    return n_rows_fitted * epochs >= _SMALL_JOB


def _size(X: Any) -> int:
    """The numbers in X, which is about as many as a model that remembers its rows holds."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    return X.nnz if sparse.issparse(X) else count_rows(X) * (shape[1] if len(shape) > 1 else 100)
