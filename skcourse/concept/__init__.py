"""Concept learning on symbolic data: conjunctions, version spaces and decision trees."""

from skcourse.concept._candidate_elimination import CandidateElimination
from skcourse.concept._find_s import FindS
from skcourse.concept._hypothesis import Hypothesis, Symbol, Trace, TraceStep
from skcourse.concept._id3 import ID3Classifier
from skcourse.concept._list_then_eliminate import ListThenEliminate
from skcourse.concept._rote import RoteLearner
from skcourse.concept._tree import Node
from skcourse.concept._version_space import CollapseWarning

__all__ = [
    "CandidateElimination",
    "CollapseWarning",
    "FindS",
    "Hypothesis",
    "ID3Classifier",
    "ListThenEliminate",
    "Node",
    "RoteLearner",
    "Symbol",
    "Trace",
    "TraceStep",
]
