import numpy as np

from skcourse.svm import SVC, SVR, IncrementalSVC, OneClassSVM, RankSVM
from tests.rules.case import Case, unchanged


def noise(n_rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 20)), rng.integers(0, 2, n_rows)


def lower_cost(model, scale):
    return model.set_params(C=model.C / scale**2)


RADIAL = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(SVC(), **RADIAL, slow_fit=lambda: (SVC(C=100), *noise(100_000))),
    Case(SVC(probability=True), "probability", **RADIAL, stochastic=True, many_rows=2000),
    Case(
        SVC(solver="qp"),
        "qp",
        **RADIAL,
        many_rows=600,
        too_large=lambda: (SVC(solver="qp"), *noise(10_001)),
        slow_fit=lambda: (SVC(solver="qp"), *noise(6000)),
    ),
    Case(SVC(kernel="linear"), "linear", is_shared=True, ignores_origin=True, rescaled=lower_cost),
    Case(SVR(), **RADIAL, slow_fit=lambda: (SVR(C=100), *noise(100_000))),
    Case(SVR(kernel="linear"), "linear", ignores_origin=True, rescaled=lower_cost),
    Case(
        OneClassSVM(),
        **RADIAL,
        slow_fit=lambda: (OneClassSVM(), *noise(100_000)),
    ),
    Case(OneClassSVM(solver="qp", nu=0.2), "qp", **RADIAL, many_rows=600),
    Case(IncrementalSVC(), **RADIAL, slow_fit=lambda: (IncrementalSVC(C=100), *noise(100_000))),
    Case(
        RankSVM(n_landmarks=100),
        **RADIAL,
        too_large=lambda: (RankSVM(n_landmarks=None), *noise(10_001)),
        slow_fit=lambda: (RankSVM(n_landmarks=300), *noise(50_000)),
    ),
]
