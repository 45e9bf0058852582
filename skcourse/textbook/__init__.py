"""The classic algorithms as a lecture gives them, each in a few lines of NumPy.

They are for reading, running and changing. They are slow, and check no input but their labels. The
estimators are tested against them.
"""

from skcourse.textbook._concepts import candidate_elimination, find_s
from skcourse.textbook._local import knn, nadaraya_watson, parzen
from skcourse.textbook._parametric import backpropagation, lms, perceptron, svm_dual, tikhonov

__all__ = [
    "backpropagation",
    "candidate_elimination",
    "find_s",
    "knn",
    "lms",
    "nadaraya_watson",
    "parzen",
    "perceptron",
    "svm_dual",
    "tikhonov",
]
