"""Choosing a model, and estimating honestly how good it is. Any scikit-learn estimator will do."""

import lazy_loader

from skcourse._compat.aliases import with_sklearn_names

# The names stand in __init__.pyi, and each is imported on first use.
_own, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = with_sklearn_names(__name__, _own)
