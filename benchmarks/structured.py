"""Accuracy of the kernels on strings, trees and graphs: ``python -m benchmarks.structured``.

It reads the public data sets from the folder that SKCOURSE_DATA names.
"""

import gzip
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from benchmarks.datasets import path_of
from skcourse.kernels import Normalized, Spectrum, Subsequence, SubsetTree, WeisfeilerLehman
from skcourse.svm import SVC

PROMOTERS = "sequences/promoters.data"
SPLICE = "sequences/splice.data"
QUESTIONS = "trees/train_5500.coarse.klp.gz"
TEST_QUESTIONS = "trees/TREC_10.coarse.klp.gz"
MUTAG = "graphs/MUTAG"


def read_dna(path):
    """The sequences and classes of a UCI file whose lines are: class, name, sequence."""
    rows = [line.split(",") for line in Path(path).read_text().splitlines() if line.strip()]
    return [row[2].strip() for row in rows], np.array([row[0] for row in rows])


def read_questions(path):
    """The grammatical-relation trees and classes of a KeLP file."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        lines = [line for line in file if line.strip()]
    trees = [line.partition("|BT:grct|")[2].partition("|ET|")[0].strip() for line in lines]
    return trees, np.array([line.split()[0] for line in lines])


def read_graphs(folder):
    """The networkx graphs and classes of a folder in the TU Dortmund format."""
    import networkx as nx

    def column(name):
        return np.loadtxt(Path(folder, f"{Path(folder).name}_{name}.txt"), int, delimiter=",")

    classes, owners = column("graph_labels"), column("graph_indicator") - 1
    graphs = [nx.Graph() for _ in classes]
    for node, label in enumerate(column("node_labels").tolist()):
        graphs[owners[node]].add_node(node, label=label)
    for one, other in (column("A") - 1).tolist():
        graphs[owners[one]].add_edge(one, other)
    return graphs, classes


def nested_accuracy(model, grid, X, y, outer, inner, seed):
    """Tune on the training part of each outer fold, so that no test row has a say."""
    search = GridSearchCV(
        model, grid, cv=StratifiedKFold(inner, shuffle=True, random_state=seed), error_score="raise"
    )
    folds = StratifiedKFold(outer, shuffle=True, random_state=seed)
    return cross_val_score(search, X, y, cv=folds, error_score="raise").mean()


def question_accuracy(training, test):
    return SVC(kernel=Normalized(SubsetTree(decay=0.4)), C=3).fit(*training).score(*test)


def mutag_accuracy(graphs, y, seed=0):
    grid = {"kernel__n_iter": [1, 2, 3, 4], "C": [0.01, 0.1, 1]}
    return nested_accuracy(SVC(kernel=WeisfeilerLehman()), grid, graphs, y, 10, 3, seed)


def promoter_accuracy(sequences, y, seed=0):
    grid = {"kernel__kernel": [Spectrum(), Subsequence()], "kernel__kernel__length": [3, 4, 5]}
    model = SVC(kernel=Normalized(Spectrum()), C=10)
    return nested_accuracy(model, grid, sequences, y, 10, 3, seed)


def report_repeats(name, accuracy, data, n_repeats=5):
    scores = 100 * np.array([accuracy(*data, seed) for seed in range(n_repeats)])
    print(f"{name}: {scores.mean():.1f} %, from {scores.min():.1f} to {scores.max():.1f}")


def main():
    needed = [QUESTIONS, TEST_QUESTIONS, MUTAG, PROMOTERS]
    if missing := [name for name in needed if path_of(name) is None]:
        raise SystemExit(f"Set SKCOURSE_DATA to a folder that holds {', '.join(missing)}.")
    training, test, mutag, promoters = map(path_of, needed)
    print(f"questions: {100 * question_accuracy(*map(read_questions, (training, test))):.1f} %")
    report_repeats("MUTAG", mutag_accuracy, read_graphs(mutag))
    report_repeats("promoters", promoter_accuracy, read_dna(promoters))


if __name__ == "__main__":
    main()
