from ._basis import BasisExpansion as BasisExpansion
from ._lms import LMSRegressor as LMSRegressor
from ._lms_classifier import LMSClassifier as LMSClassifier
from ._perceptron import PerceptronClassifier as PerceptronClassifier
from ._tikhonov import (
    TikhonovClassifier as TikhonovClassifier,
    TikhonovRegressor as TikhonovRegressor,
    TikhonovRegressorCV as TikhonovRegressorCV,
)

def __getattr__(name: str) -> object: ...
