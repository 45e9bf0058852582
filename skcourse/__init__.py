"""The classic machine-learning algorithms as scikit-learn estimators."""

import lazy_loader

__version__ = "0.1.0"

# The names stand in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name[0].isupper()]  # the estimators, without the modules
