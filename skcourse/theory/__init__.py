"""Statistical learning theory: VC dimensions, risk bounds, and choosing a model by them."""

from skcourse.theory._bounds import (
    StructuralRiskMinimizer,
    margin_vc_bound,
    risk_bound,
    vc_confidence,
)
from skcourse.theory._geometry import Ball, enclosing_ball, perceptron_mistake_bound
from skcourse.theory._shattering import Shattering, find_shattered_set, shatters

__all__ = [
    "Ball",
    "Shattering",
    "StructuralRiskMinimizer",
    "enclosing_ball",
    "find_shattered_set",
    "margin_vc_bound",
    "perceptron_mistake_bound",
    "risk_bound",
    "shatters",
    "vc_confidence",
]
