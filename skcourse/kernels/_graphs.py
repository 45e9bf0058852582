"""The Weisfeiler–Lehman subtree kernel."""

from itertools import chain
from typing import Any, ClassVar

import numpy as np

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Rows
from skcourse._utils.threads import checkpoint
from skcourse.kernels._bags import BagKernel, Ragged, count_keys, owners_of, starts_of
from skcourse.kernels._examples import (
    BadExample,
    brief,
    each_example,
    pair_keys,
    scramble,
    symbol_keys,
)


@public
class WeisfeilerLehman(BagKernel):
    """K(G, H) = the number of pairs of nodes with the same label, summed over rounds 0 to n_iter.

    Each round replaces a node's label by that label together with the multiset of its neighbours'
    (Shervashidze, Schweitzer, van Leeuwen, Mehlhorn and Borgwardt, 2011).

    An example is a networkx graph. In a directed one a node's neighbours are its successors, and
    in a multigraph each parallel edge counts. Attributes of edges play no part.

    Parameters
    ----------
    n_iter : int, default=3
        The number of rounds, ≥ 0. With 0, only the original labels are counted.
    node_label : str or None, default="label"
        The node attribute that holds the label. With None, all nodes start alike.

    Examples
    --------
    >>> import networkx as nx
    >>> from skcourse.kernels import WeisfeilerLehman
    >>> water = nx.path_graph(3)
    >>> nx.set_node_attributes(water, {0: "H", 1: "O", 2: "H"}, "label")
    >>> WeisfeilerLehman(n_iter=1)([water])
    array([[10.]])
    """

    _constraints: ClassVar = {
        "n_iter": constraints.integer(0),
        "node_label": constraints.instance_of(str, "the name of a node attribute")
        | constraints.NONE,
    }

    def __init__(self, n_iter: int = 3, *, node_label: str | None = "label") -> None:
        self.n_iter = n_iter
        self.node_label = node_label

    def prepare(self, X: Rows) -> Ragged:
        labels: list[Any] = []
        degrees: list[int] = []
        neighbours: list[int] = []
        ends = [0]
        for row, graph in enumerate(each_example(X)):
            checkpoint()
            nodes, adjacent = _adjacency(graph, row)
            number = dict(zip(nodes, range(len(labels), len(labels) + len(nodes)), strict=True))
            labels += self._labels(graph, nodes, row)
            degrees += map(len, adjacent)
            neighbours += map(number.__getitem__, chain.from_iterable(adjacent))
            ends.append(len(labels))
        starts, edge_starts = np.array(ends, np.intp), starts_of(degrees)
        targets, rounds = np.array(neighbours, np.intp), [symbol_keys(labels, starts)]
        for _ in range(self.n_iter):
            # A sum of scrambled keys names a multiset, as it does not depend on their order.
            running = np.zeros(len(targets) + 1, np.uint64)
            np.cumsum(scramble(rounds[-1])[targets], out=running[1:])
            rounds.append(pair_keys(rounds[-1], scramble(np.diff(running[edge_starts]))))
        owners = np.tile(owners_of(starts), len(rounds))
        return count_keys(np.concatenate(rounds), owners, len(starts) - 1)

    def _labels(self, graph: Any, nodes: list[Any], row: int) -> list[Any]:
        if self.node_label is None:
            return [0] * len(nodes)
        attributes = dict(graph.nodes(data=True))
        labels = [attributes[node].get(self.node_label) for node in nodes]
        for node, label in zip(nodes, labels, strict=True):
            if label is None:
                raise BadExample(
                    row,
                    f"has no attribute {self.node_label!r} on node {brief(node)}. Set it, name "
                    "another with node_label, or pass node_label=None for unlabelled graphs.",
                )
        return labels


def _adjacency(graph: Any, row: int) -> tuple[list[Any], list[Any]]:
    """The nodes, and the neighbours of each."""
    if not hasattr(graph, "adjacency"):
        raise BadExample(row, f"must be a networkx graph. Got {brief(graph)}.")
    adjacent = dict(graph.adjacency())
    if not graph.is_multigraph():
        return list(adjacent), list(adjacent.values())
    repeated = [[end for end, edges in own.items() for _ in edges] for own in adjacent.values()]
    return list(adjacent), repeated
