"""Choosing a model, and estimating honestly how good it is. Any scikit-learn estimator will do."""

from skcourse.model_selection._adaptive import CoarseToFineSearchCV, CoordinateSearchCV
from skcourse.model_selection._compare import Comparison, Difference, compare
from skcourse.model_selection._multi_start import MultiStartClassifier, MultiStartRegressor
from skcourse.model_selection._nested import nested_cross_validate
from skcourse.model_selection._refit import one_standard_error
from skcourse.model_selection._search import PathSearchCV
from skcourse.model_selection._splits import Bootstrap, train_validation_test_split

__all__ = [
    "Bootstrap",
    "CoarseToFineSearchCV",
    "Comparison",
    "CoordinateSearchCV",
    "Difference",
    "MultiStartClassifier",
    "MultiStartRegressor",
    "PathSearchCV",
    "compare",
    "nested_cross_validate",
    "one_standard_error",
    "train_validation_test_split",
]
