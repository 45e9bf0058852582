from skcourse.svm import SVC
from skcourse.theory import StructuralRiskMinimizer
from tests.rules.case import Case, unchanged

CASES = [
    Case(
        StructuralRiskMinimizer([SVC(C=0.5), SVC(C=5)], [2, 3]),
        ignores_origin=True,
        rescaled=unchanged,
    ),
]
