"""Choosing a model, and estimating honestly how good it is. Any scikit-learn estimator will do."""

from skcourse.model_selection._bootstrap import Bootstrap
from skcourse.model_selection._coarse_to_fine import CoarseToFineSearchCV
from skcourse.model_selection._compare import compare
from skcourse.model_selection._comparison import Comparison, Difference
from skcourse.model_selection._coordinate import CoordinateSearchCV
from skcourse.model_selection._hold_out import train_validation_test_split
from skcourse.model_selection._multi_start import MultiStartClassifier, MultiStartRegressor
from skcourse.model_selection._nested import nested_cross_validate
from skcourse.model_selection._path_search import PathSearchCV
from skcourse.model_selection._refit import one_standard_error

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
