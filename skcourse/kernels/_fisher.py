"""The Fisher kernel of a Gaussian mixture, or of a hidden Markov model."""

from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, to_dense
from skcourse._utils.validation import require_finite
from skcourse.exceptions import InvalidParameterError
from skcourse.kernels._markov import covariance_score, is_markov_model, markov_scores
from skcourse.kernels._vectors import Linear

MAX_SCORES = 2**28

_FITTED_MIXTURE = constraints.Constraint(
    "a fitted sklearn.mixture.GaussianMixture, or hmmlearn's CategoricalHMM, GaussianHMM or "
    "PoissonHMM (in a parameter grid, which would reset it, wrap it in "
    "sklearn.frozen.FrozenEstimator)",
    lambda value: (
        is_markov_model(value)
        or all(hasattr(value, name) for name in ("precisions_cholesky_", "weights_"))
    ),
)


@public
class Fisher(Linear):
    """K(x, z) = U(x)ᵀ I⁻¹ U(z), where U is the gradient of log p(x) in the mixture's parameters.

    Two examples are alike if they would pull the model the same way (Jaakkola and Haussler, 1998).
    A mixture's information matrix has no closed form, so I is that of the data together with their
    components. It is exact for one component, and for components that do not overlap.

    A hidden Markov model is a mixture whose component depends on the one before. With one, the
    examples are sequences of any lengths, each an array of shape (length, n_features). I is then
    that of one step with its states known, and `Normalized` removes the effect of the length.

    Parameters
    ----------
    mixture : GaussianMixture, or hmmlearn's CategoricalHMM, GaussianHMM or PoissonHMM
        A fitted model, of any covariance type. It stays fitted when the kernel is cloned, and is
        never fitted again: for an honest score, fit it on rows that are not used for testing.
    gradients : {"all", "means"}, default="all"
        The parameters to differentiate in: all, or only the means. Those of a categorical model are
        the probabilities of its symbols.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> from skcourse.kernels import Fisher
    >>> standard = GaussianMixture(reg_covar=0).fit([[-1], [1]])
    >>> Fisher(standard)([[2]], [[3]]).round(6)  # x·z + (x² − 1)(z² − 1) / 2
    array([[18.]])
    """

    _constraints: ClassVar = {
        "mixture": _FITTED_MIXTURE,
        "gradients": constraints.one_of("all", "means"),
    }

    def __init__(self, mixture: Any, *, gradients: str = "all") -> None:
        self.mixture = mixture
        self.gradients = gradients

    @property
    def requires_vector_input(self) -> bool:
        return not is_markov_model(self.mixture)

    def __sklearn_clone__(self) -> Self:
        return deepcopy(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, without the mixture's own: setting those would not refit it."""
        return super().get_params(deep=False)

    def set_params(self, **parameters: Any) -> Self:
        """Set `mixture` or `gradients`."""
        if nested := [name for name in parameters if name.startswith("mixture__")]:
            raise InvalidParameterError(
                f"Fisher never fits its mixture, so {nested[0]} would have no effect. Search over "
                "fitted mixtures instead, each wrapped in sklearn.frozen.FrozenEstimator."
            )
        return super().set_params(**parameters)

    def prepare(self, X: Matrix) -> Floats:
        """The gradients, in coordinates in which I is the identity."""
        if is_markov_model(self.mixture):
            return require_finite(markov_scores(self.mixture, X, self.gradients == "means"))
        self._check_size(*X.shape)
        weights = np.asarray(self.mixture.weights_, dtype=np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            whitened, shares = self._whiten(to_dense(X), weights)
            factors = shares / np.sqrt(weights)[:, None]
            scores = [factor[:, None] * z for factor, z in zip(factors, whitened, strict=True)]
            if self.gradients == "all":
                scores.append(factors.T - np.sqrt(weights))
                scores += self._covariance_scores(whitened, shares, factors)
        return require_finite(np.hstack(scores))

    def _whiten(self, X: Floats, weights: Floats) -> tuple[list[Floats], Floats]:
        """X as each component's standard normal, and each component's share in each row."""
        kind, roots = self.mixture.covariance_type, self.mixture.precisions_cholesky_
        whitened, log_joint = [], []
        for k, mean in enumerate(self.mixture.means_):
            root = roots if kind == "tied" else roots[k]
            z = (X - mean) @ root if root.ndim == 2 else (X - mean) * root
            scales = root.diagonal() if root.ndim == 2 else np.broadcast_to(root, len(mean))
            whitened.append(z)
            log_joint.append(np.log(weights[k]) + np.log(scales).sum() - (z * z).sum(axis=1) / 2)
        return whitened, softmax(log_joint, axis=0)

    def _covariance_scores(
        self, whitened: list[Floats], shares: Floats, factors: Floats
    ) -> list[Floats]:
        kind = self.mixture.covariance_type
        pairs = zip(shares if kind == "tied" else factors, whitened, strict=True)
        scores = (factor[:, None] * covariance_score(z, kind) for factor, z in pairs)
        return [np.asarray(sum(scores))] if kind == "tied" else list(scores)

    def _check_size(self, n_rows: int, n_columns: int) -> None:
        n_components, expected = self.mixture.means_.shape
        if n_columns != expected:
            raise ValueError(f"The mixture was fitted on {expected} columns. X has {n_columns}.")
        triangle = n_columns * (n_columns + 1) // 2
        spreads = {"full": n_components * triangle, "tied": triangle, "spherical": n_components}
        width = n_components * n_columns
        if self.gradients == "all":
            width += n_components + spreads.get(self.mixture.covariance_type, width)
        if n_rows * width > MAX_SCORES:
            raise ValueError(
                f"Fisher holds at most {MAX_SCORES:,} gradient entries, and X needs {n_rows:,} × "
                f"{width:,}. Use gradients='means', a mixture with covariance_type='diag', or "
                "fewer rows at a time."
            )
