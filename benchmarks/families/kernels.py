"""Gram matrices of the kernels on objects, and the kernel methods.

Our times include reading the objects. The peers are given them already in their own formats.
"""

from functools import partial

import numba
import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge

from benchmarks import structured
from benchmarks.datasets import path_of
from benchmarks.job import Job, Race, largest_difference, optional
from skcourse.kernel_methods import KernelTikhonovRegressor, MercerFeatures
from skcourse.kernels import Spectrum, Subsequence, SubsetTree, WeisfeilerLehman
from skcourse.kernels._tree_reading import ROOT, read_trees

ALL_PAIRS = "compiled loop over node pairs"


def relative_difference(ours, theirs):
    return f"within {np.abs(ours - theirs).max() / np.abs(theirs).max():.0e}"


def splice(n_rows):
    """strkernels' spectrum knows only A, C, G and T, and a few rows have other letters."""
    sequences = structured.read_dna(path_of(structured.SPLICE))[0]
    return [sequence for sequence in sequences if set(sequence) <= set("ACGT")][:n_rows]


def random_proteins(n_rows):
    letters = np.random.default_rng(0).choice(list("ACDEFGHIKLMNPQRSTVWY"), (n_rows, 60))
    return ["".join(row) for row in letters]


def string_race(data, n_rows, ours, peer, **settings):
    """strkernels sums over the lengths from 1 to 3, so three of our kernels are added."""
    strings, peers = data(n_rows), {}
    if strkernels := optional("strkernels"):
        array = np.array(strings)
        theirs = getattr(strkernels, peer)(normalizer=None, **settings)
        peers["strkernels"] = partial(theirs, array, array)
    return Race(partial(ours(1) + ours(2) + ours(3), strings), peers, relative_difference)


def random_graphs(n_graphs):
    import networkx as nx

    rng = np.random.default_rng(0)
    graphs = [nx.gnm_random_graph(30, 35, seed=seed) for seed in range(n_graphs)]
    for graph in graphs:
        nx.set_node_attributes(graph, dict(enumerate(rng.integers(0, 5, 30).tolist())), "label")
    return graphs


def mutag():
    return structured.read_graphs(path_of(structured.MUTAG))[0]


def graph_race(data):
    graphs, peers = data(), {}
    if grakel := optional("grakel"):
        converted = list(grakel.graph_from_networkx(graphs, node_labels_tag="label"))
        peers["GraKeL"] = lambda: grakel.WeisfeilerLehman(n_iter=5).fit_transform(converted)
    return Race(partial(WeisfeilerLehman(n_iter=5), graphs), peers, relative_difference)


def number_productions(trees):
    """The inner nodes of all trees, children first: productions, and each one's inner children."""
    forest = read_trees(trees)
    children = [[] for _ in forest.labels]
    for node, parent in enumerate(forest.parents):
        if parent != ROOT:
            children[parent].append(node)
    numbers, productions, links, link_starts, starts = {}, [], [], [0], [0]
    for first, end in zip(forest.starts, forest.starts[1:], strict=False):
        inner = [node for node in range(end - 1, first - 1, -1) if children[node]]
        place = {node: place for place, node in enumerate(inner)}
        for node in inner:
            production = tuple(forest.labels[member] for member in [node, *children[node]])
            productions.append(numbers.setdefault(production, len(numbers)))
            links += [place.get(child, -1) for child in children[node]]
            link_starts.append(len(links))
        starts.append(len(productions))
    return tuple(map(np.array, (starts, productions, link_starts, links)))


@numba.njit
def all_node_pairs(starts, productions, link_starts, links, decay):
    """The recurrence of Collins and Duffy as it is printed, for one triangle of the matrix."""
    n, most = len(starts) - 1, np.diff(starts).max()
    gram, delta = np.empty((n, n)), np.empty((most, most))
    for s in range(n):
        ours = productions[starts[s] : starts[s + 1]]
        for t in range(s + 1):
            total, theirs = 0.0, productions[starts[t] : starts[t + 1]]
            for a in range(len(ours)):
                for b in range(len(theirs)):
                    value = 0.0
                    if ours[a] == theirs[b]:
                        value, node = decay, starts[s] + a
                        offset = link_starts[starts[t] + b] - link_starts[node]
                        for link in range(link_starts[node], link_starts[node + 1]):
                            if links[link] >= 0 and links[link + offset] >= 0:
                                value *= 1 + delta[links[link], links[link + offset]]
                        total += value
                    delta[a, b] = value
            gram[s, t] = gram[t, s] = total
    return gram


def tree_race():
    trees = structured.read_questions(path_of(structured.QUESTIONS))[0]
    all_node_pairs(*number_productions(trees[:2]), 0.4)  # compiles
    peer = partial(all_node_pairs, *number_productions(trees), 0.4)
    return Race(partial(SubsetTree(decay=0.4), trees), {ALL_PAIRS: peer}, relative_difference)


def waves(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 10))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


def ridge_race():
    X, y = waves(4000)
    shared = {"kernel": "rbf", "gamma": 0.1}
    ours = KernelTikhonovRegressor(**shared, fit_intercept=False, leave_one_out=False)
    return Race(
        lambda: ours.fit(X, y).predict(X),
        {"scikit-learn": lambda: KernelRidge(**shared).fit(X, y).predict(X)},
        largest_difference,
    )


def landmark_race():
    X, _ = waves(200_000)
    ours = MercerFeatures(gamma=0.05, n_landmarks=200, random_state=0)
    theirs = Nystroem(gamma=0.05, n_components=200, random_state=0)

    def captured(features):
        return f"{(features[:5000] ** 2).sum(axis=1).mean():.1%}"

    return Race(
        partial(ours.fit_transform, X),
        {"scikit-learn": partial(theirs.fit_transform, X)},
        lambda ours, theirs: f"{captured(ours)} and {captured(theirs)} of K(x, x)",
    )


def jobs():
    gapped = {
        "ours": Subsequence,
        "peer": "SubsequenceStringKernel",
        "maxlen": 3,
        "ssk_lambda": 0.5,
    }
    contiguous = {"ours": Spectrum, "peer": "SpectrumStringKernel", "order": 3}
    yield Job(
        "Subsequence, 200 rows of splice",
        partial(string_race, splice, 200, **gapped),
        {"strkernels": 3},
        needs=structured.SPLICE,
    )
    yield Job(
        "Subsequence, 200 random proteins",
        partial(string_race, random_proteins, 200, **gapped),
        {"strkernels": 3},
    )
    yield Job(
        "Spectrum, 600 rows of splice",
        partial(string_race, splice, 600, **contiguous),
        {"strkernels": 100},
        needs=structured.SPLICE,
    )
    if optional("networkx"):
        many = partial(graph_race, partial(random_graphs, 2000))
        few = partial(graph_race, mutag)
        yield Job("WeisfeilerLehman, MUTAG", few, {"GraKeL": 2}, needs=structured.MUTAG)
        yield Job("WeisfeilerLehman, 2,000 random graphs", many, {"GraKeL": 2})
    yield Job("SubsetTree, 5,452 questions", tree_race, {ALL_PAIRS: 5}, needs=structured.QUESTIONS)
    yield Job("kernel ridge, fit and predict, 4,000 × 10", ridge_race)
    yield Job("200 landmark features, 200,000 × 10", landmark_race)
