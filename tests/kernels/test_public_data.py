"""Accuracy on public data. ``python -m benchmarks.structured`` runs the larger protocols."""

import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks import structured
from skcourse.kernels import Normalized, Subsequence, WeisfeilerLehman
from skcourse.svm import SVC


@pytest.mark.slow
def test_questions(data_file):
    files = map(data_file, (structured.QUESTIONS, structured.TEST_QUESTIONS))
    assert structured.question_accuracy(*map(structured.read_questions, files)) >= 0.88


def test_mutag_under_nested_cross_validation(data_file):
    graphs, y = structured.read_graphs(data_file(structured.MUTAG))
    model, grid = SVC(kernel=WeisfeilerLehman(), C=0.1), {"kernel__n_iter": [1, 3]}
    assert structured.nested_accuracy(model, grid, graphs, y, outer=5, inner=2, seed=0) >= 0.82


def test_promoters_through_a_grid_search(data_file):
    grid = {"kernel__kernel__length": [1, 4], "kernel__kernel__decay": [0.3, 0.9]}
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    search = GridSearchCV(SVC(kernel=Normalized(Subsequence(length=3)), C=10), grid, cv=folds)
    search.fit(*structured.read_dna(data_file(structured.PROMOTERS)))
    assert search.best_params_["kernel__kernel__length"] == 4
    assert search.best_score_ >= 0.9
