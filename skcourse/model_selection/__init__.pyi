from ._adaptive import (
    CoarseToFineSearchCV as CoarseToFineSearchCV,
    CoordinateSearchCV as CoordinateSearchCV,
)
from ._compare import Comparison as Comparison, Difference as Difference, compare as compare
from ._multi_start import (
    MultiStartClassifier as MultiStartClassifier,
    MultiStartRegressor as MultiStartRegressor,
)
from ._nested import nested_cross_validate as nested_cross_validate
from ._refit import one_standard_error as one_standard_error
from ._search import PathSearchCV as PathSearchCV
from ._splits import (
    Bootstrap as Bootstrap,
    train_validation_test_split as train_validation_test_split,
)
from ._twins import GridSearchCV as GridSearchCV, RandomizedSearchCV as RandomizedSearchCV
from ._with_sklearn import (
    SklearnComparison as SklearnComparison,
    compare_with_sklearn as compare_with_sklearn,
)

def __getattr__(name: str) -> object: ...
