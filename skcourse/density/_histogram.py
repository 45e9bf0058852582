"""The histogram as a density estimate."""

import math
import warnings
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component, fitting, public
from skcourse._core.inputs import check_vectors, column_name
from skcourse._core.targets import check_sample_weight
from skcourse._core.types import Floats, Indices
from skcourse.density._bins import NUMBER_OF_BINS, SEQUENCE, are_limits_given, choose_edges


@public
class HistogramDensity(DensityMixin, Component):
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

    Examples
    --------
    >>> from skcourse.density import HistogramDensity
    >>> model = HistogramDensity(bins=[0, 1, 5]).fit([[0.2], [0.6], [2.0], [4.5]])
    >>> print(model.counts_, model.density_)
    [2. 2.] [0.5   0.125]
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "bins": NUMBER_OF_BINS | SEQUENCE,
        "range": rules.NONE | SEQUENCE,
        "strategy": rules.one_of("uniform", "quantile"),
        "alpha": rules.NON_NEGATIVE,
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
                warnings.warn(
                    f"The first batch fixed the bins of {column_name(X, column)} to span {low} to "
                    f"{high}, and later rows lie outside. Set range to cover the whole stream.",
                    stacklevel=3,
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
        rules.integer(0).check(n_samples, "n_samples", "sample")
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
