"""Converting models between the two libraries."""

from copy import deepcopy
from typing import Any

from skcourse._compat.conversions.nested import Converter, is_estimator, parts_of
from skcourse._compat.twins import OURS, THEIRS


def to_sklearn(model: Any) -> Any:
    """Return a copy of `model` that is made of scikit-learn's classes, and gives the same answers.

    Twins become their namesakes. `TikhonovRegressor`, `TikhonovClassifier` and
    `KernelTikhonovRegressor` become `Ridge`, `RidgeClassifier` and `KernelRidge`.

    Parameters
    ----------
    model : estimator
        Fitted or not. It may be a pipeline, a search or another wrapper.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If scikit-learn cannot express one of its parts or options. The message names it.

    Examples
    --------
    >>> import skcourse
    >>> model = skcourse.to_sklearn(skcourse.SVC(C=10).fit([[0], [1]], ["no", "yes"]))
    >>> type(model).__module__.split(".")[0], model.predict([[2]]).tolist()
    ('sklearn', ['yes'])
    """
    return Converter(OURS).convert(_copy(model, "to_sklearn"))


def from_sklearn(model: Any) -> Any:
    """Return a copy of `model` with skcourse's class for each part that has one.

    This is the reverse of `to_sklearn`. Other parts, such as scalers, stay what they are.

    Parameters
    ----------
    model : estimator
        Fitted or not. It may be a pipeline, a search or another wrapper.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If no part has a counterpart, or skcourse cannot express an option. The message names it.

    Examples
    --------
    >>> import skcourse
    >>> from sklearn.linear_model import Ridge
    >>> skcourse.from_sklearn(Ridge(alpha=3))
    TikhonovRegressor(alpha=3)
    """
    converter = Converter(THEIRS)
    converted = converter.convert(_copy(model, "from_sklearn"))
    if not any(type(part).__module__.startswith(f"{OURS}.") for part in converter.results()):
        names = dict.fromkeys(type(part).__name__ for part in parts_of(model))
        raise ValueError(f"skcourse has no counterpart of {', '.join(names)}.")
    return converted


def _copy(model: Any, caller: str) -> Any:
    if not is_estimator(model):
        raise TypeError(f"{caller} takes an estimator object. Got {model!r}.")
    return deepcopy(model)
