import re
from collections import Counter
from datetime import date
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcourse import kernels
from skcourse.kernels import (
    Mapped,
    Normalized,
    Subsets,
    TensorProduct,
    WeisfeilerLehman,
    ZeroExtension,
)
from skcourse.svm import SVC


def power_set(elements):
    sizes = range(len(elements) + 1)
    return {frozenset(chosen) for size in sizes for chosen in combinations(elements, size)}


def test_subsets_counts_shared_subsets():
    rng, universe = np.random.default_rng(0), [1, 2, "a", "bb", (1, 2), None, date(2000, 1, 1)]
    X = [set(), *({item for item in universe if rng.random() < 0.6} for _ in range(12))]
    expected = np.array([[len(power_set(a) & power_set(b)) for b in X] for a in X])
    assert_array_equal(Subsets()(X), expected)
    assert_array_equal(Subsets()([[*a, *a] for a in X], list(map(frozenset, X))), expected)
    lengths = np.sqrt(expected.diagonal())
    assert_allclose(Normalized(Subsets())(X), expected / np.outer(lengths, lengths))


@pytest.mark.parametrize(
    ("kernel", "power"),
    [
        (Subsets(), 1),
        (3 * Subsets(), 1),
        (Subsets() ** 3, 3),
        (Subsets() * Subsets(), 2),
        (Mapped(Subsets(), frozenset), 1),
        (ZeroExtension(Subsets(), bool), 1),
        (Mapped(TensorProduct([("tags", Subsets(), 0)]), lambda tags: (tags,)), 1),
    ],
)
def test_normalised_subsets_do_not_overflow(kernel, power):
    X = [set(range(3000)), set(range(1, 3003)), set(range(-3000, 0))]
    near = 0.25**power
    assert_allclose(Normalized(kernel)(X), [[1, near, 0], [near, 1, 0], [0, 0, 1]])
    assert SVC(kernel=Normalized(kernel)).fit(X, [0, 0, 1]).predict(X).tolist() == [0, 0, 1]


def test_the_overflow_of_plain_subsets_names_the_remedy():
    assert Subsets()([set(range(1023))]).item() == 2.0**1023
    with pytest.raises(ValueError, match=r"Use Normalized\(Subsets"):
        Subsets()([set(range(1024))])


def test_subsets_refuses_what_it_could_only_misread():
    with pytest.raises(ValueError, match="Row 1 of X must be a set"):
        Subsets()([{"a"}, "a,b"])
    with pytest.raises(ValueError, match="flatnonzero"):
        Subsets()(np.eye(3))


def unfoldings(graph, n_iter):
    """Each node's view of the graph to each depth, written out in full."""
    labels = dict(graph.nodes(data="label"))
    found = Counter(labels.values())
    for _ in range(n_iter):
        labels = {
            node: (own, tuple(sorted(labels[other] for _, other in graph.edges(node))))
            for node, own in labels.items()
        }
        found.update(labels.values())
    return found


def random_graph(rng, kind):
    graph, size = kind(), rng.integers(1, 8)
    graph.add_nodes_from((f"v{i}", {"label": "CCN"[rng.integers(3)]}) for i in range(size))
    graph.add_edges_from((f"v{i}", f"v{j}") for i, j in rng.integers(size, size=(size, 2)))
    return graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("n_iter", [0, 1, 3])
def test_weisfeiler_lehman_counts_shared_unfoldings(kind, n_iter):
    rng = np.random.default_rng(0)
    X = [kind(), *(random_graph(rng, kind) for _ in range(20))]
    bags = [unfoldings(graph, n_iter) for graph in X]
    expected = [[sum(a[u] * b[u] for u in a) for b in bags] for a in bags]
    assert_array_equal(WeisfeilerLehman(n_iter)(X, X[::-1]), np.fliplr(expected))


def test_the_names_and_the_order_of_nodes_do_not_matter():
    graph = nx.karate_club_graph()
    renamed = nx.Graph()
    renamed.add_nodes_from((-node, data) for node, data in list(graph.nodes(data=True))[::-1])
    renamed.add_edges_from((-a, -b) for a, b in graph.edges)
    assert np.ptp(WeisfeilerLehman(node_label="club")([graph, renamed])) == 0


def test_unlabelled_graphs_are_compared_by_shape():
    X = [nx.cycle_graph(4), nx.path_graph(3)]
    assert WeisfeilerLehman(1, node_label=None)(X).tolist() == [[32, 16], [16, 14]]
    with pytest.raises(ValueError, match=r"Row 0 of X has no attribute 'label' on node 0"):
        WeisfeilerLehman()(X)


def test_what_is_no_graph_is_named():
    with pytest.raises(ValueError, match="Row 1 of X must be a networkx graph"):
        WeisfeilerLehman()([nx.Graph(), np.eye(2)])


def test_networkx_is_not_a_dependency():
    sources = [path.read_text("utf-8") for path in Path(kernels.__file__).parent.glob("*.py")]
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", "\n".join(sources), re.MULTILINE))
    assert imported & {"numpy", "networkx"} == {"numpy"}
