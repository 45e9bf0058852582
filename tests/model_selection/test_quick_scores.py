"""The quick scores against scikit-learn's scorers."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer

from skcourse import KNeighborsClassifier
from skcourse.model_selection._quick_scores import quick_score

NAMES = ["accuracy", "balanced_accuracy", "recall_macro", "precision_macro", "f1_macro"]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("labels", [[0, 1], [-1, 5, 7], ["a", "b", "c", "dd"]])
def test_several_metrics_of_classes(labels, is_weighted):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.choice(labels, 200)
    model, weight = KNeighborsClassifier(2).fit(X, y), rng.random(200) if is_weighted else None
    expected = {name: get_scorer(name)(model, X, y, sample_weight=weight) for name in NAMES}
    assert quick_score(NAMES, model, X, y, weight) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("truth", [[0, 0, 0], [0, 1, 2]])
def test_a_class_that_one_side_lacks_is_left_to_scikit_learn_and_its_warning(truth):
    model = KNeighborsClassifier(1).fit([[0], [1]], [0, 1])
    assert quick_score("accuracy", model, [[0], [1], [1]], truth, None) is not None
    assert quick_score(NAMES, model, [[0], [1], [1]], truth, None) is None
