"""Small problems whose right answers are known."""

from skcourse._compat.aliases import with_sklearn_names
from skcourse.datasets._gaussian import GaussianClasses, make_gaussian_classes
from skcourse.datasets._monks import make_monks, read_monks
from skcourse.datasets._textbook import load_enjoy_sport, load_play_tennis

__all__ = [
    "GaussianClasses",
    "load_enjoy_sport",
    "load_play_tennis",
    "make_gaussian_classes",
    "make_monks",
    "read_monks",
]
__getattr__ = with_sklearn_names(__name__)
