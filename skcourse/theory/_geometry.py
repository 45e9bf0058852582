"""The two lengths in margin bounds: the radius of the data, and the width of their margin.

The smallest ball has the centre c = Σ β_i φ(x_i), where β solves

    maximise Σ β_i K(x_i, x_i) − βᵀKβ   subject to   β ≥ 0 and Σβ = 1.

That is the SVM's dual with another target and another sum, so the same solver takes it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, count_rows, to_dense
from skcourse._utils.display import warn
from skcourse._utils.pairwise import squared_norms
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import check_labels, check_vectors
from skcourse.exceptions import NotSeparableError
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import KERNEL, Prepared
from skcourse.kernels._expansion import for_repeated_use
from skcourse.svm import SVC
from skcourse.svm._solvers.problem import DualProblem, Examples
from skcourse.svm._solvers.route import smo_steps
from skcourse.svm._solvers.smo import Budget, solve_smo

MAX_KERNEL_ROWS = 3000

_MAX_STEPS = 10_000_000
_GRAM_MEGABYTES = 200


@public
@dataclass(frozen=True)
class Ball:
    """A ball that holds every row.

    Attributes
    ----------
    radius : float
        The distance from the centre to the farthest row.
    center : ndarray of shape (n_features,), or None
        The centre. It is None in the feature space of a kernel.
    weights : ndarray of shape (n_samples,)
        The centre as a weighted mean of the rows. Only rows on the surface have weight.
    """

    radius: float
    center: Floats | None
    weights: Floats

    @property
    def diameter(self) -> float:
        """Twice the radius."""
        return 2 * self.radius


def enclosing_ball(X: Any, kernel: Kernel | None = None, *, tol: float = 1e-10) -> Ball:
    """Find the smallest ball around the rows, in their own space or in a kernel's.

    Parameters
    ----------
    X : array-like, sparse matrix or list of objects, of length n_samples
        Whatever the kernel reads.
    kernel : Kernel, optional
        By default the distance is Euclidean.
    tol : float, default=1e-10
        About the relative excess of the radius over the smallest one. The ball always holds
        every row.

    Returns
    -------
    Ball

    Examples
    --------
    >>> from skcourse.theory import enclosing_ball
    >>> ball = enclosing_ball([[0, 0], [6, 8], [3, 3]])
    >>> print(round(ball.radius, 6), ball.center.round(6))
    5.0 [3. 4.]
    """
    (constraints.NONE | KERNEL).check(kernel, "kernel", "enclosing_ball")
    constraints.POSITIVE.check(tol, "tol", "enclosing_ball")
    with thread_budget():
        if kernel is None or type(kernel) is Linear:
            return _euclidean_ball(to_dense(check_vectors(X)), tol)
        kernel._check_parameters()
        rows = kernel.prepare(kernel._check_input(X))
        radius, weights = _smallest_ball(*for_repeated_use(kernel, rows, _GRAM_MEGABYTES), tol)
    return Ball(radius, None, weights)


def _euclidean_ball(X: Floats, tol: float) -> Ball:
    # Inner products cancel far from the origin, and overflow in extreme units.
    offsets = X - X[0]
    unit = float(np.abs(offsets).max()) or 1.0
    offsets /= unit
    radius, weights = _smallest_ball(Linear(), offsets, tol)
    return Ball(radius * unit, X[0] + unit * (weights @ offsets), weights)


def _smallest_ball(kernel: Kernel, rows: Prepared, tol: float) -> tuple[float, Floats]:
    n, examples = count_rows(rows), Examples.of(kernel, rows)
    box = np.zeros(n), np.ones(n)
    problem = DualProblem.single(examples, examples.diagonal / 2, *box, examples.scale)
    on_first = np.eye(1, n)[0]
    residual = problem.residual(on_first)
    # A residual is half the squared distance to the centre, less a constant.
    spread = float(np.ptp(residual))
    budget = Budget(1, _MAX_STEPS)
    start = on_first, residual
    solution = solve_smo(problem, smo_steps(problem), tol * spread / 4, budget, start=start)
    if not solution.converged.all():
        warn(
            "enclosing_ball stopped early: the ball holds every row, but a smaller one may too. "
            "Raise tol.",
            ConvergenceWarning,
        )
    squared_radius = 2 * solution.residual.max() + solution.squared_norm[0]
    return float(np.sqrt(max(squared_radius, 0.0))), solution.coef.copy()


def perceptron_mistake_bound(
    X: Any, y: Any, kernel: Kernel | None = None, *, fit_intercept: bool = True
) -> float:
    """(R / γ)², the most mistakes that a perceptron makes from w = 0, in any order of the rows.

    R is the length of the longest row, and γ the distance from the best separating plane through
    the origin to its nearest row. Both are measured with the bias input of 1 appended.

    Parameters
    ----------
    X : array-like, sparse matrix or list of objects, of length n_samples
        Whatever the kernel reads. With a kernel, at most 3,000 rows.
    y : array-like of shape (n_samples,)
        Labels of two classes.
    kernel : Kernel, optional
        The kernel of a dual perceptron.
    fit_intercept : bool, default=True
        Whether the perceptron has the bias input.

    Returns
    -------
    float

    Raises
    ------
    NotSeparableError
        If no plane separates the classes, so that the perceptron never stops.

    Examples
    --------
    >>> from skcourse.theory import perceptron_mistake_bound
    >>> round(perceptron_mistake_bound([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]), 6)
    51.0
    """
    (constraints.NONE | KERNEL).check(kernel, "kernel", "perceptron_mistake_bound")
    constraints.BOOLEAN.check(fit_intercept, "fit_intercept", "perceptron_mistake_bound")
    classes, codes = check_labels(y, count_rows(X))
    if len(classes) != 2:
        raise ValueError(f"The mistake bound is for 2 classes, and y has {len(classes)}.")
    sign = 2.0 * codes - 1
    # With each row's mirror image in the other class, the widest margin passes through the origin.
    mirrored, squares = _with_mirror_images(X, kernel, fit_intercept)
    labels = np.concatenate([sign, -sign])
    machine = SVC(kernel="linear" if kernel is None else "precomputed", C=np.inf, tol=1e-7)
    try:
        machine.fit(mirrored, labels)
    except NotSeparableError:
        raise NotSeparableError(
            "No plane separates the two classes, so the perceptron's mistakes have no bound."
        ) from None
    # Measured on the plane that was found, γ errs on the safe side.
    gamma = (labels * machine.decision_function(mirrored)).min() * machine.margin_ / 2
    return float(squares.max() / gamma**2)


def _with_mirror_images(X: Any, kernel: Kernel | None, bias: bool) -> tuple[Floats, Floats]:
    """The rows followed by their negatives, or the Gram matrix of those; and each squared norm."""
    if kernel is None:
        rows = to_dense(check_vectors(X))
        rows = np.column_stack([rows, np.ones(len(rows))]) if bias else rows
        return np.vstack([rows, -rows]), squared_norms(rows)
    if count_rows(X) > MAX_KERNEL_ROWS:
        raise ValueError(
            f"With a kernel, perceptron_mistake_bound takes at most {MAX_KERNEL_ROWS} rows, and X "
            f"has {count_rows(X)}. Use MercerFeatures to get vectors, for which there is no limit."
        )
    gram = kernel(X) + float(bias)
    return np.block([[gram, -gram], [-gram, gram]]), gram.diagonal()
