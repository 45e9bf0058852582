"""The histogram as a density estimate."""

import math
from collections.abc import Sequence
from functools import reduce
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.display import warn
from skcourse._utils.validation import check_sample_weight, check_vectors, column_name
from skcourse._utils.weights import as_counts, quantiles, standard_deviations

MAX_CELLS = 2**24
MAX_COLUMNS = 32
_MAX_CELLS_BY_RULE = 2**20

SEQUENCE = constraints.Constraint(
    "a sequence", lambda value: isinstance(value, list | tuple) or np.ndim(value) > 0
)
NUMBER_OF_BINS = constraints.integer(1) | constraints.one_of("scott", "fd", "sturges", "sqrt")

Limits = tuple[float, float]


@public
class HistogramDensity(DensityMixin, Estimator):
    """A density that is constant on each cell of a grid.

    In a cell of volume Δ_j that holds n_j of the n rows, p_j = n_j / (n Δ_j). Outside the grid it
    is 0. A bin includes its lower edge, and the last bin its upper edge too. The rows themselves
    are not kept, so `partial_fit` can take a stream of any length.

    Parameters
    ----------
    bins : int, str or sequence, default="scott"
        The number of bins along every column, or a rule for it. In d columns, "scott" makes bins
        about 3.5 σ n^(−1/(d+2)) wide and "fd" (Freedman and Diaconis) 2 IQR n^(−1/(d+2)) wide;
        "sturges" makes 1 + log₂ n bins and "sqrt" about √n cells. A rule never makes more bins
        than there are rows, nor more than 2²⁰ cells.

        A sequence gives each column its own number, rule or list of edges. Where X has one column,
        the list of edges is enough. The limit is 2²⁴ cells in 32 columns.
    range : (low, high) or sequence, optional
        The outer edges of every column, or a pair or None for each. By default they are the least
        and the greatest value. A column with a list of edges ignores it.
    strategy : {"uniform", "quantile"}, default="uniform"
        Whether the bins of a column have equal widths or hold equal shares of the rows.
    alpha : float, default=0.0
        A count added to each of the M cells, so that p_j = (n_j + α) / ((n + αM) Δ_j). With it and
        a wide enough `range`, held-out rows get finite scores.

    Attributes
    ----------
    bin_edges_ : list of n_features ndarrays
        The edges along each column.
    counts_ : ndarray with one axis for each column
        The total weight n_j of the rows in each cell.
    density_ : ndarray of the same shape
        p_j.
    n_samples_seen_ : float
        The total weight n of all rows.
    n_samples_outside_ : float
        The weight of those outside the grid. They count in n, so the mass of the grid is below 1.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    A rule that is held to 2²⁰ cells issues a warning. In `partial_fit`, the first batch fixes the
    grid, and later rows outside it bring a warning: give `range`, or the edges.

    Examples
    --------
    >>> from skcourse.density import HistogramDensity
    >>> model = HistogramDensity(bins=[0, 1, 5]).fit([[0.2], [0.6], [2.0], [4.5]])
    >>> print(model.counts_, model.density_)
    [2. 2.] [0.5   0.125]
    """

    _constraints: ClassVar = {
        "bins": NUMBER_OF_BINS | SEQUENCE,
        "range": constraints.NONE | SEQUENCE,
        "strategy": constraints.one_of("uniform", "quantile"),
        "alpha": constraints.NON_NEGATIVE,
    }

    def __init__(
        self,
        bins: Any = "scott",
        *,
        range: Any = None,
        strategy: str = "uniform",
        alpha: float = 0.0,
    ) -> None:
        self.bins = bins
        self.range = range
        self.strategy = strategy
        self.alpha = alpha

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Lay out the grid and count the rows in each cell.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        rows, weight = self._weighted_rows(X, sample_weight, reset=True)
        names = [column_name(X, column) for column in range(rows.shape[1])]
        self.bin_edges_ = choose_edges(rows, weight, self.bins, self.range, self.strategy, names)
        self.counts_ = np.zeros([len(edges) - 1 for edges in self.bin_edges_])
        self.n_samples_seen_ = self.n_samples_outside_ = 0.0
        self._count(rows, weight)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the counts. The parameters are those of `fit`.

        The first batch fixes the grid, so give `range` or the edges if later ones may lie beyond.
        """
        if not hasattr(self, "counts_"):
            return self.fit(X, sample_weight=sample_weight)
        rows, weight = self._weighted_rows(X, sample_weight, reset=False)
        for column, is_given in enumerate(are_limits_given(self.bins, self.range, rows.shape[1])):
            low, high = self.bin_edges_[column][[0, -1]]
            if not is_given and (rows[:, column].min() < low or rows[:, column].max() > high):
                warn(
                    f"The first batch fixed the bins of {column_name(X, column)} to span {low} to "
                    f"{high}, and later rows lie outside. Set range to cover the whole stream.",
                )
        self._count(rows, weight)
        return self

    @property
    def density_(self) -> Floats:
        volumes = reduce(np.multiply.outer, [np.diff(edges) for edges in self.bin_edges_])
        return (self.counts_ + self.alpha) / self._total() / volumes

    def score_samples(self, X: Any) -> Floats:
        """Return the log of the density at each row: −inf in an empty cell or outside the grid."""
        check_is_fitted(self)
        bins, inside = self._locate(check_vectors(X, self, reset=False, allow_sparse=False))
        log_volumes = sum(
            np.log(edges[at + 1] - edges[at])
            for edges, at in zip(self.bin_edges_, bins, strict=True)
        )
        with np.errstate(divide="ignore"):
            log_counts = np.log((self.counts_[bins] + self.alpha) * inside)
        return log_counts - math.log(self._total()) - log_volumes

    def score(self, X: Any, y: Any = None) -> float:
        """Return the total log-likelihood of the rows."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw `n_samples` rows: each picks a cell by its mass, and then a point within it."""
        check_is_fitted(self)
        constraints.integer(0).check(n_samples, "n_samples", "sample")
        rng, mass = check_random_state(random_state), self.counts_.ravel() + self.alpha
        if not mass.any():
            raise ValueError("No row lies inside the grid, so none can be drawn. Widen range.")
        cells = rng.choice(len(mass), n_samples, p=mass / mass.sum())
        bins = zip(self.bin_edges_, np.unravel_index(cells, self.counts_.shape), strict=True)
        return np.column_stack([rng.uniform(edges[at], edges[at + 1]) for edges, at in bins])

    def _weighted_rows(self, X: Any, sample_weight: Any, reset: bool) -> tuple[Floats, Floats]:
        rows = check_vectors(X, self, reset=reset, allow_sparse=False)
        weight = check_sample_weight(sample_weight, len(rows))
        return (rows, weight) if weight.all() else (rows[weight > 0], weight[weight > 0])

    def _locate(self, X: Floats) -> tuple[tuple[Indices, ...], Any]:
        """Each row's nearest bin along each column, and whether the row is inside the grid."""
        bins, inside = [], np.ones(len(X), dtype=bool)
        for edges, values in zip(self.bin_edges_, X.T, strict=True):
            bins.append(np.searchsorted(edges[1:-1], values, "right"))
            inside &= (edges[0] <= values) & (values <= edges[-1])
        return tuple(bins), inside

    def _count(self, X: Floats, weight: Floats) -> None:
        bins, inside = self._locate(X)
        cells = np.ravel_multi_index(bins, self.counts_.shape)
        added = np.bincount(cells, weight * inside, self.counts_.size)
        # A new array, so that an interrupted call leaves the old counts whole.
        self.counts_ = self.counts_ + added.reshape(self.counts_.shape)
        self.n_samples_seen_ += float(weight.sum())
        self.n_samples_outside_ += float(weight[~inside].sum())

    def _total(self) -> float:
        return self.n_samples_seen_ + self.alpha * self.counts_.size


def choose_edges(
    X: Floats, weight: Floats, bins: Any, limits: Any, strategy: str, names: Sequence[str]
) -> list[Floats]:
    """The edges along each column. `names` is what messages call the columns."""
    entries = _one_for_each_column(bins, X.shape[1])
    counts = as_counts(weight)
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
    warn(
        f"The values in {name} of X are all equal, so its bins span 1 around {low}. "
        "Set range to choose another span.",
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
        warn(
            f"The rule for bins asks for {wanted:,} cells, so the grid was cut to {numbers} bins. "
            "KernelDensity suits data with many columns better.",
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
