"""What an axis calls a metric. Scorers negate errors, and pictures turn them back."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from skcourse._utils.display import scoring_name
from skcourse.model_selection._folds import last_step
from skcourse.plotting._style import escaped

_WORDS = {"r2": "R²", "f1": "F1", "roc": "ROC", "auc": "AUC"} | {
    name.lower(): name for name in ("Brier", "Euclidean", "Jaccard", "Poisson")
}


def shown_as(name: str, scoring: Any = None) -> tuple[str, int]:
    """The label of the metric `name`, and the factor, 1 or −1, by which its values are drawn.

    If `scoring` is a dict, `name` is the user's own word for one of its scorers.
    """
    if isinstance(scoring, dict) and name in scoring:
        is_negated = scoring_name(scoring[name]).startswith("neg_")
        label = name.removeprefix("neg_") if is_negated else name
    else:
        is_negated, words = name.startswith("neg_"), name.removeprefix("neg_").split("_")
        label = " ".join(_WORDS.get(word, word) for word in words)
    return escaped(label), -1 if is_negated else 1


def own_score(estimator: Any) -> str:
    """The name of what its `score` method measures."""
    method = getattr(type(last_step(estimator)), "score", None)
    return {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}.get(method, "score")
