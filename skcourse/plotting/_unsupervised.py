"""What is found without targets: kernel components and clusters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skcourse._utils import constraints
from skcourse._utils.validation import check_labels
from skcourse.kernel_methods import KernelPCA
from skcourse.plotting import _style as style
from skcourse.plotting._models import Points, inner
from skcourse.plotting._regions import draw_classes, draw_outlines, shade_regions

_MOST_CLASSES = 10  # numbers with more distinct values get a colour scale

_PAIR = constraints.Constraint(
    "a pair of positions, such as (0, 1)",
    lambda value: np.shape(value) == (2,) and all(map(constraints.integer(0).accepts, value)),
)


def plot_components(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw each example at its projections on two kernel principal components.

    Parameters
    ----------
    model : fitted KernelPCA, or a wrapper around one
        It may be any step of a pipeline.
    X : array-like, sparse matrix or list of objects
        The examples to draw.
    y : array-like of shape (n_samples,), optional
        Classes or numbers, by which the points are coloured.
    components : pair of int, default=(0, 1)
        The components along the axes, counted from 0.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    _PAIR.check(components, "components", "plot_components")
    found = inner(model, "eigenvalues_", "KernelPCA")
    if max(components) >= (count := len(found.model.eigenvalues_)):
        raise ValueError(f"components={components} counts from 0, and the model has {count}.")
    places = np.asarray(found.model.transform(found.transform(X)))[:, list(components)]
    values = np.zeros(len(places)) if y is None else np.ravel(y)
    if len(values) != len(places):
        raise ValueError(f"y needs one value for each of the {len(places)} rows of X.")
    are_numbers = values.dtype.kind in "iuf" and (
        len(np.unique(values)) > _MOST_CLASSES or (values % 1).any()
    )
    classes = None if y is None or are_numbers else check_labels(y, len(places))

    ax, size = style.axes(ax), style.point_size(len(places))
    if classes is not None:
        draw_classes(ax, places, *classes)
        style.legend(ax)
    elif are_numbers:
        points = ax.scatter(*places.T, c=values, s=size, cmap="cividis", linewidths=0)
        ax.figure.colorbar(points, ax=ax, label=style.escaped(getattr(y, "name", None) or "y"))
    else:
        ax.scatter(*places.T, color=style.BLUE, s=size, linewidths=0)
    names = [f"component {k}, eigenvalue {found.model.eigenvalues_[k]:.3g}" for k in components]
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def plot_clusters(model: Any, X: Any, *, resolution: int = 300, ax: Axes | None = None) -> Axes:
    """Draw each example in the colour of its cluster.

    With two columns, each cluster's region of the plane is shaded. Any other examples, strings
    too, are placed by their first two principal components under the model's kernel.

    Parameters
    ----------
    model : fitted KernelKMeans, or a wrapper around one
        Or any other with `labels_` and `predict`.
    X : array-like, sparse matrix or list of objects
        The examples to draw. For a precomputed kernel, the training rows' Gram matrix.
    resolution : int, default=300
        The number of predictions along each axis.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_clusters")
    found = inner(model, "labels_", "KernelKMeans")
    if not hasattr(found.model, "predict"):
        raise TypeError(f"This picture needs predict, which {type(found.model).__name__} lacks.")
    codes = np.asarray(found.model.predict(seen := found.transform(X)))
    clusters = np.arange(max(found.model.labels_.max(), codes.max()) + 1)
    if getattr(found.steps[0] if found.steps else found.model, "n_features_in_", None) == 2:
        points = Points(X, (2,))
        grid, places, names = points.grid(resolution, padding=0.08), points.values, points.names
        regions = found.model.predict(found.transform(points.as_rows(grid))).reshape(grid[0].shape)
        ax = style.axes(ax)
        shade_regions(ax, grid, regions, regions.max() + 1)
        draw_outlines(ax, grid, regions)
    else:
        projection = KernelPCA(2, kernel=getattr(found.model, "kernel_", "linear"))
        places, names = np.asarray(projection.fit_transform(seen)), ["component 0", "component 1"]
        ax = style.axes(ax)
    draw_classes(ax, places, [f"cluster {k}" for k in clusters], codes)
    ax.set(xlabel=names[0], ylabel=names[1])
    style.legend(ax)
    return ax
