import numpy as np

from skcourse.svm import SVC
from skcourse.theory import StructuralRiskMinimizer
from tests.rules.case import Case, unchanged


def slow_fit():
    rng = np.random.default_rng(0)
    model = StructuralRiskMinimizer([SVC(C=10), SVC(C=100)], [2, 3])
    return model, rng.normal(size=(100_000, 20)), rng.integers(0, 2, 100_000)


CASES = [
    Case(
        StructuralRiskMinimizer([SVC(C=0.5), SVC(C=5)], [2, 3]),
        ignores_origin=True,
        rescaled=unchanged,
        slow_fit=slow_fit,
    ),
]
