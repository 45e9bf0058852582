"""Classes with known densities, so that the best possible classifier is known too."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, ndtr, ndtri, softmax
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.validation import check_vectors

_POINTS_FOR_THE_RATE = 2**18


@public
class GaussianClasses:
    """A population of Gaussian classes, which is also its own Bayes classifier.

    Class k has prior π_k and density p_k(x) = (1/m) Σ_j N(x; μ_kj, Σ_k), an even mixture of m
    Gaussians. The Bayes classifier picks the largest π_k p_k(x), and none makes fewer errors.

    Parameters
    ----------
    means, covariances, priors
        As in `make_gaussian_classes`.

    Attributes
    ----------
    means : ndarray of shape (n_classes, n_components, n_features)
    covariances : ndarray of shape (n_classes, n_features, n_features)
    priors : ndarray of shape (n_classes,)
    classes_ : ndarray of shape (n_classes,)
        0, 1, and so on.

    Examples
    --------
    >>> from skcourse.datasets import GaussianClasses
    >>> bayes = GaussianClasses([[0], [2]])
    >>> print(bayes.predict([[0.9], [1.1]]), round(bayes.error_rate, 4))
    [0 1] 0.1587
    """

    def __init__(self, means: Any, covariances: Any = 1.0, priors: Any = None) -> None:
        self.means = _check_means(means)
        n_classes, _, n_features = self.means.shape
        self.covariances = _check_covariances(covariances, n_classes, n_features)
        self.priors = _check_priors(priors, n_classes)
        self.classes_ = np.arange(n_classes)

    def sample(self, n_samples: int, random_state: Any = None) -> tuple[Floats, Indices]:
        """Draw `X` and `y`, with every row independent of the others."""
        constraints.integer(1).check(n_samples, "n_samples", "a sample of Gaussian classes")
        rng = check_random_state(random_state)
        n_classes, n_components, n_features = self.means.shape
        y = rng.choice(n_classes, n_samples, p=self.priors)
        X = self.means[y, rng.randint(n_components, size=n_samples)]
        noise = rng.standard_normal((n_samples, n_features))
        for label, factor in enumerate(np.linalg.cholesky(self.covariances)):
            X[y == label] += noise[y == label] @ factor.T
        return X, y

    def predict_proba(self, X: Any) -> Floats:
        """Return the true P(class | x) for each row."""
        X = check_vectors(X, allow_sparse=False)
        if X.shape[1] != self.means.shape[2]:
            raise ValueError(f"X has {X.shape[1]} columns, and the means {self.means.shape[2]}.")
        densities = np.column_stack(
            [self._log_density(X, label) for label in range(len(self.means))]
        )
        return softmax(densities + np.log(self.priors), axis=1)

    def predict(self, X: Any) -> Indices:
        """Return the most probable class of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy on a sample. Its expected value is ``1 - error_rate``."""
        return float(accuracy_score(y, self.predict(X)))

    @cached_property
    def error_rate(self) -> float:
        """The Bayes rate, E[1 − max_k P(k | x)].

        It is exact for two single Gaussians with one covariance. Otherwise it is a quasi-Monte
        Carlo integral, the same on every call, and good to about four decimals in the plane.
        """
        if self.means.shape[:2] == (2, 1) and np.array_equal(*self.covariances):
            return self._linear_error_rate()
        return self._integrated_error_rate()

    def __repr__(self) -> str:
        sizes = "{} classes, {} Gaussians in each, {} features".format(*self.means.shape)
        return f"<GaussianClasses: {sizes}>"

    def _log_density(self, X: Floats, label: int) -> Floats:
        """log p_k(x), up to a constant that all classes share."""
        factor = np.linalg.cholesky(self.covariances[label])
        whitened = (
            solve_triangular(factor, (X - mean).T, lower=True) for mean in self.means[label]
        )
        exponents = [-0.5 * np.square(offsets).sum(axis=0) for offsets in whitened]
        return logsumexp(exponents, axis=0) - np.log(factor.diagonal()).sum()

    def _linear_error_rate(self) -> float:
        """The log-odds are normal within each class, with variance Δ² and mean ±Δ²/2."""
        gap = self.means[1, 0] - self.means[0, 0]
        distance = np.sqrt(gap @ np.linalg.solve(self.covariances[0], gap))
        if distance == 0:
            return float(self.priors.min())
        shift = np.log(self.priors[1] / self.priors[0]) / distance
        return float(self.priors @ ndtr(np.array([shift, -shift]) - distance / 2))

    def _integrated_error_rate(self) -> float:
        from scipy.stats import qmc

        n_classes, n_components, n_features = self.means.shape
        log_points = max(int(np.log2(_POINTS_FOR_THE_RATE / (n_classes * n_components))), 8)
        uniform = qmc.Sobol(n_features, seed=0).random_base2(log_points)
        noise = ndtri(uniform.clip(min=2.0**-31))
        rate = 0.0
        for label, factor in enumerate(np.linalg.cholesky(self.covariances)):
            for mean in self.means[label]:
                doubt = 1 - self.predict_proba(mean + noise @ factor.T).max(axis=1)
                rate += self.priors[label] / n_components * doubt.mean()
        return float(rate)


def make_gaussian_classes(
    n_samples: int = 200,
    *,
    means: Any = ((-1.0, 0.0), (1.0, 0.0)),
    covariances: Any = 1.0,
    priors: Any = None,
    random_state: Any = None,
) -> tuple[Floats, Indices, GaussianClasses]:
    """Draw rows from Gaussian classes, and return the Bayes classifier with them.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    means : array-like of shape (n_classes, n_features) or (n_classes, n_components, n_features)
        The centre of each class. With several centres a class is an even mixture, and the Bayes
        boundary winds between them. The default is two classes in the plane, two units apart.
    covariances : float or array-like, default=1.0
        One variance for all; a variance for each class, of shape (n_classes,); one matrix for all,
        of shape (n_features, n_features); or a matrix for each class.
    priors : array-like of shape (n_classes,), optional
        How likely each class is, in any positive units. They are equal by default.
    random_state : int or RandomState, optional
        Picks the rows. The population does not depend on it.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    bayes : GaussianClasses
        It has ``predict``, ``predict_proba`` and ``error_rate``, and ``sample`` draws a test set.

    Examples
    --------
    >>> from skcourse.datasets import make_gaussian_classes
    >>> corners = [[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]]
    >>> X, y, bayes = make_gaussian_classes(500, means=corners, covariances=0.5, random_state=0)
    >>> print(X.shape, round(bayes.error_rate, 3))
    (500, 2) 0.145
    """
    bayes = GaussianClasses(means, covariances, priors)
    return *bayes.sample(n_samples, random_state), bayes


def _finite(values: Any, name: str) -> Floats:
    try:
        array = np.array(values, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be a regular array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite. Got {array[~np.isfinite(array)][0]}.")
    return array


def _check_means(means: Any) -> Floats:
    array = _finite(means, "means")
    if array.ndim not in (2, 3) or len(array) < 2 or array.size == 0:
        raise ValueError(
            "means must have shape (n_classes, n_features) or (n_classes, n_components, "
            f"n_features), with at least 2 classes. Got {array.shape}."
        )
    return array.reshape(len(array), -1, array.shape[-1])


def _check_covariances(covariances: Any, n_classes: int, n_features: int) -> Floats:
    array = _finite(covariances, "covariances")
    full = (n_classes, n_features, n_features)
    shapes = [(), full[:1], full[1:], full]
    if array.shape not in shapes:
        raise ValueError(f"covariances must have a shape among {shapes}. Got {array.shape}.")
    if array.ndim < 2:
        array = array[..., None, None] * np.eye(n_features)
    array = np.broadcast_to(array, full).copy()
    for label, matrix in enumerate(array):
        is_symmetric = np.abs(matrix - matrix.T).max() <= 1e-12 * np.abs(matrix).max()
        if not is_symmetric or np.linalg.eigvalsh(matrix)[0] <= 0:
            raise ValueError(
                f"covariances must be symmetric and positive definite, and that of class {label} "
                f"is {matrix.tolist()}."
            )
    return array


def _check_priors(priors: Any, n_classes: int) -> Floats:
    array = np.ones(n_classes) if priors is None else _finite(priors, "priors")
    if array.shape != (n_classes,) or array.min() <= 0:
        raise ValueError(f"priors must be {n_classes} positive numbers. Got {array.tolist()}.")
    return array / array.sum()
