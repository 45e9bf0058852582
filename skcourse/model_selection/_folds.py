"""Fitting another estimator on folds: cutting the data, passing on weights, running the fits."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import MetaEstimatorMixin
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, Rows, count_rows
from skcourse._utils.base import Estimator
from skcourse._utils.display import Report, progress_bar
from skcourse._utils.threads import parallel_map, thread_budget, thread_count

CV = (
    constraints.NONE
    | constraints.integer(2)
    | constraints.Constraint(
        "a splitter or a list of (train, test) pairs",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
    )
)

ESTIMATOR = constraints.Constraint(
    "an estimator object, with fit and get_params",
    lambda value: (
        hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)
    ),
)

Result = TypeVar("Result")

_SMALL_JOB = 20_000  # in rows visited


@dataclass(frozen=True)
class Fold:
    """One split of the data. Nothing is cut until it is asked for."""

    X: Rows
    y: Any
    train: Indices
    test: Indices

    def inputs(self, rows: Indices, pairwise: bool) -> Rows:
        """Those rows of X. Of a precomputed matrix, only the training columns are kept."""
        if not pairwise:
            return take(self.X, rows)
        shape: tuple[int, ...] = getattr(self.X, "shape", ())
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(
                "A precomputed X must be a square array or sparse matrix, with a row and a "
                f"column for each example. Got {shape or type(self.X).__name__}."
            )
        matrix = self.X if sparse.issparse(self.X) else np.asarray(self.X)
        return matrix[np.ix_(rows, self.train)]

    def targets(self, rows: Indices) -> Any:
        return None if self.y is None else take(self.y, rows)

    def metadata(self, params: Mapping[str, Any], rows: Indices) -> dict[str, Any]:
        """Cut the values that have an entry for each row, and pass the others on whole."""
        n_rows = count_rows(self.X)
        return {
            name: take(indexable(value)[0], rows) if _length(value) == n_rows else value
            for name, value in params.items()
        }


def splittable_targets(estimator: Any, y: Any) -> Any:
    """Refuse the targets on which a splitter or a scorer would stumble before `estimator` could."""
    tags = get_tags(estimator)
    if y is None and tags.target_tags.required:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if tags.estimator_type != "classifier" or not isinstance(y, np.ndarray):
        return y
    if y.dtype == object and all(isinstance(label, Real) for label in y.flat):
        y = np.array(y.tolist())
    assert_all_finite(y, input_name="y")
    return y


def make_folds(splitter: Any, X: Rows, y: Any, split_params: Mapping[str, Any]) -> list[Fold]:
    """Draw the splits once, so that every model meets the same ones."""
    splits = splitter.split(X, y, **split_params)
    folds = [Fold(X, y, _positions(train), _positions(test)) for train, test in splits]
    if not folds:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return folds


def grouped_splitter(cv: Any, y: Any, classifier: bool) -> Any:
    """Like `check_cv`, but a number of folds gives a splitter that keeps groups whole."""
    splitter = check_cv(cv, y, classifier=classifier)
    if cv is not None and not isinstance(cv, Integral):
        return splitter
    kind = StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold
    return kind(splitter.n_splits)


def take(values: Rows, rows: Indices) -> Rows:
    return values[rows] if isinstance(values, np.ndarray) else _safe_indexing(values, rows)


def spare_copy(values: Any) -> Any:
    """A copy for an estimator that may overwrite its input, as those with ``copy=False`` do."""
    if isinstance(values, np.ndarray):
        return values.copy(order="K")
    return values.copy() if hasattr(values, "copy") else values


def fit_on(model: Any, X: Rows, y: Any, params: Mapping[str, Any]) -> Any:
    model.fit(*((X,) if y is None else (X, y)), **params)
    return model


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a precomputed matrix, which several of scikit-learn's wrappers do not disclose.

    Those all hand X on as it is. A wrapper from elsewhere may compute the matrix itself, and is
    taken at its word.
    """
    if isinstance(estimator, Pipeline):
        active = [step for _, step in estimator.steps if not is_skipped(step)]
        return any(map(is_pairwise, active[:1]))
    if not hasattr(estimator, "__sklearn_tags__"):
        return False
    if get_tags(estimator).input_tags.pairwise:
        return True
    if not type(estimator).__module__.startswith("sklearn."):
        return False
    params = estimator.get_params(deep=False)
    members = [member for _, member in params.get("estimators") or () if member != "drop"]
    return all(map(is_pairwise, members or [params.get("estimator", params.get("regressor"))]))


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def routing_is_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _positions(rows: Any) -> Indices:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if isinstance(value, str | Mapping):
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


class Wrapper(MetaEstimatorMixin, Estimator):
    """It takes the input that its `estimator` takes.

    Its `fit` does without `fitting`, whose thread budget would hold an estimator from another
    library to one BLAS thread. It stores nothing until the end instead.
    """

    estimator: Any

    def _store(self, fitted: Mapping[str, Any], model: Any) -> None:
        """Replace the last fit with `fitted`, and with what `model` knows of the columns."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        self.__dict__.update(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if ESTIMATOR.accepts(self.estimator):
            inner = deepcopy(get_tags(self.estimator))
            tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
            tags.input_tags.pairwise = is_pairwise(self.estimator)
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            tags.transformer_tags = inner.transformer_tags
        return tags


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Any) -> bool:
    marks = ("estimator", "cv", "refit", "scoring", "return_train_score")
    return all(hasattr(estimator, name) for name in marks)


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords under which `fit` takes weights. Our wrappers pass them on by themselves."""
    if routing_is_enabled() or isinstance(estimator, Wrapper):
        return ["sample_weight"]
    if is_search(estimator):
        return weight_keywords(estimator.estimator)
    if not isinstance(estimator, Pipeline) or has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    *transformers, (last, predictor) = estimator.steps
    weighing = [
        name
        for name, step in transformers
        if hasattr(step, "fit") and has_fit_parameter(step, "sample_weight")
    ]
    return [f"{name}__sample_weight" for name in weighing] + [
        f"{last}__{keyword}" for keyword in weight_keywords(predictor)
    ]


def run_all(
    tasks: Sequence[partial[Result]],
    *,
    n_jobs: int | None,
    verbose: int,
    title: str,
    threads: bool = False,
    pre_dispatch: int | str = "2*n_jobs",
    sent: dict[int, Any] | None = None,
) -> list[Result]:
    """Return each task's result. They may share `threads` unless the user has asked for joblib.

    `sent` remembers what a cluster has been given, for further calls on the same data.
    """
    with progress_bar(verbose, title, len(tasks)) as reports:
        if threads and asked_of_joblib(n_jobs) is None:
            return _on_threads(tasks, reports)
        backend = get_active_backend()[0]
        streams = verbose and getattr(backend, "supports_return_generator", False)
        parallel = Parallel(
            n_jobs, pre_dispatch=pre_dispatch, return_as="generator" if streams else "list"
        )
        jobs: Any = (delayed(task)() for task in tasks)
        if hasattr(getattr(backend, "client", None), "scatter") and count_workers(n_jobs) > 1:
            fills_cluster = len(tasks) >= count_workers(n_jobs)
            jobs = _jobs_for_dask(
                tasks, backend.client, {} if sent is None else sent, fills_cluster
            )
        results = []
        for result, report in zip(parallel(jobs), reports, strict=True):
            results.append(result)
            report(1.0)
        return results


def _jobs_for_dask(
    tasks: Sequence[partial[Any]], client: Any, sent: dict[int, Any], fills_cluster: bool
) -> list[Any]:
    """Send the arguments of all the tasks together, so that the X which they share goes once.

    They go as the result of a task, which Dask runs again if its worker is lost. Scattered data
    would be lost with the worker.
    """
    import cloudpickle  # comes with Dask

    new = {id(value): value for task in tasks for value in task.args if id(value) not in sent}
    if new:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            parcel = client.submit(pickle.loads, cloudpickle.dumps([*new.values()]), pure=False)
        # Each value is kept, so that no other can take its id.
        sent |= {key: (parcel, place, value) for place, (key, value) in enumerate(new.items())}
    jobs = []
    for task in tasks:
        parcels, places, _ = zip(*(sent[id(value)] for value in task.args), strict=True)
        jobs.append(delayed(_call_on_parcels)(task.func, fills_cluster, places, *parcels))
    return jobs


def _call_on_parcels(
    function: Callable[..., Result], stays_local: bool, places: Sequence[int], *parcels: Any
) -> Result:
    """If every worker has a task, a search inside one gains nothing from the cluster."""
    with parallel_config(backend="sequential") if stays_local else nullcontext():
        return function(*(parcel[place] for parcel, place in zip(parcels, places, strict=True)))


def count_workers(n_jobs: int | None) -> int:
    return effective_n_jobs(asked_of_joblib(n_jobs) or 1)


def suits_threads(estimator: Any) -> bool:
    """Whether copies of `estimator` can be fitted side by side with unchanged results.

    Predictors from elsewhere are not trusted to: liblinear and LIBSVM, for two, draw from one
    generator for the whole process.
    """
    parts = [estimator, *estimator.get_params().values()]
    wrappers = ("MultiOutputRegressor", "TransformedTargetRegressor")
    learners = [
        part
        for part in parts
        if hasattr(part, "fit")
        and not (isinstance(part, Pipeline) or type(part).__name__ in wrappers)
    ]
    predictors = [part for part in learners if not hasattr(part, "transform")]
    return bool(predictors) and all(isinstance(part, Estimator) for part in predictors)


def repays_threads(estimator: Any, n_rows: int, n_fits: int) -> bool:
    """Short fits run mostly in the interpreter, where threads only wait for one another."""
    limits = [value for name, value in estimator.get_params().items() if name.endswith("max_iter")]
    epochs = max([1, *(int(limit) for limit in limits if isinstance(limit, Integral))])
    return n_rows * n_fits * epochs >= _SMALL_JOB


def asked_of_joblib(n_jobs: int | None) -> int | None:
    """The workers that the user wants: by `n_jobs`, by joblib's settings, or by using a cluster."""
    backend, configured = get_active_backend()
    of_cluster = None if backend.default_n_jobs == 1 else backend.default_n_jobs
    return n_jobs or configured or of_cluster


def _on_threads(tasks: Sequence[Callable[[], Result]], reports: list[Report]) -> list[Result]:
    settings = get_config()  # scikit-learn keeps them for each thread

    def run(position: int) -> Result:
        with config_context(**settings):
            result = tasks[position]()
        reports[position](1.0)
        return result

    # scikit-learn's input checks swap the warning filters, and threads can leave them swapped.
    with thread_budget(), warnings.catch_warnings():
        positions = range(len(tasks))
        # A task that would be left to run alone gets all the threads for its own use.
        shared = len(tasks) - (len(tasks) % thread_count() == 1)
        return parallel_map(run, positions[:shared]) + parallel_map(run, positions[shared:])
