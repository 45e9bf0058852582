"""A check-up for a kernel on some data, before any model is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, count_rows
from skcourse._utils.base import Estimator
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import check_labels, check_targets, require_finite
from skcourse.kernels._expansion import (
    KERNEL_CONSTRAINTS,
    KernelLike,
    as_kernel,
    check_examples,
    prepare_rows,
    resolve_kernel,
    working_form,
)

_ROUNDING = 1e-6  # lets through a matrix that was computed in single precision
_NEARLY_DIAGONAL = 0.9
_NEARLY_CONSTANT = 0.999
_SHUFFLES = 99

_ADVICE = {
    "not symmetric": "K(x, z) differs from K(z, x), so this is no kernel. Average the two.",
    "not positive semi-definite": "No feature space has these inner products. Use another kernel.",
    "nearly diagonal": "Each example resembles little but itself, so a model will tend to "
    "memorise. Lower whichever the kernel has of gamma, degree, length, decay and n_iter.",
    "nearly constant": "All examples look alike. Raise gamma, or centre and scale X.",
    "unrelated to y": "The kernel is valid, but fits y no better than it fits y shuffled.",
    "usable": "The kernel is valid on these rows, and finds structure in them.",
}


@public
@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Print it for a report.

    Attributes
    ----------
    verdict : str
        The first that applies of "not symmetric", "not positive semi-definite", "nearly diagonal",
        "nearly constant", "unrelated to y" and "usable".
    n_rows : int
        How many rows were examined.
    asymmetry : float
        The largest difference between K(x, z) and K(z, x), as a share of the largest value.
    smallest_eigenvalue, largest_eigenvalue : float
        Those of the Gram matrix, averaged with its transpose.
    diagonal_share : float
        The diagonal's share in the sum of squares of the normalised Gram matrix. It is 1 where all
        examples are orthogonal, and 1 / n_rows where all are alike.
    alignment : float or None
        The cosine between the centred Gram matrix and the ideal one for y.
    chance_alignment : float or None
        The highest alignment with any of 99 shuffles of y.
    """

    verdict: str
    n_rows: int
    asymmetry: float
    smallest_eigenvalue: float
    largest_eigenvalue: float
    diagonal_share: float
    alignment: float | None
    chance_alignment: float | None

    def __str__(self) -> str:
        lines = [
            f"{self.verdict.capitalize()}. {_ADVICE[self.verdict]}",
            f"rows            {self.n_rows}",
            f"asymmetry       {self.asymmetry:.2g}",
            f"eigenvalues     {self.smallest_eigenvalue:.3g} to {self.largest_eigenvalue:.3g}",
            f"diagonal share  {self.diagonal_share:.3f}",
        ]
        if self.alignment is not None:
            chance = f"up to {self.chance_alignment:.3f} by chance"
            lines.append(f"alignment       {self.alignment:.3f} ({chance})")
        return "\n".join(lines)


def diagnose(
    kernel: KernelLike, X: Any, y: Any = None, *, max_rows: int = 2000, random_state: Any = 0
) -> Diagnosis:
    """Tell whether a kernel is valid on `X`, and whether a model could learn from it.

    Parameters
    ----------
    kernel : Kernel, callable or str
        Whatever an estimator takes as its `kernel`, with the same defaults.
    X : array-like, sparse matrix or list of objects
        At least two examples. For "precomputed", the square Gram matrix.
    y : array-like of shape (n_samples,), optional
        Floats are read as the targets of a regression, and anything else as class labels.
    max_rows : int, default=2000
        Of a larger X, a random sample of this size is examined.
    random_state : int, RandomState or None, default=0
        Draws that sample, and the shuffles of y.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.kernels import RBF, Sigmoid, diagnose
    >>> X, y = load_iris(return_X_y=True)
    >>> [diagnose(kernel, X, y).verdict for kernel in (RBF(1), RBF(1000), Sigmoid(0.01))]
    ['usable', 'nearly diagonal', 'not positive semi-definite']
    """
    KERNEL_CONSTRAINTS["kernel"].check(kernel, "kernel", "diagnose")
    constraints.integer(2).check(max_rows, "max_rows", "diagnose")
    constraints.RANDOM_STATE.check(random_state, "random_state", "diagnose")
    X = working_form(check_examples(X, kernel, Estimator(), reset=True), kernel)
    if (n := count_rows(X)) < 2:
        raise ValueError("diagnose compares examples, so X needs at least 2 rows.")
    random = check_random_state(random_state)
    rows = np.arange(n) if n <= max_rows else np.sort(random.choice(n, max_rows, replace=False))
    target = None if y is None else _target_columns(y, n, rows)
    with thread_budget():
        chosen = as_kernel(resolve_kernel(kernel, X, np.ones(n), degree=3, gamma="scale", coef0=0))
        prepared = prepare_rows(chosen, X, rows)
        return _examine(require_finite(chosen.gram(prepared, prepared)), target, random)


def _examine(gram: Floats, target: Matrix | None, random: np.random.RandomState) -> Diagnosis:
    unit = float(np.abs(gram).max()) or 1.0
    gram = gram / unit
    asymmetry = float(np.abs(gram - gram.T).max())
    gram = (gram + gram.T) / 2
    smallest, largest = np.linalg.eigvalsh(gram)[[0, -1]].tolist()
    cosines = _cosines(gram)
    diagonal_share = float((cosines.diagonal() ** 2).sum() / ((cosines**2).sum() or 1.0))
    alignment, chance = (None, None) if target is None else _alignments(gram, target, random)
    findings = {
        "not symmetric": asymmetry > _ROUNDING,
        "not positive semi-definite": smallest < -_ROUNDING * abs(largest),
        "nearly diagonal": diagonal_share > _NEARLY_DIAGONAL,
        "nearly constant": not cosines.any() or gram.min() > _NEARLY_CONSTANT,
        "unrelated to y": alignment is not None and chance is not None and alignment < chance,
    }
    verdict = next((name for name, applies in findings.items() if applies), "usable")
    extremes = smallest * unit, largest * unit
    return Diagnosis(verdict, len(gram), asymmetry, *extremes, diagonal_share, alignment, chance)


def _cosines(gram: Floats) -> Floats:
    lengths = np.sqrt(np.abs(gram.diagonal()))
    lengths[lengths == 0] = np.inf
    return gram / lengths[:, None] / lengths


def _target_columns(y: Any, n_rows: int, rows: Indices) -> Matrix:
    """A sparse T such that TTᵀ is the ideal Gram matrix: one column of targets, or one a class."""
    if np.asarray(y).dtype.kind == "f":
        values = check_targets(y, n_rows)[rows]
        if np.ptp(values):
            return sparse.csr_array((values - values.mean())[:, None] / np.ptp(values))
    elif np.ptp(codes := check_labels(y, n_rows)[1][rows]):
        return sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), codes)))
    raise ValueError("y has a single value on the rows examined, so nothing can align with it.")


def _alignments(gram: Floats, target: Matrix, random: np.random.RandomState) -> tuple[float, float]:
    """The centred alignment of Cortes, Mohri and Rostamizadeh (2012), and its best by chance."""
    centred, ideal = _centre(gram), _centre((target @ target.T).toarray())
    norms = float(np.linalg.norm(centred) * np.linalg.norm(ideal)) or 1.0

    def alignment(columns: Matrix) -> float:
        return float(columns.T.multiply(columns.T @ centred).sum()) / norms

    shuffles = (target[random.permutation(len(gram))] for _ in range(_SHUFFLES))
    return alignment(target), max(map(alignment, shuffles))


def _centre(gram: Floats) -> Floats:
    gram = gram - gram.mean(axis=0)
    return gram - gram.mean(axis=1, keepdims=True)
