"""ID3: a decision tree with one branch for each value.

The tree grows as in Quinlan (1986), a whole level at a time.
A node with rows S tests the column A with the largest

    Gain(S, A) = H(S) − Σ_v |S_v|/|S| · H(S_v),

or the largest ratio of that to the split information, −Σ_v |S_v|/|S| · log₂(|S_v|/|S|).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Mask
from skcourse._utils.base import fitting
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, blocks, progress_bar, thread_budget
from skcourse._utils.validation import check_labels, check_sample_weight
from skcourse.concept._encoding import (
    Codes,
    SymbolicClassifier,
    check_count_table,
    factorize_integers,
    warn_of_near_match,
)
from skcourse.concept._tree import (
    LEAF,
    ROUNDING,
    Node,
    Tree,
    Vocabulary,
    as_rules,
    as_text,
    entropy,
)

_ROWS_TO_SUSPECT_AN_ID = 10

_TINY = 1e-300  # keeps the logarithm of an empty share finite

# The cells of a table for each entry that is counted into it. Up to the first number it is cheapest
# to take them all, up to the second to look for the filled ones, and beyond that to sort.
_CELLS_AN_ENTRY = 3
_CELLS_WORTH_A_SORT = 24

_Shape = tuple[int, int, int, int]


@public
class ID3Classifier(SymbolicClassifier):
    """A decision tree on categories, with one branch for each value.

    Each node tests the column A with the largest Gain(S, A) = H(S) − Σ_v P(v) H(S_v) on its rows S,
    where H is the entropy of the classes. A tie goes to the first column. The paths to a class form
    a disjunction of conjunctions, which can express any concept.

    A row whose value has no branch stops at that node, and gets the classes of the node's rows.

    Parameters
    ----------
    criterion : {"information_gain", "gain_ratio"}, default="information_gain"
        "gain_ratio" divides the gain by the entropy of the split itself, which penalises columns
        with many values. It chooses among those with at least average gain.
    max_depth : int, optional
        The largest number of tests on a path.
    min_samples_split : int, optional
        A node with fewer rows is a leaf. Rows count by their weight.
    min_gain : float, default=0.0
        The least gain of a test, in bits. At 0 a test that gains nothing is made, as XOR needs.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning: keep the subtree that minimises the mean entropy of the training
        rows' leaves, plus this price for each leaf. `prune` uses held-out rows instead.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    root_ : Node
        The tree, to walk or draw.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of all the information gained.
    classes_, categories_, n_features_in_, feature_names_in_
        As in `FindS`, with any number of classes.

    Notes
    -----
    More than 2²⁷ counts (nodes × classes) are refused. Use fewer classes then, and drop any column
    that numbers the rows.

    Examples
    --------
    >>> from skcourse.concept import ID3Classifier
    >>> tree = ID3Classifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "xor", "xor", "same"])
    >>> print(tree.export_rules("xor"))
    if x0 = 0 and x1 = 1 then xor (1)
    if x0 = 1 and x1 = 0 then xor (1)
    """

    _constraints: ClassVar = {
        "criterion": constraints.one_of("information_gain", "gain_ratio"),
        "max_depth": constraints.NONE | constraints.integer(0),
        "min_samples_split": constraints.NONE | constraints.integer(2),
        "min_gain": constraints.NON_NEGATIVE,
        "ccp_alpha": constraints.NON_NEGATIVE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        *,
        criterion: str = "information_gain",
        max_depth: int | None = None,
        min_samples_split: int | None = None,
        min_gain: float = 0.0,
        ccp_alpha: float = 0.0,
        verbose: int = False,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_gain = min_gain
        self.ccp_alpha = ccp_alpha
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow a tree on categories `X` and labels `y`. A weight of k counts as k rows."""
        rows, labels, weight = self._weighted_rows(X, y, sample_weight)
        options = Options(
            use_ratio=self.criterion == "gain_ratio",
            max_depth=math.inf if self.max_depth is None else self.max_depth,
            min_weight=self.min_samples_split or 0,
            min_gain=self.min_gain,
        )
        sizes = [len(values) for values in self.categories_]
        with progress_bar(self.verbose, "ID3") as (report,):
            tree = grow(rows, sizes, labels, weight, options, report)
        if self.ccp_alpha:
            share = tree.counts.sum(axis=1) / tree.counts[0].sum()
            tree = tree.pruned(share * entropy(tree.counts) + self.ccp_alpha, np.zeros(len(share)))
        if len(tree.children(0)) == len(rows) >= _ROWS_TO_SUSPECT_AN_ID:
            warn(
                f"In X, {self._title(tree.feature[0])} has another value in every row, so the tree "
                "tests it alone and cannot generalise. Drop the column, or bin it.",
            )
        return self._keep(tree)

    @fitting
    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning: keep the smallest subtree with the fewest errors on these rows.

        They should be rows that `fit` has not seen. The leaves keep their training counts, and the
        model changes in place.
        """
        rows = self._queries(X)
        tree, stopped = self._tree, self._stopped_weights(rows, y, sample_weight)
        is_wrong = tree.counts.argmax(axis=1)[:, None] != np.arange(len(self.classes_))
        errors_as_leaf = (tree.subtree_sums(stopped) * is_wrong).sum(axis=1)
        return self._keep(tree.pruned(errors_as_leaf, (stopped * is_wrong).sum(axis=1)))

    def apply(self, X: Any) -> Indices:
        """Return the `Node.index` at which each row stops."""
        with thread_budget():
            rows = self._queries(X)
            return self._tree.apply(rows)

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the training weight in the node where each row stops."""
        nodes = self.apply(X)
        counts = self._tree.counts[nodes]
        return counts / counts.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """Return the commonest class there. A tie goes to the first of `classes_`."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    @property
    def root_(self) -> Node:
        check_is_fitted(self)
        has_names = hasattr(self, "feature_names_in_")
        words = Vocabulary(self._names(), has_names, self.categories_, self.classes_.tolist())
        return Node(self._tree, words, 0)

    def get_depth(self) -> int:
        """Return the number of tests on the longest path."""
        check_is_fitted(self)
        return int(self._tree.depth[-1])

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        check_is_fitted(self)
        return int(np.count_nonzero(self._tree.feature == LEAF))

    def export_text(self) -> str:
        """Return the tree as indented lines. A leaf shows how many training rows it gets right."""
        return as_text(self.root_)

    def export_rules(self, label: Any = None) -> str:
        """Return a line "if … then …" for each leaf, or for each that predicts `label`.

        A test that lacks a branch for a known value gets one more line, with "not in".
        """
        root, classes = self.root_, self.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"label={label!r} is not among the classes {classes}.")
        return as_rules(root, classes if label is None else [label])

    @property
    def _tree(self) -> Tree:
        return Tree(**self._nodes)

    def _keep(self, tree: Tree) -> Self:
        self._nodes = dict(vars(tree))
        tests = tree.feature != LEAF
        gained = (tree.gain * tree.counts.sum(axis=1))[tests]
        totals = np.bincount(tree.feature[tests], gained, self.n_features_in_)
        self.feature_importances_ = totals / (totals.sum() or 1.0)
        return self

    def _stopped_weights(self, rows: Any, y: Any, sample_weight: Any) -> Floats:
        """The weight of each class that stops at each node. No tree gets other classes right."""
        labels, positions = check_labels(y, len(rows))
        weight = check_sample_weight(sample_weight, len(rows))
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        warn_of_near_match(labels.tolist(), known, "y")
        codes = np.array([known.get(label, -1) for label in labels.tolist()])[positions]
        if not (kept := codes >= 0).any():
            raise ValueError(
                f"y holds {labels.tolist()}, and the tree's classes are {list(known)}."
            )
        stopped = np.zeros_like(self._tree.counts)
        np.add.at(stopped, (self._tree.apply(rows)[kept], codes[kept]), weight[kept])
        return stopped


@dataclass(frozen=True)
class Options:
    use_ratio: bool
    max_depth: float
    min_weight: float
    min_gain: float


@dataclass(frozen=True)
class _Rows:
    """The training rows that have not reached a leaf, each with its node in this level."""

    index: Indices
    node: Indices
    label: Indices
    weight: Floats

    def take(self, positions: Indices, node: Indices) -> "_Rows":
        return _Rows(self.index[positions], node, self.label[positions], self.weight[positions])


def grow(
    codes: Codes,
    sizes: Sequence[int],
    labels: Indices,
    weight: Floats,
    options: Options,
    report: Report,
) -> Tree:
    """Split until each node is pure, has rows that agree in every column, or meets a limit."""
    n_classes = int(labels.max()) + 1
    check_count_table(max(sizes), n_classes)
    rows = _Rows(np.arange(len(codes)), np.zeros(len(codes), np.intp), labels, weight)
    parent, value, n_nodes = np.array([-1]), np.array([0]), 0
    levels: list[tuple[Indices, Indices, Indices, Indices, Floats, Floats]] = []
    while n_level := len(parent):
        check_count_table(n_nodes + n_level, n_classes)
        cells = rows.node * n_classes + rows.label
        counts = np.zeros((n_level, n_classes))
        np.add.at(counts.ravel(), cells, rows.weight)
        feature, gain = np.full(n_level, LEAF), np.zeros(n_level)
        is_open = _may_split(counts, len(levels), options)
        if is_open.any():
            kept = np.flatnonzero(is_open[rows.node])
            rows = rows.take(kept, (np.cumsum(is_open) - 1)[rows.node[kept]])
            feature[is_open], gain[is_open] = _choose(codes, sizes, rows, counts[is_open], options)
            rows = replace(rows, node=np.flatnonzero(is_open)[rows.node])
        levels.append((parent, value, np.full(n_level, len(levels)), feature, gain, counts))
        rows, parent, value = _descend(codes, max(sizes), rows, feature)
        parent, n_nodes = parent + n_nodes, n_nodes + n_level
        # Growth ends when no rows are left, or no columns.
        report(max(1 - len(rows.index) / len(codes), len(levels) / (len(sizes) + 1)))
    return Tree(*map(np.concatenate, zip(*levels, strict=True)))


def _may_split(counts: Floats, depth: int, options: Options) -> Mask:
    is_mixed = np.count_nonzero(counts, axis=1) > 1
    is_heavy = counts.sum(axis=1) >= options.min_weight * (1 - ROUNDING)
    return is_mixed & is_heavy & (depth < options.max_depth)


def _choose(
    codes: Codes, sizes: Sequence[int], rows: _Rows, counts: Floats, options: Options
) -> tuple[Indices, Floats]:
    """The column that each node tests, and its gain. A tie goes to the first column."""
    remainder, split_information = _split_entropies(codes, sizes, rows, counts)
    divides = split_information > 0
    gains = np.where(divides, np.maximum(entropy(counts) - remainder, 0.0), 0.0)
    eligible = divides & (gains >= options.min_gain - ROUNDING)
    scores = gains
    if options.use_ratio:
        # A split that sets one row apart has a high ratio with next to no gain.
        average = gains.sum(axis=0) / divides.sum(axis=0).clip(min=1)
        eligible &= gains >= average - ROUNDING
        scores = gains / np.where(divides, split_information, 1.0)
    scores = np.where(eligible, scores, -1.0)
    best = np.argmax(eligible & (scores >= scores.max(axis=0) - ROUNDING), axis=0)
    splits = eligible.any(axis=0)
    return np.where(splits, best, LEAF), np.where(splits, gains[best, np.arange(len(best))], 0.0)


def _split_entropies(
    codes: Codes, sizes: Sequence[int], rows: _Rows, counts: Floats
) -> tuple[Floats, Floats]:
    """For each column and node, the entropy left after that split, and that of the split itself.

    The first is H(class | value) = H(class, value) − H(value), and the second is H(value).
    """
    n_nodes, n_classes = counts.shape
    share, cell = rows.weight / counts.sum(axis=1)[rows.node], rows.label * n_nodes + rows.node
    joint, split = np.empty((2, len(sizes), n_nodes))
    for columns in blocks(len(sizes), width=32 * len(share)):
        values = codes.T[columns].take(rows.index, axis=1)
        shape = len(values), max(sizes[columns]), n_classes, n_nodes
        # Each entry's place in a table of columns × values × classes × nodes.
        places = np.multiply(values, counts.size, dtype=np.intp)
        places += cell
        places[1:] += np.arange(1, len(values))[:, None] * math.prod(shape[1:])
        is_full = math.prod(shape) <= _CELLS_AN_ENTRY * values.size
        measure = _from_full_table if is_full else _from_filled_cells
        shares = np.broadcast_to(share, places.shape).ravel()
        joint[columns], split[columns] = measure(places.ravel(), shares, shape)
    return joint - split, split


def _from_full_table(places: Indices, shares: Floats, shape: _Shape) -> tuple[Floats, Floats]:
    """H(class, value) and H(value) for each column and node."""
    table = _sums(places, shares, math.prod(shape)).reshape(shape)
    branches = table.sum(axis=2)
    divides = np.count_nonzero(branches, axis=1) > 1
    return _information(table).sum(axis=(1, 2)), _information(branches).sum(axis=1) * divides


def _from_filled_cells(places: Indices, shares: Floats, shape: _Shape) -> tuple[Floats, Floats]:
    """The same, where small nodes and many values would leave most of the table empty."""
    n_columns, size, n_classes, n_nodes = shape
    places, shares = _totals(places, shares, math.prod(shape))
    column_value, node = places // (n_classes * n_nodes), places % n_nodes
    joint = _sums(column_value // size * n_nodes + node, _information(shares))
    places, shares = _totals(column_value * n_nodes + node, shares, n_columns * size * n_nodes)
    tests = places // (size * n_nodes) * n_nodes + places % n_nodes
    split = _sums(tests, _information(shares)) * (np.bincount(tests) > 1)
    return joint.reshape(n_columns, n_nodes), split.reshape(n_columns, n_nodes)


def _totals(places: Indices, shares: Floats, n_places: int) -> tuple[Indices, Floats]:
    """The places that occur, and the sum of the shares in each."""
    if n_places > _CELLS_WORTH_A_SORT * len(places):
        filled, positions = np.unique(places, return_inverse=True)
        return filled, _sums(positions, shares)
    totals = _sums(places, shares + _TINY)
    filled = np.flatnonzero(totals > 0)
    return filled, totals[filled]


def _sums(places: Indices, values: Floats, length: int = 0) -> Floats:
    return np.asarray(np.bincount(places, values, length), dtype=float)


def _information(shares: Floats) -> Floats:
    """−p log₂ p. Rounding may have left p a little above 1."""
    bits = np.log2(np.clip(shares, _TINY, 1.0))
    bits *= -shares
    return bits


def _descend(
    codes: Codes, radix: int, rows: _Rows, feature: Indices
) -> tuple[_Rows, Indices, Indices]:
    """Move the rows down one level. Also return each new node's parent and value."""
    moving = np.flatnonzero(feature[rows.node] != LEAF)
    nodes = rows.node[moving]
    branches = nodes * radix + codes[rows.index[moving], feature[nodes]]
    taken, children = factorize_integers(branches) if len(moving) else (branches, branches)
    parent, value = np.divmod(taken, radix)
    return rows.take(moving, children.astype(np.intp)), parent, value
