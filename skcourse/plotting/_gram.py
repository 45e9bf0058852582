"""A kernel on some data."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.metrics.pairwise import pairwise_kernels

from skcourse._compat.private import gamma_of
from skcourse._utils.arrays import Floats, count_rows, to_dense
from skcourse._utils.validation import check_labels
from skcourse.plotting import _style as style
from skcourse.plotting._models import inner, unwrap

MAX_ROWS = 5000

_ROUNDING = 1e-12


def plot_gram(kernel: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the Gram matrix. A good kernel shows a bright block for each class.

    Parameters
    ----------
    kernel : Kernel, callable, "precomputed", or a fitted model, or a wrapper around one
        A model of either library lends its kernel, and its transformers are applied first.
    X : array-like, sparse matrix or list of objects
        At most 5,000 examples.
    y : array-like of shape (n_samples,), optional
        Class labels, by which the rows are sorted.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    gram = _gram(kernel, X)
    labels, codes = (None, np.zeros(len(gram), int)) if y is None else check_labels(y, len(gram))
    order = np.argsort(codes, kind="stable")
    ax = style.axes(ax, (5.6, 4.6))
    # The diagonal would take up the colour scale, and leave the blocks faint.
    top = (gram[~np.eye(len(gram), dtype=bool)] if len(gram) > 1 else gram).max()
    image = ax.imshow(gram[np.ix_(order, order)], cmap="cividis", vmin=gram.min(), vmax=top)
    ax.figure.colorbar(image, ax=ax, label="K(x, z)", extend="max")
    if labels is not None:
        sizes = np.bincount(codes)
        ends, names = sizes.cumsum() - 0.5, [style.escaped(label) for label in labels]
        ax.set_xticks(ends - sizes / 2, names)
        ax.set_yticks(ends - sizes / 2, names)
        for end in ends[:-1]:
            ax.axhline(end, color="white", linewidth=0.8)
            ax.axvline(end, color="white", linewidth=0.8)
    return ax


def plot_spectrum(kernel: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues of the Gram matrix, largest first, without those that are only rounding.

    A fast fall means that few features matter. A negative one means that this is no kernel.

    Parameters
    ----------
    kernel, X
        As in `plot_gram`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    gram = _gram(kernel, X)
    values = np.linalg.eigvalsh((gram + gram.T) / 2)
    values = values[np.argsort(-np.abs(values))]
    floor, ranks = _ROUNDING * abs(values[0]), np.arange(1, len(values) + 1)
    ax = style.axes(ax)
    for sign, look, colour, label in [
        (1, "o", style.BLUE, "positive"),
        (-1, "x", style.RED, "negative"),
    ]:
        if (shown := sign * values > floor).any():
            ax.semilogy(ranks[shown], sign * values[shown], look, color=colour, ms=4, label=label)
    if (values < -floor).any():
        style.legend(ax)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="rank", ylabel="size of the eigenvalue")
    return ax


def _gram(kernel: Any, X: Any) -> Floats:
    if count_rows(X) > MAX_ROWS:
        raise ValueError(f"X may have at most {MAX_ROWS} rows, not {count_rows(X)}. Use a sample.")
    if hasattr(kernel, "fit"):
        found = unwrap(kernel)
        has_object = any(hasattr(step, "kernel_") for step in [*found.steps, found.model])
        found = inner(kernel, "kernel_" if has_object else "coef0", "model with a kernel")
        kernel, X = _kernel_of(found.model), found.transform(X)
    if not callable(kernel) and kernel != "precomputed":
        raise TypeError(
            f"kernel must be a Kernel, such as RBF(), or a fitted model. Got {kernel!r}."
        )
    gram = np.asarray(to_dense(kernel(X, X) if callable(kernel) else X), dtype=np.float64)
    if gram.shape != (count_rows(X),) * 2:
        raise ValueError(f"A Gram matrix is square, and this one has shape {gram.shape}.")
    return gram


def _kernel_of(model: Any) -> Any:
    """Its `kernel_`. scikit-learn's models have only the kernel's name and parameters."""
    if hasattr(model, "kernel_"):
        return model.kernel_
    if not callable(model.kernel):
        given = {"gamma": gamma_of(model), "degree": model.degree, "coef0": model.coef0}
        settings = {name: value for name, value in given.items() if value is not None}
        named = partial(pairwise_kernels, metric=model.kernel, filter_params=True, **settings)
        return model.kernel if model.kernel == "precomputed" else named
    if hasattr(model, "kernel_params"):  # its function takes two rows, and an SVM's two tables
        return partial(pairwise_kernels, metric=model.kernel, **(model.kernel_params or {}))
    return model.kernel
