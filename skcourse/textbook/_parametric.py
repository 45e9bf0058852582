"""The methods that learn weights. The bias b is the weight of an extra input that is always 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcourse._utils.arrays import Floats


def lms(
    X: Any, y: Any, eta: float, epochs: int, *, online: bool = True, decay: float = 0.0
) -> tuple[Floats, float]:
    """Least mean squares, by the Widrow–Hoff rule w ← w + η Δw − 2λw. Returns w and b.

    Δw = 2 (y − w·x) x is minus the gradient of the squared error. It is that of one example at a
    time if `online`, and otherwise the mean over all of them.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,)
    eta : float
        The step size η.
    epochs : int
        The number of passes over the examples.
    online : bool, default=True
    decay : float, default=0
        The weight decay λ, which spares the bias.

    Examples
    --------
    >>> from skcourse.textbook import lms
    >>> w, b = lms([[0], [1], [2]], [1, 3, 5], eta=0.1, epochs=200)
    >>> print(w.round(3), round(b, 3))
    [2.] 1.0
    """
    X, y = np.column_stack([X, np.ones(len(X))]), np.asarray(y, float)
    w = np.zeros(X.shape[1])
    batches = [[p] for p in range(len(X))] if online else [list(range(len(X)))]
    for _ in range(epochs):
        for rows in batches:
            errors = y[rows] - X[rows] @ w
            delta = 2 * errors @ X[rows] / len(rows)
            w[:-1] -= 2 * decay * w[:-1]
            w += eta * delta
    return w[:-1], float(w[-1])


def tikhonov(X: Any, y: Any, lam: float) -> tuple[Floats, Any]:
    """Regularised least squares, w = (XᵀX + λI)⁻¹ Xᵀy. Returns w and b.

    It minimises the *sum* of the squared errors plus λ‖w‖². The bias is not penalised.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,) or (n, n_targets)
    lam : float
        λ. With 0, the columns of X must be independent.

    Examples
    --------
    >>> from skcourse.textbook import tikhonov
    >>> w, b = tikhonov([[0], [1], [2]], [1, 3, 5], lam=2)
    >>> print(w.round(3), b.round(3))
    [1.] 2.0
    """
    X = np.column_stack([X, np.ones(len(X))])
    penalty = lam * np.eye(X.shape[1])
    penalty[-1, -1] = 0
    w = np.linalg.solve(X.T @ X + penalty, X.T @ np.asarray(y))
    return w[:-1], w[-1]


def perceptron(X: Any, d: Any, eta: float = 1.0, epochs: int = 1000) -> tuple[Floats, float, int]:
    """Rosenblatt's rule: on a mistake, w ← w + η d x. Returns w, b and the number of mistakes.

    Parameters
    ----------
    X : array of shape (n, n_features)
    d : array of shape (n,)
        The targets, +1 or −1.
    eta : float, default=1
    epochs : int, default=1000
        The most passes over the examples. It ends sooner if one has no mistake.

    Examples
    --------
    >>> from skcourse.textbook import perceptron
    >>> perceptron([[0, 0], [0, 1], [1, 0], [1, 1]], [-1, -1, -1, 1])
    (array([3., 2.]), -4.0, 18)
    """
    if not set(d) <= {-1, 1}:
        raise ValueError("The targets d must be +1 or -1. For 0 and 1, pass 2 * d - 1.")
    X = np.column_stack([X, np.ones(len(X))])
    w, mistakes = np.zeros(X.shape[1]), 0
    for _ in range(epochs):
        before = mistakes
        for x, target in zip(X, d, strict=True):
            if target * (w @ x) <= 0:
                w = w + eta * target * x
                mistakes += 1
        if mistakes == before:
            break
    return w[:-1], float(w[-1]), mistakes


def backpropagation(
    X: Any, D: Any, weights: Sequence[Any], eta: float, epochs: int
) -> list[Floats]:
    """Batch gradient descent on E = ½ Σ_p ‖d_p − y_p‖², for layers of logistic units.

    Each weight moves by η Σ_p δ_j o_i. An output unit has δ_j = (d_j − y_j) f′(net_j), and a hidden
    one δ_j = Σ_k δ_k w_kj · f′(net_j), over the units k that it feeds. Here f′ = f (1 − f).

    Parameters
    ----------
    X : array of shape (n, n_inputs)
    D : array of shape (n, n_outputs)
        The targets, between 0 and 1.
    weights : list of arrays
        The first weights. Each layer's matrix has a column for each unit, and a row for each input
        followed by one for the bias. The trained ones are returned in the same form.
    eta : float
    epochs : int

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.textbook import backpropagation
    >>> backpropagation([[1]], [[1]], [np.zeros((2, 1))], eta=1, epochs=1)
    [array([[0.125],
           [0.125]])]
    """
    W = [np.array(layer, float) for layer in weights]
    for _ in range(epochs):
        inputs, o = [], np.asarray(X, float)
        for layer in W:
            inputs.append(np.column_stack([o, np.ones(len(o))]))
            o = 1 / (1 + np.exp(-inputs[-1] @ layer))
        delta = (D - o) * o * (1 - o)
        for layer, below in zip(reversed(W), reversed(inputs), strict=True):
            change = below.T @ delta
            o = below[:, :-1]
            delta = delta @ layer[:-1].T * o * (1 - o)
            layer += eta * change
    return W


def svm_dual(K: Any, d: Any, C: float = np.inf) -> tuple[Floats, float]:
    """The multipliers α and the bias b of an SVM, which has f(x) = Σ_i α_i d_i K(x_i, x) + b.

    The dual maximises Σ α_i − ½ Σ α_i α_j d_i d_j K_ij, subject to Σ α_i d_i = 0 and 0 ≤ α_i ≤ C.
    cvxopt minimises ½ αᵀPα + qᵀα, subject to Gα ≤ h and Aα = b.

    Parameters
    ----------
    K : array of shape (n, n)
        The Gram matrix.
    d : array of shape (n,)
        The targets, +1 or −1.
    C : float, default=inf
        The price of slack. The default is a hard margin, for which the classes must be separable.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.textbook import svm_dual
    >>> x = np.array([1, 3])
    >>> alpha, b = svm_dual(np.outer(x, x), [-1, 1])
    >>> print(alpha.round(3), round(b, 3))
    [0.5 0.5] -2.0
    """
    import cvxopt

    if not set(d) <= {-1, 1}:
        raise ValueError("The targets d must be +1 or -1. For 0 and 1, pass 2 * d - 1.")
    d, n = np.asarray(d, float), len(d)
    P, q = np.outer(d, d) * K, -np.ones(n)
    G, h = -np.eye(n), np.zeros(n)
    if np.isfinite(C):
        G, h = np.vstack([G, np.eye(n)]), np.append(h, np.full(n, C))
    A, b = d[None, :], np.zeros(1)
    arguments = map(cvxopt.matrix, (P, q, G, h, A, b))
    solution = cvxopt.solvers.qp(*arguments, options={"show_progress": False})
    # The bias is the multiplier of the constraint Σ α_i d_i = 0.
    return np.ravel(solution["x"]), solution["y"][0]
