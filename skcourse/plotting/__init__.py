"""Pictures of fitted models. Each function draws on `ax`, or on a new figure, and returns it."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("skcourse.plotting needs matplotlib. Install it: pip install matplotlib")

from skcourse.plotting._concepts import plot_tree, plot_version_space
from skcourse.plotting._fits import plot_decision_regions, plot_density, plot_smoother
from skcourse.plotting._gram import plot_gram, plot_spectrum
from skcourse.plotting._selection import (
    plot_comparison,
    plot_learning_curves,
    plot_risk_bound,
    plot_search,
)

__all__ = [
    "plot_comparison",
    "plot_decision_regions",
    "plot_density",
    "plot_gram",
    "plot_learning_curves",
    "plot_risk_bound",
    "plot_search",
    "plot_smoother",
    "plot_spectrum",
    "plot_tree",
    "plot_version_space",
]
