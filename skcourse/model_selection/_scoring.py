"""Scoring a fitted model on held-out rows, and keeping note of what went wrong."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from traceback import format_exc
from typing import Any, TypeAlias

from sklearn.metrics import check_scoring, get_scorer

from skcourse._core import parameters as rules
from skcourse._core.threads import checkpoint
from skcourse.model_selection._folds import routing_is_enabled
from skcourse.model_selection._quick_scores import quick_score

Scores: TypeAlias = float | dict[str, float]

ONE_SCORING = rules.NONE | rules.instance_of(str, "the name of a scorer") | rules.CALLABLE
SCORING = ONE_SCORING | rules.Rule(
    "a list or dict of those", lambda value: isinstance(value, list | tuple | set | dict)
)
ERROR_SCORE = rules.one_of("raise") | rules.number("a number", lambda value: True)

_MetricScorer = type(get_scorer("accuracy"))


@dataclass
class Outcome:
    """What one model achieved on one fold. A score is None where there was no model to score."""

    fit_time: float = 0.0
    score_time: float = 0.0
    test: Scores | None = None
    train: Scores | None = None
    failure: str | None = None  # the traceback of a failed fit
    remarks: list[str] = field(default_factory=list)  # warnings, for the calling process to issue


def tolerate(error: Exception, error_score: float | str) -> str:
    """Return the traceback of `error`, unless it has to be raised or the search is interrupted."""
    checkpoint()
    if error_score == "raise":
        raise error
    return format_exc()


class Scoring:
    """A user's `scoring`, in any of the forms that scikit-learn's searches take."""

    def __init__(self, estimator: Any, scoring: Any, error_score: float | str) -> None:
        self.scoring = scoring
        self.error_score = error_score
        self.scorer = check_scoring(estimator, scoring, raise_exc=error_score == "raise")
        self.named: dict[str, Any] = {}
        if isinstance(scoring, list | tuple | set | dict):
            given = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            self.named = {name: check_scoring(estimator, one) for name, one in given.items()}

    @property
    def reads_only_answers(self) -> bool:
        """Whether a pipeline scores what its last step scores on the transformed rows."""
        scorers = self.named.values() or [self.scorer]
        return self.scoring is None or all(type(one) is _MetricScorer for one in scorers)

    def __call__(
        self, model: Any, X: Any, y: Any, params: Mapping[str, Any], remarks: list[str]
    ) -> Scores:
        data = (X,) if y is None else (X, y)
        # Without metadata routing, the weights go to each scorer that can take them.
        offered = bool(params) and not routing_is_enabled()

        def score(scorer: Any, scoring: Any) -> Any:
            if offered or not params:
                quick = quick_score(scoring, model, X, y, params.get("sample_weight"))
                if quick is not None:
                    return quick
            if offered:
                signed = model.score if scoring is None else scorer
                return _offer_weights(scorer, signed, (model, *data), params, remarks)
            return scorer(model, *data, **params)

        if offered and self.named:
            found = {name: self._attempt(score, one, one) for name, one in self.named.items()}
        else:
            found = self._attempt(score, self.scorer, self.scoring)
        if isinstance(found, dict):
            return {name: self._number(value, remarks) for name, value in found.items()}
        return self._number(found, remarks)

    def _attempt(self, score: Callable[[Any, Any], Any], scorer: Any, scoring: Any) -> Any:
        try:
            return score(scorer, scoring)
        except Exception as error:
            return tolerate(error, self.error_score)

    def _number(self, value: Any, remarks: list[str]) -> float:
        if isinstance(value, str) and "Traceback (most recent call last)" in value:
            remarks.append(f"Scoring failed, so that score is {self.error_score}.\n{value}")
            return float(self.error_score)
        if getattr(value, "size", None) == 1:
            value = value.item()
        if not isinstance(value, Real):
            raise ValueError(f"scoring must return a number. Got {value!r}.")
        return float(value)


def _offer_weights(
    scorer: Any,
    signed: Any,
    arguments: tuple[Any, ...],
    params: Mapping[str, Any],
    remarks: list[str],
) -> Any:
    """Score with the weights if `signed`, the function that would get them, takes any."""
    if type(scorer) is _MetricScorer or "sample_weight" in inspect.signature(signed).parameters:
        try:
            return scorer(*arguments, **params)
        except TypeError as error:  # a scorer does not disclose the signature of its metric
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
    name = getattr(scorer, "__name__", scorer)
    remarks.append(f"The scoring {name} does not support sample_weight: its scores are unweighted.")
    return scorer(*arguments)
