"""The errors and warnings that a program may want to catch by name."""

from skcourse._compat.aliases import with_sklearn_names

__all__ = ["DivergenceError", "InvalidParameterError", "NotSeparableError", "VacuousBoundWarning"]
__getattr__ = with_sklearn_names(__name__)


class DivergenceError(ValueError):
    """Gradient descent moved away from the minimum. The message says which setting to change."""


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a value or a type that its estimator or kernel does not take."""


class NotSeparableError(ValueError):
    """A hard margin (``C=np.inf``) was asked for, and the training rows allow none."""


class VacuousBoundWarning(UserWarning):
    """A bound on an error rate is 1 or more, and so says nothing."""
