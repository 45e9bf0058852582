"""ID3: a decision tree with one branch for each value."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting, public
from skcourse._core.progress import progress_bar
from skcourse._core.targets import check_labels, check_sample_weight
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats, Indices
from skcourse.concept._base import SymbolicClassifier
from skcourse.concept._columns import warn_of_near_match
from skcourse.concept._export import as_rules, as_text
from skcourse.concept._growth import Options, grow
from skcourse.concept._node import Node, Vocabulary
from skcourse.concept._tree import LEAF, Tree, entropy

_ROWS_TO_SUSPECT_AN_ID = 10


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

    Examples
    --------
    >>> from skcourse.concept import ID3Classifier
    >>> tree = ID3Classifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "xor", "xor", "same"])
    >>> print(tree.export_rules("xor"))
    if x0 = 0 and x1 = 1 then xor (1)
    if x0 = 1 and x1 = 0 then xor (1)
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "criterion": rules.one_of("information_gain", "gain_ratio"),
        "max_depth": rules.NONE | rules.integer(0),
        "min_samples_split": rules.NONE | rules.integer(2),
        "min_gain": rules.NON_NEGATIVE,
        "ccp_alpha": rules.NON_NEGATIVE,
        "verbose": rules.VERBOSE,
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
            warnings.warn(
                f"In X, {self._title(tree.feature[0])} has another value in every row, so the tree "
                "tests it alone and cannot generalise. Drop the column, or bin it.",
                stacklevel=3,
            )
        return self._keep(tree)

    @fitting
    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning: keep the smallest subtree with the fewest errors on these rows.

        They should be rows that `fit` has not seen. The leaves keep their training counts, and the
        model changes in place.
        """
        rows = self._queries(X)
        tree, stopped = self._tree, self._tally(rows, y, sample_weight)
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

    def _tally(self, rows: Any, y: Any, sample_weight: Any) -> Floats:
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
        tally = np.zeros_like(self._tree.counts)
        np.add.at(tally, (self._tree.apply(rows)[kept], codes[kept]), weight[kept])
        return tally
