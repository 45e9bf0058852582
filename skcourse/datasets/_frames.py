"""Data frames on request. pandas is optional, and nothing else in the package imports it."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any


def to_pandas(X: Any, y: Any, feature_names: Sequence[str], target_name: str) -> tuple[Any, Any]:
    try:
        pandas = import_module("pandas")
    except ImportError as error:
        raise ImportError("as_frame=True needs pandas. Install it, or use arrays.") from error
    return pandas.DataFrame(X, columns=list(feature_names)), pandas.Series(y, name=target_name)
