"""The compiled parts of the subsequence and subset-tree kernels, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcourse._native import structured as native
from skcourse.kernels import SubsetTree


def features(codes, length, decay):
    """Over three symbols, with the last of a word changing slowest."""
    amounts = np.zeros(3**length)
    for places in combinations(range(len(codes)), length):
        word = codes[list(places)] @ 3 ** np.arange(length)
        amounts[word] += decay ** (places[-1] - places[0] + 1)
    return amounts


@pytest.mark.parametrize("length", [1, 2, 4])
@pytest.mark.parametrize(("size", "other_size"), [(0, 3), (1, 1), (9, 7)])
def test_features_and_the_recurrence(length, size, other_size):
    rng, width = np.random.default_rng(length), native.SIDE_BY_SIDE
    codes, others = rng.integers(0, 3, size), rng.integers(0, 3, (other_size, width))
    own = features(codes, length, 0.7)
    assert_allclose(native.subsequence_features(codes, 3, length, 0.7), own, 1e-13)
    prefixes, totals = np.zeros((length, other_size + 1, width)), np.zeros(width)
    prefixes[0] = 1
    keys = np.array([5, 5 + 2**32, 2**63 + 5], np.uint64)  # they differ in their high bits alone
    for piece in np.array_split(codes, 2):
        native.append_symbols(keys[piece], keys[others], 0.7, prefixes, totals)
    expected = [own @ features(other, length, 0.7) for other in others.T]
    assert_allclose(totals * 0.7 ** (2 * length), expected, 1e-13)


def random_forest(rng, size):
    """The parent of each node, in pre-order."""
    parents, path = [], []
    for node in range(size):
        path = path[: len(path) - rng.choice([0, 0, 0, 1, 1, 3])]
        parents.append(path[-1] if path else -1)
        path.append(node)
    return np.array(parents, np.intp)


@pytest.mark.parametrize("size", [0, 1, 2, 300])
def test_children_come_first_and_no_two_open_nodes_share_a_row(size):
    parents = random_forest(np.random.default_rng(0), size)
    positions, n_children = native.child_positions(parents)
    for node, parent in enumerate(parents):
        assert n_children[node] == np.sum(parents == node)
        assert positions[node] == (parent >= 0) * np.sum(parents[:node] == parent)
    order, table_rows = native.post_order(parents)
    assert sorted(order) == list(range(size))
    holders, done = {}, set()
    for node in order:
        assert parents[node] not in done
        for user in {node, parents[node]} - {-1}:
            assert holders.setdefault(table_rows[user], user) == user
        del holders[table_rows[node]]
        done.add(node)


def test_fragments_are_counted():
    trees = ["(NP (D the) (N cat))", "(NP (N cat) (D the))", "(a)", "(S (N cat) (N cat))"]
    expected = [[6, 2, 0, 2], [2, 6, 0, 2], [0, 0, 0, 0], [2, 2, 0, 8]]
    assert SubsetTree(1)(trees).tolist() == expected
    assert SubsetTree(1)(["(a)"], trees).tolist() == [[0] * 4]
