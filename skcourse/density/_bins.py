"""Where the bins of a histogram begin and end."""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.ranks import quantiles
from skcourse._core.types import Floats
from skcourse._windows import effective_size, standard_deviations

MAX_CELLS = 2**24
MAX_COLUMNS = 32
_MAX_CELLS_BY_RULE = 2**20

SEQUENCE = rules.Rule(
    "a sequence", lambda value: isinstance(value, list | tuple) or np.ndim(value) > 0
)
NUMBER_OF_BINS = rules.integer(1) | rules.one_of("scott", "fd", "sturges", "sqrt")

Limits = tuple[float, float]


def choose_edges(
    X: Floats, weight: Floats, bins: Any, limits: Any, strategy: str, names: Sequence[str]
) -> list[Floats]:
    """The edges along each column. `names` is what messages call the columns."""
    entries = _one_for_each_column(bins, X.shape[1])
    counts = weight * (effective_size(weight) / weight.sum())
    spans, numbers = {}, []
    for k, (entry, given) in enumerate(
        zip(entries, _given_limits(limits, len(names)), strict=True)
    ):
        if isinstance(entry, np.ndarray):
            numbers.append(len(entry) - 1)
            continue
        spans[k] = given or _data_limits(X[:, k], names[k])
        if isinstance(entry, str):
            entry = _apply_rule(entry, X[:, k], counts, spans[k], X.shape[1])
        numbers.append(int(entry))
    _thin_out(numbers, [k for k, entry in enumerate(entries) if isinstance(entry, str)])
    _refuse_too_many(numbers)
    for k, span in spans.items():
        entries[k] = _place_edges(X[:, k], counts, span, numbers[k], strategy)
    return entries


def are_limits_given(bins: Any, limits: Any, n_columns: int) -> list[bool]:
    """For each column, whether its outer edges come from the parameters and not from the data."""
    pairs = zip(
        _one_for_each_column(bins, n_columns), _given_limits(limits, n_columns), strict=True
    )
    return [isinstance(entry, np.ndarray) or given is not None for entry, given in pairs]


def _one_for_each_column(bins: Any, n_columns: int) -> list[Any]:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns} columns, and a histogram takes at most {MAX_COLUMNS}. "
            "Use KernelDensity or KNeighborsDensity."
        )
    if NUMBER_OF_BINS.accepts(bins):
        return [bins] * n_columns
    entries = [bins] if n_columns == 1 and len(bins) > 1 else list(bins)
    if len(entries) != n_columns:
        raise ValueError(
            f"bins has {len(entries)} entries, and X has {n_columns} columns. "
            "Give a number, a rule or a list of edges for each column."
        )
    return [entry if NUMBER_OF_BINS.accepts(entry) else _check_edges(entry) for entry in entries]


def _check_edges(entry: Any) -> Floats:
    edges = _increasing(entry)
    if edges is None:
        raise ValueError(
            f"Each entry of bins must be {NUMBER_OF_BINS.description}, or at least two finite "
            f"edges in increasing order. Got {entry!r}."
        )
    return edges


def _increasing(values: Any) -> Floats | None:
    """`values` as an array, provided that they are two or more finite, increasing numbers."""
    try:
        array = np.array(values, dtype=float)
    except (ValueError, TypeError):
        return None
    is_valid = array.ndim == 1 and len(array) > 1 and np.isfinite(array).all()
    return array if is_valid and (array[1:] > array[:-1]).all() else None


def _given_limits(limits: Any, n_columns: int) -> list[Limits | None]:
    if hasattr(limits, "iloc"):  # pandas would index by label
        limits = limits.to_numpy()
    if limits is None or (len(limits) and isinstance(limits[0], Integral | float | np.number)):
        limits = [limits] * n_columns
    pairs = [None if pair is None else _increasing(pair) for pair in limits]
    are_valid = all(
        given is None or (pair is not None and len(pair) == 2)
        for given, pair in zip(limits, pairs, strict=True)
    )
    if len(pairs) != n_columns or not are_valid:
        raise ValueError(
            f"range must be a finite pair (low, high) with low < high, or one such pair or None "
            f"for each of the {n_columns} columns of X. Got {limits!r}."
        )
    return [None if pair is None else (float(pair[0]), float(pair[1])) for pair in pairs]


def _data_limits(values: Floats, name: str) -> Limits:
    low, high = float(values.min()), float(values.max())
    if math.isinf(high - low):
        raise ValueError(f"The width of {name} of X overflows. Scale that column down.")
    if low < high:
        return low, high
    warnings.warn(
        f"The values in {name} of X are all equal, so its bins span 1 around {low}. "
        "Set range to choose another span.",
        stacklevel=2,
    )
    margin = max(0.5, math.ulp(low))
    return low - margin, high + margin


def _apply_rule(rule: str, values: Floats, counts: Floats, span: Limits, dimension: int) -> int:
    """The number of bins. It is at most the number of rows, however small their spread."""
    inside = (span[0] <= values) & (values <= span[1])
    values, counts = values[inside], counts[inside]
    if len(values) == 0 or values.min() == values.max():
        return 1
    size = max(round(float(counts.sum()), 6), 1.0)
    if rule == "sturges":
        return math.ceil(1 + math.log2(size))
    if rule == "sqrt":
        return math.ceil(size ** (0.5 / dimension))
    width = 2 * float(np.ptp(quantiles(values, counts, [0.25, 0.75]))) if rule == "fd" else 0.0
    if width == 0:
        constant = 2 * (3 * math.pi ** (dimension / 2)) ** (1 / (dimension + 2))
        width = constant * float(standard_deviations(values[:, None], counts)[0])
    wanted = (span[1] - span[0]) / width * size ** (1 / (dimension + 2))
    return math.ceil(min(wanted, size))


def _thin_out(numbers: list[int], by_rule: list[int]) -> None:
    """Halve the largest of the numbers that rules chose, until the grid is small enough."""
    wanted = math.prod(numbers)
    while math.prod(numbers) > _MAX_CELLS_BY_RULE and any(numbers[k] > 1 for k in by_rule):
        largest = max(by_rule, key=numbers.__getitem__)
        numbers[largest] = (numbers[largest] + 1) // 2
    if math.prod(numbers) < wanted:
        warnings.warn(
            f"The rule for bins asks for {wanted:,} cells, so the grid was cut to {numbers} bins. "
            "KernelDensity suits data with many columns better.",
            stacklevel=2,
        )


def _refuse_too_many(numbers: list[int]) -> None:
    if math.prod(numbers) > MAX_CELLS:
        raise ValueError(
            f"With {numbers} bins along the columns of X there are {math.prod(numbers):,} cells, "
            f"and the limit is {MAX_CELLS:,}. Use fewer bins, or KernelDensity."
        )


def _place_edges(values: Floats, counts: Floats, span: Limits, n: int, strategy: str) -> Floats:
    """Edges that coincide, through ties or rounding, are merged."""
    low, high = span
    inside = (low <= values) & (values <= high)
    if strategy == "quantile" and inside.any():
        inner = quantiles(values[inside], counts[inside], np.arange(1, n) / n)
    else:
        # Multiplying before dividing puts an edge that should be a whole number exactly there.
        fraction, exponent = math.frexp(high - low)
        inner = low + np.ldexp(fraction * np.arange(1, n) / n, exponent)
    return np.unique(np.concatenate([span, inner.clip(low, high)]))
