"""The exact neighbour search, and the one choice of its route.

Equal distances go by row order, and the answer is the same whichever route finds it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._native.neighbors import Heaps
from skcourse._spatial.distances import CosineRows, DenseRows, FunctionRows, IndexedRows
from skcourse._spatial.metrics import PRECOMPUTED, Metric
from skcourse._spatial.products import ProductCandidates
from skcourse._spatial.sparse import InvertedIndex, SparseRows, nearest_stored
from skcourse._spatial.top_k import Found, in_batches, scan
from skcourse._spatial.tree import TreeCandidates
from skcourse._utils.arrays import Floats, Rows, count_rows, dense_if_cheaper
from skcourse._utils.copies import first_copies, projection
from skcourse._utils.threads import blocks
from skcourse._utils.weights import COUNT_ROUNDING

# Sparse rows are searched faster as a table if it has so few entries, or is filled to this share.
_SMALL_TABLE, _FILLED_TABLE = 2**14, 0.12

# Copies tie, and candidates prove nothing among ties. So rows with many are searched once.
_FEWEST_ROWS_TO_MERGE, _MANY_COPIES = 2000, 8
_PLACES = np.arange(512, dtype=np.int64) ** 2 * 2654435761 % 2**32  # scattered, with no period


def choose_route(
    rows: IndexedRows, algorithm: str, n_queries: float = math.inf, k: int = 1
) -> tuple[str, int]:
    """The route, and the most candidates that cost it less than a scan.

    Fewer queries or a larger k can only turn a route into "scan". So the defaults tell which
    structure is worth building.
    """
    n = rows.n_rows
    if isinstance(rows, SparseRows):
        return "inverted" if rows.is_cosine or (rows.p in (1, 2) and 2 * k <= n) else "scan", n
    if not isinstance(rows, DenseRows):
        return "scan", n
    # Up to the power 20 no gap between points overflows in a tree, and only tiny ones vanish.
    if algorithm != "brute" and (1 <= rows.p <= 20 or rows.p == math.inf):
        # A tree's work doubles with each column. Its rivals differ much in speed.
        rival = 1000 if rows.p == 2 else 60 if rows.p in (1, math.inf) else 2
        if algorithm != "auto" or (rows.width < 32 and n >= 2**rows.width * rival):
            return "tree", min(max(n // 16, 32), n - 1)
    # The products come for 32 queries at a time, and their places have 32 bits.
    if rows.p == 2 and 256 <= n < 2**31 - 32 and n_queries >= max(8, 2**15 / n):
        return "products", min(n // 7, 512)
    return "scan", n


class Index:
    """Finds the nearest rows of `X`, which the caller has validated and will not change."""

    def __init__(
        self, X: Rows, metric: Metric, algorithm: str = "auto", leaf_size: int = 30
    ) -> None:
        self.metric, self.algorithm, self.n_rows = metric, algorithm, count_rows(X)
        self._shape: Any = getattr(X, "shape", ())
        X, self.copies = metric.transformed(X), None
        if metric.pairwise is None:
            X = dense_if_cheaper(X, _SMALL_TABLE, _FILLED_TABLE)
        if self.n_rows >= _FEWEST_ROWS_TO_MERGE and _has_many_copies(X):
            # The distinct rows keep the order of their first copies. The k best of them therefore
            # hold the k best of all rows, even where distances are equal.
            firsts, group = first_copies(X)
            starts = np.append(0, np.cumsum(np.bincount(group)))
            X, self.copies = X[firsts], (starts, np.argsort(group, kind="stable"))
        self.rows = _indexed_rows(X, metric)
        self.structure: Any = None
        match choose_route(self.rows, algorithm)[0], self.rows:
            case "tree", DenseRows() as rows:
                self.structure = TreeCandidates(rows, leaf_size)
            case "products", DenseRows() as rows:
                self.structure = ProductCandidates(rows)
            case "inverted", SparseRows() as sparse_rows:
                self.structure = InvertedIndex(sparse_rows)

    def query(self, queries: Rows, k: int) -> Found:
        """The distances and positions of the k nearest rows to each query, nearest first."""
        if not 1 <= k <= self.n_rows:
            raise ValueError(f"Cannot find {k} neighbours among {self.n_rows} rows.")
        measured, rows = self.search(self.prepare(queries), int(k))
        return self.metric.from_measure(measured), rows

    def prepare(self, queries: Rows) -> Any:
        """Do the work that concerns one query at a time. `take_rows` can cut the result."""
        shape: Any = getattr(queries, "shape", ())
        if len(shape) == len(self._shape) == 2 and shape[1] != self._shape[1]:
            raise ValueError(f"X has {shape[1]} columns, not {self._shape[1]}.")
        return self.metric.transformed(queries)

    def search(self, queries: Any, k: int) -> Found:
        """`query` for prepared queries, in the metric's measure. A missing row is at infinity."""
        found = self._search_distinct(queries, min(k, self.rows.n_rows))
        if self.copies is None:
            return found
        heaps = Heaps(count_rows(queries), k)
        heaps.push_copies(*found, *self.copies)
        return heaps.sorted()

    def _search_distinct(self, queries: Any, k: int) -> Found:
        if sparse.issparse(queries) and isinstance(self.rows, DenseRows):
            return in_batches(
                lambda batch: self._search_distinct(batch.toarray(), k),
                *(queries, k, 0),
                width=self.rows.width / 8,
            )
        if sparse.issparse(queries) and self.metric is PRECOMPUTED:
            return nearest_stored(queries[:, self.rows.X], k)
        route, most = choose_route(self.rows, self.algorithm, count_rows(queries), k)
        queries = self.rows.prepare(queries)
        if route == "scan":
            return scan(self.rows, queries, k)
        if route == "inverted":
            return self.structure.search(queries, k)
        return self.structure.search(queries, k, most)


def _indexed_rows(X: Rows, metric: Metric) -> IndexedRows:
    if metric.pairwise is not None:
        return FunctionRows(X, metric.pairwise)
    if sparse.issparse(X):
        return SparseRows(X, metric)
    return (CosineRows if metric.is_cosine else DenseRows)(X, metric)


def _has_many_copies(X: Rows) -> bool:
    """Whether the average row has many copies, to judge by the equal pairs in a sample."""
    if not isinstance(X, np.ndarray) or X.dtype.kind != "f" or X.ndim != 2:
        return False
    sample = X[np.unique(_PLACES * len(X) // 2**32)]
    # Equal rows have equal projections. If others do too, merging is only a waste of time.
    counts = np.unique(projection(sample), return_counts=True)[1]
    return bool(counts @ (counts - 1) * len(X) > _MANY_COPIES * len(sample) ** 2)


def ranked_distances(index: Any, queries: Floats, counts: Floats, ranks: Sequence[int]) -> Floats:
    """The distance from each query to its k-th neighbour, with a column for each k in `ranks`.

    `index` is a neighbour search over the rows that `counts` describes.
    """
    radii = np.empty((len(queries), len(ranks)))
    pending, depth = np.arange(len(queries)), math.ceil(max(ranks) / min(counts.mean(), 1.0))
    while len(pending):
        depth = min(depth, len(counts))
        reached = np.empty(len(pending))
        for part in blocks(len(pending), width=depth):
            distances, rows = index.query(queries[pending[part]], depth)
            totals = np.cumsum(counts[rows], axis=1) * (1 + COUNT_ROUNDING)
            places = [(totals[:, :-1] < rank).sum(axis=1) for rank in ranks]
            radii[pending[part]] = np.take_along_axis(distances, np.transpose(places), axis=1)
            reached[part] = totals[:, -1]
        pending = pending[(reached < max(ranks)) & (depth < len(counts))]
        depth *= 2
    return radii
