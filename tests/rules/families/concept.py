import numpy as np

from skcourse.concept import (
    CandidateElimination,
    FindS,
    ID3Classifier,
    ListThenEliminate,
    RoteLearner,
)
from tests.rules.case import Case


def conjunction(n_rows, seed):
    X = np.random.default_rng(seed).integers(0, [2, 2, 3], (n_rows, 3))
    X[:2] = [[1, 1, 0], [0, 1, 0]][:n_rows]
    return X.astype(float), ((X[:, 0] == 1) & (X[:, 1] == 1)).astype(int)


def noisy_classes(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n_rows, 3))
    return X.astype(float), (X[:, 0] + (X[:, 1] == 2) + (rng.random(n_rows) < 0.1)) % 3


def disjoint_near_misses():
    """Each of 30 negatives differs from the positive in its own two columns: G has 2³⁰ members."""
    return np.vstack([np.zeros(60), np.eye(30).repeat(2, axis=1)]), np.arange(31) == 0


def many_classes():
    return np.arange(20_000)[:, None], np.arange(20_000)


def very_wide(model):
    """Every learner reads X a column at a time. These are all the same few bytes."""
    y = np.arange(50) % 2
    return lambda: (model, np.broadcast_to(y[:, None], (50, 2_000_000)), y)


CONJUNCTION = {"make_data": conjunction, "ignores_origin": True}
CLASSES = {"make_data": noisy_classes, "ignores_origin": True}

CASES = [
    Case(FindS(), **CONJUNCTION, slow_fit=very_wide(FindS())),
    Case(
        CandidateElimination(),
        **CONJUNCTION,
        too_large=lambda: (CandidateElimination(), *disjoint_near_misses()),
        slow_fit=lambda: (CandidateElimination(max_hypotheses=2**31), *disjoint_near_misses()),
    ),
    Case(
        ListThenEliminate(),
        **CONJUNCTION,
        too_large=lambda: (ListThenEliminate(), *disjoint_near_misses()),
        slow_fit=very_wide(ListThenEliminate()),
    ),
    Case(
        RoteLearner(),
        **CLASSES,
        too_large=lambda: (RoteLearner(), *many_classes()),
        slow_fit=very_wide(RoteLearner()),
    ),
    Case(
        ID3Classifier(),
        **CLASSES,
        too_large=lambda: (ID3Classifier(), *many_classes()),
        slow_fit=very_wide(ID3Classifier()),
    ),
    Case(ID3Classifier(criterion="gain_ratio", ccp_alpha=0.01), "pruned", **CLASSES),
]
