"""The classic machine-learning algorithms as scikit-learn estimators."""

import os
import sys

import lazy_loader

from skcourse._compat.aliases import IMPORTER, with_sklearn_names
from skcourse._version import __version__ as __version__

# The names stand in __init__.pyi, and each is imported on first use.
# That holds under lazy_loader's EAGER_IMPORT too, since some of them need optional packages.
_eager = os.environ.pop("EAGER_IMPORT", None)
_own, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
if _eager is not None:
    os.environ["EAGER_IMPORT"] = _eager
__getattr__ = with_sklearn_names(__name__, _own)
__all__ = [name for name in _names if name[0].isupper()]  # the estimators, without the modules

IMPORTER.own_modules.update(_names)
sys.meta_path.insert(0, IMPORTER)
