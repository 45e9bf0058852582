"""Indexes over dense rows of numbers.

Every distance is a float64 sum over the columns in their order. A pair of rows thus has one
distance, to the last bit, whichever method comes to measure it.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial import cKDTree

from skcourse._native import neighbors as native
from skcourse._native.neighbors import TILE_QUERIES, TILE_ROWS, keep_lowest, list_below, pack
from skcourse._utils.arrays import EPS, Floats, Indices, Matrix, as_float64, row_blocks, slices
from skcourse._utils.copies import scattered
from skcourse._utils.threads import checkpoint, parallel_map
from skcourse.neighbors._search import (
    STEPS_BETWEEN_CHECKS,
    STEPS_IN_A_POWER,
    Found,
    Index,
    lowest_cells,
    scan,
    search_candidates,
)

_SAMPLE = 32
_LINE = 8  # the rows that the native loop measures side by side
_FARTHEST = 1e12
_TREE_ROUNDING = 1e-10

# Up to this power no gap between points overflows in the tree, and only those below 1e-15 vanish.
_HIGHEST_POWER = 20

# Preparing for candidates costs about as much as a scan of this many queries, or this many pairs.
_QUERIES_TO_REPAY = 32
_PAIRS_TO_REPAY = 2**15
_FEWEST_ROWS = 128  # scanning so many costs about as much as preparing a query
_ROWS_FOR_EACH_NEIGHBOR = 8  # with fewer, too many of them would be candidates

# Maps rows to points of about unit size, whose squares float32 can hold.
Embedding: TypeAlias = Callable[[Floats], Floats]

_PACKED_ENTRIES = 2**15
_BATCH_ENTRIES = 2**18
_ENTRIES_WORTH_THREADS = 2**19
_STEPS_IN_A_VISIT = 200
_PRODUCTS_IN_A_STEP = 16
_LONGEST_SORTED_LIST = 80
_SCORES_AT_ONCE = 2**18
_UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Method:
    """How to search. It decides the speed, and never the answer."""

    algorithm: str = "auto"
    leaf_size: int = 30

    def wants_tree(self, n_rows: int, width: int, p: float) -> bool:
        if not (1 <= p <= _HIGHEST_POWER or p == np.inf):
            return False
        if self.algorithm != "auto":
            return self.algorithm != "brute"
        # A tree's work doubles with each column. Its rivals differ much in speed.
        rival = 1000 if p == 2 else 60 if p in (1, np.inf) else 2
        return width < 32 and n_rows >= 2**width * rival


def steps_in_a_pair(width: int, p: float) -> int:
    """About how many nanoseconds the Minkowski distance takes."""
    return max(width, 1) * (1 if p in (1, 2, np.inf) else STEPS_IN_A_POWER)


def unit_scales(sizes: Floats) -> Floats:
    """The powers of two that bring these sizes near 1, or as near as a finite factor can."""
    return np.ldexp(1.0, np.minimum(-np.frexp(sizes)[1], 1023))


def is_safe_to_square(magnitudes: Floats) -> bool:
    """Whether even a product of two squared norms stays in range."""
    is_tiny = (magnitudes < 1e-60) & (magnitudes > 0)
    return bool(magnitudes.max(initial=0.0) < 1e60) and not is_tiny.any()


def cosine_distances(products: Floats, own_squares: Floats, squares: Floats) -> Floats:
    """1 − x·z / √(‖x‖²‖z‖²), written over the products. It is 1 if either row is zero."""
    lengths = np.where(own_squares > 0, own_squares, 1.0)[:, None] * np.where(
        squares > 0, squares, 1
    )
    products /= np.sqrt(lengths, out=lengths)
    return np.subtract(1.0, products, out=products).clip(0.0, 2.0, out=products)


class DenseIndex(Index):
    """Measures all pairs."""

    def __init__(self, X: Matrix) -> None:
        self.n_rows, self._width = X.shape
        # Float32 is widened as it is read, which is exact, and saves a copy of twice the size.
        is_ready = isinstance(X, np.ndarray) and X.dtype == np.float32 and X.flags.c_contiguous
        self._rows, self.steps = X if is_ready else self.prepare(X), self._width

    def prepare(self, queries: Matrix) -> Floats:
        if queries.shape[1] != self._width:
            raise ValueError(f"X has {queries.shape[1]} columns, not {self._width}.")
        return as_float64(queries)

    def search(self, queries: Floats, k: int) -> Found:
        return self.scan(queries, k)

    def scan(self, queries: Floats, k: int) -> Found:
        def block(batch: Floats, part: slice) -> Floats:
            return self.measure(batch, np.arange(part.start, part.stop)[None])

        return scan(block, queries, self.n_rows, k, self.steps)

    @abstractmethod
    def measure(self, queries: Floats, rows: Indices) -> Floats:
        """The distance from query i to each of rows[i]. One line of rows may serve all queries."""


class NanEuclideanIndex(DenseIndex):
    """Euclidean over the columns that both rows have, scaled up to all the columns."""

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        (line,) = rows
        shared = (queries == queries).astype(float) @ ~np.isnan(self._rows[line]).T
        squares = native.known_squares(queries, self._rows, rows)
        with np.errstate(invalid="ignore", over="ignore"):  # the heaps take 0 / 0 for infinity
            return np.sqrt(squares * self._width / shared)


class MinkowskiIndex(DenseIndex):
    """(Σ w_j |x_j − z_j|^p)^(1/p), for positive weights.

    Candidates are found among *points*: the rows centred, weighted and scaled to about size 1.
    """

    def __init__(self, X: Matrix, p: float, method: Method, weights: Floats | None = None) -> None:
        super().__init__(X)
        self._weights = np.ones(self._width) if weights is None else as_float64(weights)
        self._p, self._method, self.steps = p, method, steps_in_a_pair(self._width, p)
        self._wants_tree = method.wants_tree(self.n_rows, self._width, p)
        self._source: TreeCandidates | ProductCandidates | None = None
        self._queries_seen = self.filter_steps = 0

    def search(self, queries: Floats, k: int) -> Found:
        if self._source is None:
            self._queries_seen += len(queries)
            if not self._repays_candidates(k):
                return self.scan(queries, k)
            self._prepare_candidates()
        if not self._wants_tree or len(queries) < self.batch:
            return search_candidates(self, queries, k, is_rough=not self._wants_tree)
        order = nearby_together(self._points(queries))
        distances, rows = search_candidates(self, queries.take(order, axis=0), k, is_rough=False)
        back = np.argsort(order)
        return distances.take(back, axis=0), rows.take(back, axis=0)

    def filters_by_radius(self, n_queries: int) -> bool:
        """Whether `within` serves, which takes the float32 products."""
        if type(self) is not MinkowskiIndex or self._p != 2 or self._wants_tree:
            return False
        self._queries_seen += n_queries
        if self._source is None and self._repays_candidates(1):
            self._prepare_candidates()
        return self._source is not None and self.most_candidates > 0

    def within(self, queries: Floats, radii: Floats) -> tuple[Indices, Indices, Floats]:
        """The query, row and distance of each pair within that query's radius, in that order."""
        assert isinstance(self._source, ProductCandidates)
        points = self._points(queries)
        with np.errstate(over="ignore"):
            reach = (radii / self._unit + _rounding(points)) / (1 - _TREE_ROUNDING)
            which, rows = self._source.within(points, reach)
        # Lines of a fixed width hold each query's rows, which is how `measure` takes them.
        counts = np.bincount(which, minlength=len(queries))
        n_lines = -(-counts // _LINE)
        places = (
            np.arange(len(rows))
            + (_LINE * (n_lines.cumsum() - n_lines) - (counts.cumsum() - counts))[which]
        )
        lines = np.zeros((n_lines.sum(), _LINE), np.intp)
        lines.ravel()[places] = rows
        owners, table = np.repeat(np.arange(len(queries)), n_lines), np.empty(lines.shape)
        for part in row_blocks(len(lines), _LINE * self._width):
            checkpoint()
            table[part] = self.measure(queries[owners[part]], lines[part])
        distances = table.take(places)
        is_inside = (distances <= radii[which]) & (distances < np.inf)
        return which[is_inside], rows[is_inside], distances[is_inside]

    def candidates(self, queries: Floats, count: int) -> tuple[Indices, Floats]:
        assert self._source is not None
        points = self._points(queries)
        rows, bound = self._source(points, count)
        bound = bound * (1 - _TREE_ROUNDING) - _rounding(points)
        with np.errstate(over="ignore"):
            return rows, np.maximum(bound, 0.0) * self._unit

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        return native.minkowski(queries, self._rows, rows, self._weights, self._p)

    def _repays_candidates(self, k: int) -> bool:
        """Unless a tree was asked for, scan until that has cost what the preparation would."""
        enough = max(_QUERIES_TO_REPAY, _PAIRS_TO_REPAY // self.n_rows)
        fewest = _FEWEST_ROWS // (1 if self._width < 128 else 2) + k * _ROWS_FOR_EACH_NEIGHBOR
        is_due = self._queries_seen >= enough and self.n_rows > fewest
        is_due = is_due or self._method.algorithm.endswith("tree")
        return is_due and (self._wants_tree or self._p == 2)

    def _prepare_candidates(self) -> None:
        stretch = self._weights ** (1 / max(self._p, 1))
        sample = self._coordinates(as_float64(self._rows[:: -(-self.n_rows // _SAMPLE)]))
        self._centre, self._unit = _centre_and_size(sample, stretch)
        self._factors = stretch / self._unit
        source: TreeCandidates | ProductCandidates
        if self._wants_tree:
            leaf_size = self._method.leaf_size
            source = TreeCandidates(self._rows, self._points, self._p, leaf_size, self.steps)
        else:
            source = ProductCandidates(self._rows, self._points)
        self.batch, self.most_candidates = source.batch, source.most
        if not self._wants_tree:
            self.filter_steps = self.n_rows + self._rows.size // _PRODUCTS_IN_A_STEP
        self._source = source  # last, since another thread may be searching too

    def _coordinates(self, X: Floats) -> Floats:
        return X

    def _points(self, X: Floats) -> Floats:
        # Clipping an outlier only brings points closer, so lower bounds still hold.
        return native.standardise(self._coordinates(X), self._centre, self._factors, _FARTHEST)


class CosineIndex(MinkowskiIndex):
    """1 − cos(x, z), which is half the squared Euclidean distance between the two directions."""

    def __init__(self, X: Matrix, method: Method) -> None:
        super().__init__(X, 2.0, method)
        self._squares = native.squared_norms(self._rows)

    def prepare(self, queries: Matrix) -> Floats:
        """Scale each row by a power of two: that rounds nothing, and keeps its square in range."""
        rows = super().prepare(queries)
        if queries.dtype == np.float32 or is_safe_to_square(np.abs(rows)):
            return rows
        return rows * unit_scales(np.maximum(rows.max(axis=1), -rows.min(axis=1)))[:, None]

    def candidates(self, queries: Floats, count: int) -> tuple[Indices, Floats]:
        rows, bound = super().candidates(queries, count)
        return rows, bound**2 / 2 - 8 * (self._width + 2) * EPS

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        products = native.products(queries, self._rows, rows)
        return cosine_distances(products, native.squared_norms(queries), self._squares[rows])

    def _coordinates(self, X: Floats) -> Floats:
        X = as_float64(X)
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
        return X / np.where(lengths > 0, lengths, 1.0)[:, None]


def _rounding(points: Floats) -> Floats:
    """How far the rounding of their coordinates can move the distances from these points."""
    return 16 * EPS * (1 + np.einsum("ij->i", np.abs(points)))


def _centre_and_size(sample: Floats, stretch: Floats) -> tuple[Floats, float]:
    """Medians, which an outlier cannot move."""
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    with np.errstate(over="ignore"):
        sizes = (np.abs(sample - centre) * stretch).max(axis=1)
    sizes = np.sort(sizes[sizes > 0])
    return centre, min(max(sizes[len(sizes) // 2], 1e-250), 1e250) if len(sizes) else 1.0


class TreeCandidates:
    """A k-d tree, for few columns. One pair of points costs it `steps` steps."""

    def __init__(self, X: Floats, embed: Embedding, p: float, leaf_size: int, steps: int) -> None:
        self._tree = cKDTree(embed(X), leaf_size, compact_nodes=False, balanced_tree=False)
        self._p, self.batch = p, 2048 if X.shape[1] < 8 or len(X) < 4096 else 256
        self.most = min(max(len(X) // 16, 32), len(X) - 1)
        self._steps = steps

    def __call__(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        # SciPy cannot be interrupted. At worst a query measures every row, and those that it
        # usually visits lie scattered in memory.
        n_rows, width = self._tree.n, min(self._tree.m, 32)
        visited = min(n_rows, 2**width * (count + self._tree.leafsize))
        steps = n_rows * self._steps + visited * _STEPS_IN_A_VISIT
        rows, bounds = np.empty((len(points), count), np.intp), np.empty(len(points))
        for part in slices(len(points), max(STEPS_BETWEEN_CHECKS // steps, 1)):
            checkpoint()
            distances, rows[part] = self._tree.query(points[part], count, p=self._p)
            bounds[part] = distances[:, -1]
        return rows, bounds


class ProductCandidates:
    """Float32 products, for the Euclidean distance on many columns.

    ‖q − x‖² = ‖q‖² + ‖x‖² − 2q·x, and the last two terms are one inner product of length d + 1.
    In float32 it errs by less than γ(‖q‖² + ‖x‖²), where γ ≈ (d + 6) · 2⁻²³ covers the rounding of
    the inputs and of the sum. With both squares shrunk by 1 − γ, it is a sure lower bound.

    The rows are stored in panels of `TILE_ROWS`, column by column, as the native tile reads them.
    """

    def __init__(self, X: Floats, embed: Embedding) -> None:
        n_rows, width = X.shape
        self._shrink = 1 - 2 * math.expm1((width + 6) * 2.0**-24)
        # In sorted data, each row would beat all those before it.
        order = np.argsort(scattered(-(-n_rows // TILE_ROWS)))
        place = np.argsort(order)
        self._row_at = (order[:, None] * TILE_ROWS + np.arange(TILE_ROWS)).ravel()
        self._panels = np.empty((len(order), width + 1, TILE_ROWS), dtype=np.float32)

        def fill(part: slice) -> None:
            points = embed(X[part.start * TILE_ROWS : part.stop * TILE_ROWS])
            pack(points, self._shrunk_squares(points), self._panels, place[part])

        parts = slices(len(order), max(_PACKED_ENTRIES // (width * TILE_ROWS), 1))
        if X.size < _ENTRIES_WORTH_THREADS:
            for part in parts:
                fill(part)
        else:
            parallel_map(fill, parts)
        products = STEPS_BETWEEN_CHECKS * _PRODUCTS_IN_A_STEP
        # A batch is copied several times, which must not cost more than reading the rows again.
        batch = min(max(2**26 // X.size, 256), 2048, max(n_rows // 4, _BATCH_ENTRIES // width))
        self.batch = max(batch // TILE_QUERIES, 1) * TILE_QUERIES
        self._panels_at_once = max(products // (self.batch * self._panels[0].size), 1)
        most = n_rows // (_ROWS_FOR_EACH_NEIGHBOR - 1)  # room for the spare candidates
        self.most = most if len(self._row_at) < 2**31 else 0  # places have 32 bits

    def __call__(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        select = self._in_sorted_lists if count <= _LONGEST_SORTED_LIST else self._by_selection
        places, highest = select(-2 * points, count)
        squares = highest + self._shrunk_squares(points)
        return self._row_at.take(places), np.sqrt(np.maximum(squares - _UNDERFLOW, 0.0))

    def within(self, points: Floats, reach: Floats) -> tuple[Indices, Indices]:
        """Pairs of a point and a row, sorted, among which are all those within its `reach`."""
        queries = self._packed(-2 * points)
        limits = np.full((len(queries), TILE_QUERIES), -np.inf, np.float32)
        highest = reach**2 + _UNDERFLOW - self._shrunk_squares(points)
        limits.ravel()[: len(points)] = np.nextafter(highest.astype(np.float32), np.inf)
        pairs, keys = np.empty((256 * len(points), 2), np.int32), []
        for part in slices(len(self._panels), self._panels_at_once):
            checkpoint()
            while (n_found := list_below(queries, self._panels[part], limits, pairs)) > len(pairs):
                pairs = np.empty((n_found, 2), np.int32)
            which, places = pairs[:n_found].T.astype(np.intp)
            keys.append(which << 32 | self._row_at[places + part.start * TILE_ROWS])
        ordered = np.sort(np.concatenate(keys))
        return ordered >> 32, ordered & (2**32 - 1)

    def _packed(self, factors: Floats) -> Any:
        n_groups = -(-len(factors) // TILE_QUERIES)
        queries = _aligned((n_groups, self._panels.shape[1], TILE_QUERIES), np.float32)
        pack(factors, np.ones(len(factors)), queries, np.arange(n_groups))
        return queries

    def _in_sorted_lists(self, factors: Floats, count: int) -> tuple[Indices, Floats]:
        """The places of the `count` lowest scores for each query, and the highest of those."""
        queries = self._packed(factors)
        n_queries, n_groups = len(factors), len(queries)
        shape = n_groups, count, TILE_QUERIES
        scores, places = _aligned(shape, np.float32), _aligned(shape, np.int32)
        scores[:], places[:] = np.inf, 0
        scores[-1, :, n_queries - (n_groups - 1) * TILE_QUERIES :] = -np.inf  # padding keeps none
        for part in slices(len(self._panels), self._panels_at_once):
            checkpoint()
            keep_lowest(queries, self._panels, part.start, part.stop, scores, places)
        places = places.transpose(0, 2, 1).reshape(-1, count)
        return places[:n_queries], scores[:, -1].ravel()[:n_queries]

    def _by_selection(self, factors: Floats, count: int) -> tuple[Indices, Floats]:
        """The same for long lists, in which an insertion would move too many entries."""
        queries = np.column_stack([factors, np.ones(len(factors))]).astype(np.float32)
        lowest, places = queries[:, :0], np.empty((len(queries), 0), np.intp)
        step = min(_SCORES_AT_ONCE // (len(queries) * TILE_ROWS), self._panels_at_once)
        for part in slices(len(self._panels), max(step, 8 * count // TILE_ROWS)):
            checkpoint()
            columns = self._panels[part].transpose(1, 0, 2).reshape(queries.shape[1], -1)
            with np.errstate(invalid="ignore"):  # some BLAS raise this flag on the padding
                scores = np.hstack([queries @ columns, lowest])
            cells = lowest_cells(scores, count)
            found = cells - scores.shape[1] * np.arange(len(queries))[:, None]
            is_old = found >= columns.shape[1]
            found += part.start * TILE_ROWS
            found[is_old] = places[np.nonzero(is_old)[0], found[is_old] - part.stop * TILE_ROWS]
            lowest, places = scores.take(cells), found
        return places, as_float64(lowest.max(axis=1))

    def _shrunk_squares(self, points: Floats) -> Floats:
        return self._shrink * np.einsum("ij,ij->i", points, points)


def nearby_together(points: Floats) -> Indices:
    """An order in which each query finds the previous one's part of a tree still in the cache."""
    return cKDTree(points, 32, compact_nodes=False, balanced_tree=False).indices


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """Room for 32-bit numbers that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, dtype)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)
