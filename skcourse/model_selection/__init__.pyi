from ._adaptive import (
    CoarseToFineSearchCV as CoarseToFineSearchCV,
    CoordinateSearchCV as CoordinateSearchCV,
)
from ._compare import Comparison as Comparison, Difference as Difference, compare as compare
from ._cross_validation import (
    cross_val_predict as cross_val_predict,
    cross_val_score as cross_val_score,
    cross_validate as cross_validate,
)
from ._curves import (
    learning_curve as learning_curve,
    permutation_test_score as permutation_test_score,
    validation_curve as validation_curve,
)
from ._halving import (
    HalvingGridSearchCV as HalvingGridSearchCV,
    HalvingRandomSearchCV as HalvingRandomSearchCV,
)
from ._multi_start import (
    MultiStartClassifier as MultiStartClassifier,
    MultiStartRegressor as MultiStartRegressor,
)
from ._nested import nested_cross_validate as nested_cross_validate
from ._refit import one_standard_error as one_standard_error
from ._splits import (
    Bootstrap as Bootstrap,
    train_validation_test_split as train_validation_test_split,
)
from ._twins import (
    GridSearchCV as GridSearchCV,
    PathSearchCV as PathSearchCV,
    RandomizedSearchCV as RandomizedSearchCV,
)
from ._with_sklearn import (
    SklearnComparison as SklearnComparison,
    compare_with_sklearn as compare_with_sklearn,
)

def __getattr__(name: str) -> object: ...
