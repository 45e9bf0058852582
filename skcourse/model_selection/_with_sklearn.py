"""One model, in skcourse and in scikit-learn, on the same folds."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import indexable

from skcourse._compat.accelerator.patching import accelerating
from skcourse._compat.twins import OURS
from skcourse._saving import public
from skcourse._utils.arrays import Floats
from skcourse._utils.display import plain_text
from skcourse.model_selection._compare import Comparison, compare, number_style
from skcourse.model_selection._counterparts import counterpart, library_of
from skcourse.model_selection._folds import ESTIMATOR, Fold, is_pairwise

_NAMES = ("skcourse", "scikit-learn")
_EQUAL_WITHIN = 0.01  # of the standard deviation of numeric predictions


@accelerating("never")
def compare_with_sklearn(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    confidence: float = 0.95,
    verbose: int = False,
) -> "SklearnComparison":
    """Run a model beside its counterpart in the other library, and compare scores and times.

    In the counterpart, each twin is replaced by its namesake with the same parameters. An estimator
    with no twin is replaced by the nearest one, such as `Ridge` for `TikhonovRegressor`, and takes
    along the parameters that mean the same there. The result's `models` show what was run.
    scikit-learn runs its own code here, even while the accelerator is on.

    Parameters
    ----------
    estimator : estimator, pipeline or search
        Of either library. It is not changed.
    X, y, cv, groups, sample_weight, scoring, confidence, verbose
        As in `compare`. The fits take turns, which keeps the times fair.

    Returns
    -------
    SklearnComparison

    Raises
    ------
    ValueError
        If there is no counterpart.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from skcourse.model_selection import compare_with_sklearn
    >>> compare_with_sklearn(SVC(C=10), *load_iris(return_X_y=True)).agreement
    1.0
    """
    ESTIMATOR.check(estimator, "estimator", "compare_with_sklearn")
    pair = (estimator, counterpart(estimator))
    models = dict(zip(_NAMES, pair if library_of(estimator) == OURS else pair[::-1], strict=True))
    method = next((name for name in ("predict", "score_samples") if hasattr(estimator, name)), None)
    if method is None:
        raise ValueError(
            f"{type(estimator).__name__} makes no predictions to compare. Put it in a pipeline "
            "before a classifier or a regressor."
        )
    options = {"cv": cv, "groups": groups, "sample_weight": sample_weight, "scoring": scoring}
    options |= {"confidence": confidence, "verbose": verbose}
    result = compare(models, X, y, error_score="raise", return_estimator=True, **options)

    assert result.estimators is not None
    answers: dict[str, list[Any]] = {name: [] for name in _NAMES}
    times = {name: np.empty(len(result.splits)) for name in _NAMES}
    for position, (train, test) in enumerate(result.splits):
        queries = Fold(indexable(X)[0], None, train, test).inputs(test, is_pairwise(estimator))
        for name in _NAMES:
            start = perf_counter()
            answers[name].append(getattr(result.estimators[name][position], method)(queries))
            times[name][position] = perf_counter() - start
    ours, theirs = map(np.concatenate, answers.values())
    agreement = _agreement(ours, theirs, is_classifier(estimator))
    return SklearnComparison(
        **vars(result), models=models, predict_times=times, agreement=agreement
    )


def _agreement(ours: Any, theirs: Any, are_labels: bool) -> float:
    ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)
    if are_labels or theirs.dtype.kind != "f":
        return float(np.mean((ours == theirs).all(axis=1)))
    spread = np.nan_to_num(theirs, posinf=0, neginf=0).std(axis=0)
    return float(np.mean(np.isclose(ours, theirs, 1e-9, _EQUAL_WITHIN * spread).all(axis=1)))


@public
@dataclass(frozen=True, repr=False, eq=False)
class SklearnComparison(Comparison):
    """A `Comparison` of "skcourse" with "scikit-learn". `plot_comparison` draws it.

    Attributes
    ----------
    models : dict from name to estimator
        The two models that were compared.
    predict_times : dict from name to ndarray of shape (n_splits,)
        The seconds that each took to predict each fold.
    agreement : float
        The share of held-out rows with equal predictions. Numbers count as equal within 1 % of
        their standard deviation.
    """

    models: dict[str, Any] = field(default_factory=dict)
    predict_times: dict[str, Floats] = field(default_factory=dict)
    agreement: float = np.nan

    @property
    def fit_ratio(self) -> float:
        """scikit-learn's time to fit, over skcourse's."""
        return _ratio(self.fit_times, _NAMES[0])

    @property
    def predict_ratio(self) -> float:
        """scikit-learn's time to predict, over skcourse's."""
        return _ratio(self.predict_times, _NAMES[0])

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self._verdict()}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<p>{plain_text(self._verdict())}</p>"

    def _verdict(self) -> str:
        gap = self.difference(*_NAMES)
        return (
            f"Difference in {self.metric}: {gap.mean:+.3g} [{gap.low:+.3g}, {gap.high:+.3g}]. "
            f"Equal predictions: {self.agreement:.1%}.\n"
            f"skcourse is {self.fit_ratio:.1f} times as fast to fit, "
            f"and {self.predict_ratio:.1f} times as fast to predict."
        )

    def _summary(self, name: str) -> dict[str, Any]:
        low, high = self.interval(name)
        return super()._summary(name) | {
            "score_low": low,
            "score_high": high,
            "predict_time": float(self.predict_times[name].mean()),
            "fit_ratio": _ratio(self.fit_times, name),
            "predict_ratio": _ratio(self.predict_times, name),
            "agreement": self.agreement,
        }

    def _cells(self) -> list[list[str]]:
        cells = [
            ["", self.metric, f"{100 * self.confidence:g}% interval", "fit (s)", "predict (s)"]
        ]
        for row in map(self._summary, _NAMES):
            style = number_style(row["mean_score"])
            interval = f"[{row['score_low']:{style}}, {row['score_high']:{style}}]"
            times = (f"{row[column]:.4f}" for column in ("fit_time", "predict_time"))
            cells.append([row["name"], f"{row['mean_score']:{style}}", interval, *times])
        return cells


def _ratio(times: dict[str, Floats], name: str) -> float:
    """Of the medians, since the first call of a process also loads code."""
    return float(np.median(times[_NAMES[1]]) / np.median(times[name]))
