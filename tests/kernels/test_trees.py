"""The subset-tree kernel against an enumeration of fragments."""

import re
import tracemalloc
from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcourse.kernels import Normalized, SubsetTree, _bags
from skcourse.kernels._trees import read_trees
from skcourse.svm import SVC


def rooted_fragments(tree):
    """Each fragment that starts at the root, with the number of its productions."""
    if isinstance(tree, str):
        return []
    choices = [[(child[0], 0), *rooted_fragments(child)] for child in tree[1:]]
    return [
        ((tree[0], *(part for part, _ in parts)), 1 + sum(size for _, size in parts))
        for parts in product(*choices)
    ]


def fragments(tree):
    if isinstance(tree, str):
        return Counter()
    return sum(map(fragments, tree[1:]), Counter(rooted_fragments(tree)))


def random_tree(rng, depth):
    label = "AB"[int(rng.random() < 0.25)]
    if depth == 0 or (depth < 4 and rng.random() < 0.3):
        return label
    return (label, *(random_tree(rng, depth - 1) for _ in range(rng.choice([1, 2, 2]))))


def brackets(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(brackets, tree))})"


@pytest.fixture(scope="module")
def trees():
    rng = np.random.default_rng(0)
    wide = ("A", ("B", "A"), "A", ("A", ("B", "A"), ("B", "A")), ("B", "A"))
    return [wide, *(random_tree(rng, 4) for _ in range(24))]


@pytest.mark.parametrize("decay", [0.4, 1])
def test_it_counts_shared_fragments(trees, decay, monkeypatch):
    bags = [fragments(tree) for tree in trees]
    expected = np.array([[sum(a[f] * b[f] * decay ** f[1] for f in a) for b in bags] for a in bags])
    kernel = SubsetTree(decay)
    assert_allclose(kernel(trees), expected, rtol=1e-12)
    assert_allclose(kernel.diag(trees), expected.diagonal(), rtol=1e-12)
    monkeypatch.setattr(_bags, "_MATCHES_BETWEEN_CHECKS", 7)
    assert_allclose(kernel(list(map(brackets, trees[:9])), trees), expected[:9], rtol=1e-12)


def test_every_notation_gives_the_same_tree():
    class LikeNltk(list):
        def label(self):
            return "NP"

    spellings = [
        "(NP (D the) (N cat))",
        "(NP(D(the))(N(cat)))",
        "  ( NP\n\t(D the)\n(N cat) )\n",
        "( (NP (D the) (N cat)) )",
        ("NP", ("D", "the"), ("N", ("cat",))),
        ["NP", ["D", "the"], ["N", "cat"]],
        LikeNltk([("D", "the"), ("N", "cat")]),
    ]
    assert (SubsetTree(1)(spellings) == 6).all()


def test_the_order_of_children_matters():
    assert SubsetTree(1)(["(S a b)"], ["(S b a)", "(S a b b)", "(S a b)"]).tolist() == [[0, 0, 1]]


def test_a_lone_leaf_has_no_fragments():
    assert_array_equal(Normalized(SubsetTree(1))(["(a)", ("a",), "(a b)"]), np.diag([0, 0, 1]))
    assert SubsetTree()(["(a)"]).item() == 0


@pytest.mark.parametrize(
    ("tree", "position"),
    [
        ("", "0"),
        ("cat", "0"),
        ("(S (N cat)", "10"),
        ("(S (N cat)))", "11"),
        ("(S cat) (S dog)", "8"),
        ("(S () a)", "4"),
        ("(S ((N a)))", "4"),
        ("(S (", "4"),
        ((), "tree"),
        (("S", ("N", "a"), ("V", "b", ("X", "y"), ())), "tree[2][3]"),
        (("S", (("N", "a"),)), "tree[1]"),
    ],
)
def test_a_malformed_tree_is_named_by_row_and_position(tree, position):
    with pytest.raises(ValueError, match=rf"Row 1 of X .* position {re.escape(position)}[, ]"):
        SubsetTree()(["(S a)", tree])


@pytest.mark.parametrize("bad", ["(S a", None, ("S", {"a": 1})])
def test_an_estimator_reports_the_row_as_the_user_counts_it(bad):
    X = [f"(S w{i})" for i in range(12)]
    X[7] = bad
    with pytest.raises(ValueError, match="Row 7 of X"):
        SVC(kernel=SubsetTree()).fit(X, [0, 1] * 6, sample_weight=[0] + [1] * 11)


def test_a_very_deep_tree_needs_no_stack():
    depth, nested = 30_000, "leaf"
    for level in reversed(range(depth)):
        nested = (f"n{level}", nested)
    text = "".join(f"(n{level} " for level in range(depth)) + "leaf" + ")" * depth
    # A chain has depth − k + 1 fragments of k productions.
    assert SubsetTree(1)([text], [nested]).item() == depth * (depth + 1) / 2


@pytest.mark.parametrize("level", ["(S (A a) {})", "(S {} (A a))"])
def test_a_deep_tree_of_equal_productions_needs_little_memory(level):
    opening, closing = level.split("{}")
    text, kernel = opening * 3000 + "x" + closing * 3000, SubsetTree(0.1)
    kernel(["(S a)"])
    tracemalloc.start()
    value = kernel([text]).item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # a table of all its pairs of nodes would take 288 MB
    # Far from the leaf, Δ of two S nodes is the fixed point of Δ = 0.1 · 1.1 · (1 + Δ).
    assert value == pytest.approx(3000**2 * (0.1 + 0.11 / 0.89), rel=1e-3)


def test_overflow_is_explained():
    tree = "a"
    for _ in range(11):
        tree = ("S", tree, tree)
    for kernel in (SubsetTree(1), Normalized(SubsetTree(1))):
        with pytest.raises(ValueError, match="decay"):
            kernel([tree])


def parsed(text):
    """The tree as nested tuples, or None if the text is not exactly one tree."""
    items, stack = re.findall(r"[()]|[^\s()]+", text), [[]]
    if items[:2] == ["(", "("] and items[-1] == ")":
        items = items[1:-1]
    for item in items:
        if item == "(":
            stack.append([])
        elif item != ")":
            stack[-1].append(item)
        elif len(stack) > 1 and stack[-1] and isinstance(stack[-1][0], str):
            stack[-2].append(tuple(stack[-1]))
            stack.pop()
        else:
            return None
    is_one_tree = len(stack) == 1 and len(stack[0]) == 1 and isinstance(stack[0][0], tuple)
    return stack[0][0] if is_one_tree else None


def test_any_text_is_read_rightly_or_refused():
    rng, kernel, n_read = np.random.default_rng(0), SubsetTree(), 0
    pieces = ["(", ")", "(", ")", "", " ", "A", "()", "\n", "\x00", "\x1c", "\xa0", "\ud800", "漢"]
    for _ in range(1500):
        text = list(brackets(random_tree(rng, rng.integers(0, 4))))
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            text[place] = pieces[rng.integers(len(pieces))] + text[place] * rng.integers(2)
        text = rng.choice(["{}", "{}", "({})"]).format("".join(text))
        if (tree := parsed(text)) is None:
            with pytest.raises(ValueError, match=r"Row 0 of X is not a tree: .* position \d"):
                kernel([text])
        else:
            assert read_trees([text]) == read_trees([tree])
            assert np.isfinite(kernel([text])).all()
            n_read += 1
    assert n_read > 100


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("(", ""), ("(", ")"), ("(a ", ""), ("", ")"), ("(a ", "))"), ("()", "")],
)
def test_deep_nonsense_is_refused_briefly(opening, closing):
    with pytest.raises(ValueError, match="is not a tree") as caught:
        SubsetTree()([opening * 100_000 + "x" + closing * 100_000])
    assert len(str(caught.value)) < 200


def test_a_list_that_holds_itself_is_refused():
    shared = ["N", "a"]
    tree = ["S", shared, ("V", shared)]
    assert SubsetTree(1)([tree]).item() == SubsetTree(1)(["(S (N a) (V (N a)))"]).item()
    shared.append(("X", tree))
    with pytest.raises(ValueError, match=r"position tree\[1\]\[2\]\[1\] contains itself"):
        SubsetTree()([tree])
