"""The one-standard-error rule."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from skcourse._utils.arrays import Floats

Complexity = str | Sequence[str] | Callable[[Mapping[str, Any]], Any] | None


def one_standard_error(
    cv_results: Mapping[str, Any] | None = None,
    *,
    complexity: Complexity = None,
    metric: str = "score",
) -> Any:
    """Choose the simplest candidate whose mean score is within one standard error of the best.

    The standard error is s / √k, for the sample deviation s of the best candidate's k scores.
    Give the rule as `refit` to any search, scikit-learn's included.

    Parameters
    ----------
    cv_results : dict, optional
        A search's ``cv_results_``. Without it, the rule is returned with its options set.
    complexity : str, list of str or callable, optional
        The parameter that makes the model more complex as it grows, such as "C", or with a minus
        sign one that makes it simpler, such as "-alpha". In a list, later names break ties. A
        callable maps a dict of parameters to its complexity. Among equally simple candidates, the
        best score wins. By default, an earlier candidate counts as simpler than a later one.
    metric : str, default="score"
        Which to go by, if the search has several.

    Returns
    -------
    int or callable
        The index of the chosen candidate, or the rule.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skcourse.model_selection import GridSearchCV, one_standard_error
    >>> rule = one_standard_error(complexity="-alpha")
    >>> search = GridSearchCV(Ridge(), {"alpha": [0.001, 0.01, 0.1, 1]}, refit=rule)
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'alpha': 0.1}
    """
    if cv_results is None:
        return partial(one_standard_error, complexity=complexity, metric=metric)
    if not isinstance(cv_results, Mapping):
        raise TypeError(
            f"cv_results must be a search's cv_results_. Got {cv_results!r}. "
            "To set an option, name it, as in one_standard_error(complexity='C')."
        )
    scores = _fold_scores(cv_results, metric)
    with np.errstate(invalid="ignore"):
        means = scores.mean(axis=1)
    if not np.isfinite(means).any():
        raise ValueError("No candidate has a finite mean score, so there is none to choose.")
    best = np.where(np.isfinite(means), means, -np.inf).argmax()
    error = scores[best].std(ddof=1) / np.sqrt(scores.shape[1])
    close = np.flatnonzero(means >= means[best] - error).tolist()
    if complexity is None:
        return close[0]
    measure = complexity if callable(complexity) else partial(_by_names, complexity)
    return min(close, key=lambda row: (measure(cv_results["params"][row]), -means[row]))


# A saved search refers to its rule by name, which has to be the public one.
one_standard_error.__module__ = "skcourse.model_selection"


def _fold_scores(cv_results: Mapping[str, Any], metric: str) -> Floats:
    if f"mean_test_{metric}" not in cv_results:
        known = [key.removeprefix("mean_test_") for key in cv_results if "mean_test_" in key]
        raise ValueError(f"metric must be one of {known}. Got {metric!r}.")
    pattern = re.compile(rf"split\d+_test_{re.escape(metric)}")
    columns = [column for key, column in cv_results.items() if pattern.fullmatch(key)]
    if len(columns) < 2:
        raise ValueError("A standard error needs at least 2 splits. Use a cv that has more.")
    return np.column_stack(columns)


def _by_names(names: str | Sequence[str], params: Mapping[str, Any]) -> list[float]:
    found = []
    for signed in [names] if isinstance(names, str) else names:
        value = params.get(signed.removeprefix("-"))
        if not isinstance(value, Real):
            raise ValueError(
                f"complexity names {signed!r}, which is not a number in the candidate {params}. "
                "Name a numeric parameter of the grid, or pass a callable."
            )
        found.append(-float(value) if signed.startswith("-") else float(value))
    return found
