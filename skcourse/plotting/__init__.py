"""Pictures of fitted models. Each function draws on `ax`, or on a new figure, and returns it.

A *wrapper* is a pipeline, a search, a `TransformedTargetRegressor`, a multi-start estimator or a
`FrozenEstimator`, nested in any order. The functions find the fitted model inside.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("skcourse.plotting needs matplotlib. Install it: pip install matplotlib")

from skcourse.plotting._concepts import plot_tree, plot_version_space
from skcourse.plotting._curves import plot_learning_curves
from skcourse.plotting._gram import plot_gram, plot_spectrum
from skcourse.plotting._regions import plot_decision_regions
from skcourse.plotting._search import plot_search
from skcourse.plotting._selection import plot_comparison, plot_risk_bound
from skcourse.plotting._smooth import plot_density, plot_smoother
from skcourse.plotting._unsupervised import plot_clusters, plot_components

__all__ = [
    "plot_clusters",
    "plot_comparison",
    "plot_components",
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
