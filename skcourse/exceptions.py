"""The errors that a program may want to catch by name."""

__all__ = ["InvalidParameterError", "NotSeparableError"]


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a value or a type that its estimator or kernel does not take."""


class NotSeparableError(ValueError):
    """A hard margin (``C=np.inf``) was asked for, and the training rows allow none."""
