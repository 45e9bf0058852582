"""Gram matrices of the kernels on objects, and the kernel methods.

Our times include reading the objects. The peers are given them already in their own formats.
"""

import math
from functools import partial
from itertools import combinations_with_replacement, pairwise

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge

from benchmarks import structured
from benchmarks.datasets import path_of
from benchmarks.job import Job, Race, largest_difference, optional
from skcourse.kernel_methods import KernelTikhonovRegressor, MercerFeatures
from skcourse.kernels import Spectrum, Subsequence, SubsetTree, WeisfeilerLehman
from skcourse.kernels._trees import ROOT, read_trees

ALL_PAIRS = "Python loop over node pairs"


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


def inner_nodes(trees):
    """Each tree's nodes that have children, the deepest first, as (node, production, children)."""
    forest = read_trees(trees)
    children = [[] for _ in forest.labels]
    for node, parent in enumerate(forest.parents):
        if parent != ROOT:
            children[parent].append(node)
    numbers, nodes = {}, []
    for first, end in pairwise(forest.starts):
        nodes.append([])
        for node in reversed(range(first, end)):
            if children[node]:
                production = tuple(forest.labels[member] for member in [node, *children[node]])
                nodes[-1].append(
                    (node, numbers.setdefault(production, len(numbers)), children[node])
                )
    return nodes


def all_node_pairs(trees, decay):
    """The recurrence of Collins and Duffy as it is printed, for one triangle of the matrix."""
    gram = np.empty((len(trees), len(trees)))
    for s, t in combinations_with_replacement(range(len(trees)), 2):
        delta = {}
        for a, production, children in trees[s]:
            for b, other_production, other_children in trees[t]:
                if production == other_production:
                    pairs = zip(children, other_children, strict=True)
                    delta[a, b] = decay * math.prod(1 + delta.get(pair, 0) for pair in pairs)
        gram[s, t] = gram[t, s] = sum(delta.values())
    return gram


def tree_race(n_trees, with_peer):
    trees = structured.read_questions(path_of(structured.QUESTIONS))[0][:n_trees]
    peers = {ALL_PAIRS: partial(all_node_pairs, inner_nodes(trees), 0.4)} if with_peer else {}
    return Race(partial(SubsetTree(decay=0.4), trees), peers, relative_difference)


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
    whole, reduced = partial(tree_race, None, False), partial(tree_race, 400, True)
    yield Job("SubsetTree, 5,452 questions", whole, needs=structured.QUESTIONS)
    yield Job(
        "SubsetTree, only the first 400 questions",
        reduced,
        {ALL_PAIRS: 20},
        needs=structured.QUESTIONS,
    )
    yield Job("kernel ridge, fit and predict, 4,000 × 10", ridge_race)
    yield Job("200 landmark features, 200,000 × 10", landmark_race)
