"""The private names of scikit-learn that its users' code makes us meet."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

# The private methods of scikit-learn's networks, which subclasses of those override.
NETWORK_HOOKS = (
    "_init_coef",
    "_initialize",
    "_validate_input",
    "_fit",
    "_fit_stochastic",
    "_fit_lbfgs",
    "_forward_pass",
    "_forward_pass_fast",
    "_backprop",
    "_compute_loss_grad",
    "_loss_grad_lbfgs",
    "_unpack",
    "_update_no_improvement_count",
    "_predict",
    "_score",
    "_score_with_function",
)


def gamma_of(model: Any) -> float | None:
    """The gamma of a fitted built-in. Its SVMs do not publish the number that "scale" came to."""
    return getattr(model, "_gamma", getattr(model, "gamma_", model.gamma))


def rows_of(search: Any) -> Any:
    """The rows of a fitted neighbours model, or of a tree."""
    if hasattr(search, "get_arrays"):
        return np.asarray(search.get_arrays()[0])
    check_is_fitted(search)
    # scikit-learn has no public name for the rows of a fitted model.
    rows = getattr(search, "_rows", getattr(search, "_fit_X", None))
    if rows is None:
        raise TypeError(f"X is a {type(search).__name__} that hides its rows. Pass them instead.")
    return np.asarray(rows) if type(rows).__name__.endswith("memoryviewslice") else rows


def wanted_methods(scorer: Any) -> list[str]:
    """The methods of a model that a metric's scorer can work with. It calls the first one there."""
    wanted = scorer._response_method
    return [wanted] if isinstance(wanted, str) else list(wanted)
