"""Several estimators on the same folds.

The training sets of k folds overlap, so their scores are correlated and the usual variance of a
mean difference, s² / k, is too small. Nadeau and Bengio ("Inference for the Generalization
Error", 2003) replace it with s² (1 / k + n_test / n_train).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.base import is_classifier, is_regressor

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.display import plain_text, scoring_name
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import whole_model
from skcourse.model_selection._folds import CV
from skcourse.model_selection._nested import outer_folds, prepare
from skcourse.model_selection._results import metric_names, ranks, report_trouble, score_column
from skcourse.model_selection._scoring import ERROR_SCORE, SCORING

_CONFIDENCE = constraints.number("a number between 0 and 1", lambda value: 0 < value < 1)


def compare(
    estimators: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    verbose: int = False,
    error_score: float | str = np.nan,
    return_estimator: bool = False,
) -> "Comparison":
    """Cross-validate several estimators on the same folds, and say which differences are real.

    An estimator may be a search. It then selects on the training rows of each fold alone, so its
    score is that of a double cross-validation.

    Parameters
    ----------
    estimators : dict from name to estimator, or list
        A list holds (name, estimator) pairs, or estimators, which are named after their class,
        and after its library where two share a name.
    X, y
        The data, in any form that the estimators take.
    cv : int, splitter or list of (train, test) pairs, optional
        By default 5 folds, stratified for classifiers. Repeated folds give narrower intervals.
    groups : array-like of shape (n_samples,), optional
        Rows that belong together. They reach `cv` and the splits of each search, and where either
        is a number of folds, no group is divided.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for fitting and scoring. In a pipeline, every step that takes weights gets them.
    scoring : str, callable, list or dict, optional
        By default accuracy for classifiers, R² for regressors, and otherwise their own `score`. Of
        several metrics, the first ranks the estimators.
    confidence : float, default=0.95
        The level of the intervals.
    n_jobs : int, optional
        How many fits joblib runs at once. By default they take turns, which keeps times fair.
    verbose : bool, default=False
        Show a progress bar.
    error_score : float or "raise", default=nan
        The score of a fit that fails, with a warning.
    return_estimator : bool, default=False
        Keep the fitted model of every fold, in `Comparison.estimators`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcourse.model_selection import compare
    >>> from skcourse.svm import SVC
    >>> result = compare({"guess": DummyClassifier(), "SVM": SVC()}, *load_iris(return_X_y=True))
    >>> result.best, result.difference("SVM", "guess").significant
    ('SVM', True)
    """
    for name, value, constraint in [
        ("cv", cv, CV),
        ("scoring", scoring, SCORING),
        ("confidence", confidence, _CONFIDENCE),
        ("n_jobs", n_jobs, constraints.N_JOBS),
        ("verbose", verbose, constraints.VERBOSE),
        ("error_score", error_score, ERROR_SCORE),
    ]:
        constraint.check(value, name, "compare")
    named = _name(estimators)
    scoring = _common_scoring(named) if scoring is None else scoring
    folds = outer_folds(list(named.values()), X, y, groups, cv)
    experiments = {
        name: prepare(one, scoring, error_score, folds[0], groups, sample_weight)
        for name, one in named.items()
    }
    executor, outcomes = Executor("compare", n_jobs, verbose, allows_threads=False), []
    for name, experiment in experiments.items():
        experiment = replace(experiment, keep=whole_model if return_estimator else None)
        outcomes += evaluate(experiment, [{}], folds, replace(executor, title=f"compare {name}"))
    models = [None if one.failure else one.kept for one in outcomes]

    def by_name(values: Any) -> dict[str, Any]:
        return {name: values[i * len(folds) : (i + 1) * len(folds)] for i, name in enumerate(named)}

    for name, own in by_name(outcomes).items():
        for outcome in own:
            outcome.failure = outcome.failure and f"In {name!r}: {outcome.failure}"
    report_trouble(outcomes, error_score)
    tests = [one.test for one in outcomes]
    by_metric = {
        metric: by_name(score_column(tests, metric, error_score))
        for metric in metric_names(outcomes) or [scoring_name(scoring)]
    }
    first = next(iter(by_metric))
    return Comparison(
        scores=by_metric[first],
        fit_times=by_name(np.array([one.fit_time for one in outcomes])),
        score_times=by_name(np.array([one.score_time for one in outcomes])),
        splits=[(fold.train, fold.test) for fold in folds],
        metric=first,
        confidence=confidence,
        estimators=by_name(models) if return_estimator else None,
        scores_by_metric=by_metric if len(by_metric) > 1 else None,
    )


def _name(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping | list | tuple) or not estimators:
        raise ValueError(
            f"estimators must be a dict from name to estimator, or a list. Got {estimators!r}."
        )
    named, classes = {}, {type(entry) for entry in estimators}

    def name_of(cls: type) -> str:
        is_shared = sum(other.__name__ == cls.__name__ for other in classes) > 1
        return f"{cls.__module__.partition('.')[0]}.{cls.__name__}" if is_shared else cls.__name__

    for entry in estimators.items() if isinstance(estimators, Mapping) else estimators:
        name, estimator = entry if isinstance(entry, tuple) else (name_of(type(entry)), entry)
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(f"estimators must hold estimator objects. Got {estimator!r}.")
        if name in named:
            raise ValueError(f"Two estimators are named {name!r}. Name them in a dict.")
        named[name] = estimator
    return named


def _common_scoring(named: Mapping[str, Any]) -> str | None:
    """One yardstick for all. The `score` of a search is whatever that search optimises."""
    for is_kind, scoring in ((is_classifier, "accuracy"), (is_regressor, "r2")):
        others = [name for name, estimator in named.items() if not is_kind(estimator)]
        if not others:
            return scoring
        if len(others) < len(named):
            raise ValueError(
                f"The scores of {others} would not be comparable with the rest, which are of "
                "another kind. Compare classifiers and regressors apart, or pass scoring."
            )
    return None


@public
@dataclass(frozen=True)
class Difference:
    """How much higher one estimator scores than another.

    Attributes
    ----------
    mean : float
        The mean difference over the folds.
    low, high : float
        Its corrected confidence interval. It is NaN with a single split or a failed fit.
    p_value : float
        Two-sided, for the hypothesis that the estimators are equally good.
    """

    mean: float
    low: float
    high: float
    p_value: float

    @property
    def significant(self) -> bool:
        """Whether the interval excludes zero."""
        return self.low > 0 or self.high < 0


@public
@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Scores and times of named estimators on the same folds. It prints as a table, best first.

    Attributes
    ----------
    scores, fit_times, score_times : dict from name to ndarray of shape (n_splits,)
        Each fold's test score, and the seconds that it took to fit and to score.
    splits : list of (train, test) pairs
        The rows of each fold.
    metric : str
        The name of the score.
    confidence : float
        The level of the intervals. Each holds for its own pair, not for all pairs at once.
    estimators : dict from name to list, or None
        With ``return_estimator=True``, each fold's fitted model, or None where the fit failed.
    scores_by_metric : dict from metric to a dict like `scores`, or None
        With several metrics, all of them. `scores` and `metric` are then the first.
    """

    scores: dict[str, Floats]
    fit_times: dict[str, Floats]
    score_times: dict[str, Floats]
    splits: list[tuple[Indices, Indices]]
    metric: str = "score"
    confidence: float = 0.95
    estimators: dict[str, list[Any]] | None = None
    scores_by_metric: dict[str, dict[str, Floats]] | None = None

    @property
    def metrics(self) -> list[str]:
        """The names of all the scores."""
        return list(self.scores_by_metric or [self.metric])

    def by(self, metric: str) -> Self:
        """Return the same comparison by one of its `metrics` alone."""
        constraints.one_of(*self.metrics).check(metric, "metric", "Comparison.by")
        scores = self.scores_by_metric[metric] if self.scores_by_metric else self.scores
        return replace(self, scores=scores, metric=metric, scores_by_metric=None)

    @property
    def ranking(self) -> list[str]:
        """The names, from the highest mean score to the lowest."""
        names = list(self.scores)
        means = np.array([_mean_and_spread(self.scores[name])[0] for name in names])
        return [names[position] for position in np.argsort(ranks(means), kind="stable")]

    @property
    def best(self) -> str:
        """The name with the highest mean score."""
        return self.ranking[0]

    def difference(self, first: str, second: str | None = None) -> Difference:
        """Return the score of `first` minus that of `second`, which by default is the best."""
        second = self.best if second is None else second
        for name in (first, second):
            if name not in self.scores:
                raise KeyError(f"No estimator is named {name!r}. There are {list(self.scores)}.")
        with np.errstate(invalid="ignore"):
            return self._against_zero(self.scores[first] - self.scores[second])

    def interval(self, name: str) -> tuple[float, float]:
        """Return the corrected confidence interval of one estimator's mean score."""
        found = self._against_zero(self.scores[name])
        return found.low, found.high

    def _against_zero(self, values: Floats) -> Difference:
        mean, spread = _mean_and_spread(values)
        if not np.isfinite(spread):
            return Difference(mean, np.nan, np.nan, np.nan)
        if spread == 0:
            return Difference(mean, mean, mean, float(mean == 0))
        n_train, n_test = np.sum([(len(train), len(test)) for train, test in self.splits], axis=0)
        error = spread * np.sqrt(1 / len(self.splits) + n_test / n_train)
        student = stats.t(len(self.splits) - 1)
        reach = float(error * student.isf((1 - self.confidence) / 2))
        p_value = float(2 * student.sf(abs(mean) / error))
        return Difference(mean, mean - reach, mean + reach, p_value)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the table as columns, which any data frame library takes.

        They are name, mean_score, std_score, difference (from the best), low, high, p_value,
        fit_time and score_time (mean seconds). With several metrics, each adds its mean and its
        standard deviation, such as mean_f1 and std_f1.
        """
        rows = [self._summary(name) for name in self.ranking]
        for metric, scores in (self.scores_by_metric or {}).items():
            for row in rows:
                row[f"mean_{metric}"], row[f"std_{metric}"] = _mean_and_spread(scores[row["name"]])
        return {column: [row[column] for row in rows] for column in rows[0]}

    def to_frame(self) -> Any:
        """Return `to_dict` as a pandas data frame, indexed by name."""
        try:
            pd = import_module("pandas")
        except ImportError as error:
            raise ImportError("to_frame needs pandas. Install it, or use to_dict.") from error
        return pd.DataFrame(self.to_dict()).set_index("name")

    def __repr__(self) -> str:
        return "\n\n".join(self.by(metric)._as_text() for metric in self.metrics)

    def _repr_html_(self) -> str:
        return "".join(self.by(metric)._as_html() for metric in self.metrics)

    def _as_text(self) -> str:
        rows = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [[name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows]
        return "\n".join("  ".join(line) for line in lines)

    def _as_html(self) -> str:
        head, *body = ([plain_text(cell) for cell in row] for row in self._cells())
        titles = "".join(f"<th>{cell}</th>" for cell in head)
        rows = "".join(
            f'<tr><th style="text-align: left">{name}</th><td>{"</td><td>".join(cells)}</td></tr>'
            for name, *cells in body
        )
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead><tr>{titles}</tr></thead><tbody>{rows}</tbody></table>"
        )

    def _summary(self, name: str) -> dict[str, Any]:
        mean, spread = _mean_and_spread(self.scores[name])
        gap = self.difference(name)
        return {
            "name": name,
            "mean_score": mean,
            "std_score": spread,
            "difference": gap.mean,
            "low": gap.low,
            "high": gap.high,
            "p_value": gap.p_value,
            "fit_time": float(self.fit_times[name].mean()),
            "score_time": float(self.score_times[name].mean()),
        }

    def _cells(self) -> list[list[str]]:
        interval = f"{100 * self.confidence:g}% interval"
        cells = [["", self.metric, "std", "vs best", interval, "fit (s)", "score (s)"]]
        rows = [self._summary(name) for name in self.ranking]
        style = number_style(rows[0]["mean_score"])
        for row in rows:
            gap = [
                f"{row['difference']:+{style}}",
                "[{low:+{0}}, {high:+{0}}]".format(style, **row),
            ]
            cells.append(
                [
                    str(row["name"]),
                    *(f"{row[column]:{style}}" for column in ("mean_score", "std_score")),
                    *(["", ""] if row is rows[0] or np.isnan(row["difference"]) else gap),
                    *(f"{row[column]:.3f}" for column in ("fit_time", "score_time")),
                ]
            )
        return cells


def _mean_and_spread(values: Floats) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        return float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else np.nan


def number_style(typical: float) -> str:
    return ".4f" if typical == 0 or 0.01 <= abs(typical) < 1e5 else ".3e"
