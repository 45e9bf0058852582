"""Scoring fitted models on held-out rows, by a `scoring` in any of its forms."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from traceback import format_exc
from typing import Any

from sklearn.metrics import check_scoring, get_scorer
from sklearn.pipeline import Pipeline

from skcourse._compat.private import wanted_methods
from skcourse._utils import constraints
from skcourse.model_selection._executor import checkpoint
from skcourse.model_selection._folds import routing_is_enabled
from skcourse.model_selection._quick_scores import by_name, quick_score

ONE_SCORING = (
    constraints.NONE | constraints.instance_of(str, "the name of a scorer") | constraints.CALLABLE
)
SCORING = ONE_SCORING | constraints.Constraint(
    "a list or dict of those", lambda value: isinstance(value, list | tuple | set | dict)
)
ERROR_SCORE = constraints.one_of("raise") | constraints.number("a number", lambda value: True)

_MetricScorer = type(get_scorer("accuracy"))


@dataclass
class Outcome:
    """What one model achieved on one fold. A score is None where there was no model to score."""

    fit_time: float = 0.0
    score_time: float = 0.0
    test: Any = None
    train: Any = None
    kept: Any = None  # what the experiment keeps of the model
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
        self.named = {name: check_scoring(estimator, one) for name, one in by_name(scoring).items()}

    def methods(self, model: Any) -> set[str]:
        """Which of the model's methods the scorers call, given that they read only answers."""
        if self.scoring is None:
            return {"predict" if hasattr(model, "predict") else "score_samples"}
        wishes = map(wanted_methods, self.named.values() or [self.scorer])
        return {next((name for name in own if hasattr(model, name)), own[0]) for own in wishes}

    @property
    def runs_users_code(self) -> bool:
        """Whether any scorer is an object or a function, which may notice when it is called."""
        given = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        return any(map(callable, given))

    @property
    def reads_only_answers(self) -> bool:
        """Whether a pipeline scores what its last step scores on the transformed rows."""
        scorers = self.named.values() or [self.scorer]
        return self.scoring is None or all(type(one) is _MetricScorer for one in scorers)

    def __call__(
        self, model: Any, X: Any, y: Any, params: Mapping[str, Any], remarks: list[str]
    ) -> Any:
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

    def in_groups(
        self, model: Any, X: Any, y: Any, params: Mapping[str, Any], remarks: list[str]
    ) -> float:
        """A ranker's own score, with the groups in `params`, which a pipeline cannot pass on."""
        return self._number(self._attempt(score_in_groups, model, X, y, params), remarks)

    def _attempt(self, score: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return score(*arguments)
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


def score_in_groups(model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> float:
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    return model.score(X, y, **params)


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
