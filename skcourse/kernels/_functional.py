"""Kernels that are built with a function of one example."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, Rows
from skcourse._utils.validation import check_objects, require_finite
from skcourse.exceptions import InvalidParameterError
from skcourse.kernels._base import KERNEL, Composite, Kernel, Paired, Prepared
from skcourse.kernels._examples import BadExample, apply, apply_for_numbers, as_vectors, is_table
from skcourse.kernels._vectors import Linear

# Classes count, as `set` and `float` are good functions of an example.
FUNCTION = constraints.Constraint("a callable", callable)


class Weighted(Composite):
    """f(x) · kernel(x, z) · f(z). `prepare` pairs each prepared example with its f."""

    kernel: Kernel

    @property
    def _inner(self) -> Kernel:
        return self.kernel

    def block(self, A: Paired, B: Paired) -> Floats:
        values = self._inner.gram(A.first, B.first)
        with np.errstate(over="ignore", invalid="ignore"):
            values *= A.second[:, None]
            values *= B.second
        return values

    gram = block

    def weighted_sum(self, A: Paired, B: Paired, weights: Floats) -> Floats:
        sums = self._inner.weighted_sum(A.first, B.first, (weights.T * B.second).T)
        return (sums.T * A.second).T


@public
class Normalized(Weighted):
    """K(x, z) = kernel(x, z) / √(kernel(x, x) · kernel(z, z)), the cosine in feature space.

    An example with no features, one with kernel(x, x) = 0, has similarity 0 to every example,
    itself included.

    Parameters
    ----------
    kernel : Kernel
        The kernel to normalise.

    Examples
    --------
    >>> from skcourse.kernels import Linear, Normalized
    >>> Normalized(Linear())([[3, 4], [0, 0]], [[10, 0]])
    array([[0.6],
           [0. ]])
    """

    _constraints: ClassVar = {"kernel": KERNEL}

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _inner(self) -> Kernel:
        return self.kernel._for_cosines()

    def prepare(self, X: Rows) -> Paired:
        prepared = self._inner.prepare(X)
        squares = require_finite(self._inner.diagonal(prepared))
        if (squares < 0).any():
            raise ValueError(
                f"Normalized needs K(x, x) ≥ 0, and {self.kernel!r} gives {squares.min():.3g}: "
                "it is not positive semi-definite."
            )
        inverse_norms = np.zeros(len(squares))
        np.divide(1.0, np.sqrt(squares), out=inverse_norms, where=squares > 0)
        return Paired(prepared, inverse_norms)

    def diagonal(self, A: Paired) -> Floats:
        return (A.second > 0).astype(np.float64)


def prepare_derived(kernel: Kernel, examples: Any, source: str) -> Prepared:
    """Validate and prepare examples that came from `source`, and not straight from the user."""
    if is_table(examples):
        return kernel.prepare(kernel._check_input(examples))
    if kernel.requires_vector_input:
        return kernel.prepare(as_vectors(list(examples), source))
    return kernel.prepare(check_objects(examples))


@public
class Mapped(Composite):
    """K(x, z) = kernel(φ(x), φ(z)).

    Parameters
    ----------
    kernel : Kernel
        The kernel on the images.
    function : callable
        φ. It takes one example of any kind, and returns one that `kernel` reads.
    vectorized : bool, default=False
        Whether `function` takes all of X and returns all the images, as a fitted transformer's
        `transform` does. A row's image must not depend on the other rows.

    Examples
    --------
    >>> from skcourse.kernels import Mapped, Spectrum
    >>> Mapped(Spectrum(length=1), str.split)(["the cat sat"], ["the cat ran"])
    array([[2.]])
    """

    _constraints: ClassVar = {
        "kernel": KERNEL,
        "function": FUNCTION,
        "vectorized": constraints.BOOLEAN,
    }
    _keeps_cosines = True
    requires_vector_input = False

    def __init__(
        self, kernel: Kernel, function: Callable[[Any], Any], *, vectorized: bool = False
    ) -> None:
        self.kernel = kernel
        self.function = function
        self.vectorized = vectorized

    def prepare(self, X: Rows) -> Prepared:
        images = apply(self.function, X, self.vectorized)
        return prepare_derived(self.kernel, images, "the function of Mapped")

    def block(self, A: Prepared, B: Prepared) -> Floats:
        return self.kernel.gram(A, B)

    gram = block

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        return self.kernel.weighted_sum(A, B, weights)

    def diagonal(self, A: Prepared) -> Floats:
        return self.kernel.diagonal(A)

    def features(self, A: Prepared) -> Matrix | None:
        return self.kernel.features(A)


@public
class Rescaled(Weighted):
    """K(x, z) = f(x) · kernel(x, z) · f(z). With ``Constant()`` as the kernel, f(x) · f(z).

    Parameters
    ----------
    kernel : Kernel
        The kernel to rescale.
    function : callable
        f. It takes one example, and returns a real number of either sign.
    vectorized : bool, default=False
        Whether `function` takes all of X, and returns a number for each row.

    Examples
    --------
    >>> from skcourse.kernels import Rescaled, Spectrum
    >>> Rescaled(Spectrum(length=1), lambda text: 1 / len(text))(["aaab"], ["ab"])
    array([[0.5]])
    """

    _constraints: ClassVar = {
        "kernel": KERNEL,
        "function": FUNCTION,
        "vectorized": constraints.BOOLEAN,
    }
    _keeps_cosines = True

    def __init__(
        self, kernel: Kernel, function: Callable[[Any], Any], *, vectorized: bool = False
    ) -> None:
        self.kernel = kernel
        self.function = function
        self.vectorized = vectorized

    def prepare(self, X: Rows) -> Paired:
        prepared = self.kernel.prepare(X)
        role = "the function of Rescaled"
        return Paired(prepared, apply_for_numbers(self.function, X, self.vectorized, role))

    def diagonal(self, A: Paired) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.kernel.diagonal(A.first) * A.second * A.second


@public
class Agreement(Linear):
    """K(x, z) = Σ_f q(f) · f(x) · f(z), for functions f that answer −1 or +1.

    This is the probability that a function drawn from q agrees on x and z, less the probability
    that it does not.

    Parameters
    ----------
    functions : list of callables
        Each takes one example of any kind, and returns −1 or +1.
    weights : array-like of shape (n_functions,), optional
        q, up to a factor: numbers ≥ 0 that are divided by their sum. By default, all equal.
    vectorized : bool, default=False
        Whether each function takes all of X and answers for every row, as the `predict` of a
        classifier that was fitted on labels ±1 does.

    Examples
    --------
    >>> from skcourse.kernels import Agreement
    >>> tests = [lambda word: 1 if "a" in word else -1, lambda word: 1 if len(word) > 3 else -1]
    >>> Agreement(tests, weights=[3, 1])(["cat"], ["cart", "dog", "bat"]).round(6)
    array([[ 0.5, -0.5,  1. ]])
    """

    _constraints: ClassVar = {
        "functions": constraints.Constraint(
            "a list of one or more callables",
            lambda value: (
                isinstance(value, list | tuple) and len(value) > 0 and all(map(callable, value))
            ),
        ),
        "vectorized": constraints.BOOLEAN,
    }
    requires_vector_input = False

    def __init__(
        self,
        functions: Sequence[Callable[[Any], Any]],
        weights: ArrayLike | None = None,
        *,
        vectorized: bool = False,
    ) -> None:
        self.functions = functions
        self.weights = weights
        self.vectorized = vectorized

    def prepare(self, X: Rows) -> Floats:
        columns = []
        for number, function in enumerate(self.functions):
            role = f"function {number} of Agreement"
            columns.append(answers := apply_for_numbers(function, X, self.vectorized, role))
            if len(wrong := np.flatnonzero(np.abs(answers) != 1)):
                raise BadExample(
                    int(wrong[0]),
                    f"gets {answers[wrong[0]]:g} from {role}, which must answer −1 or +1. "
                    "For a test that answers True or False, use 2 * test(x) - 1.",
                )
        return np.column_stack(columns) * np.sqrt(self._distribution())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._distribution()

    def _distribution(self) -> Floats:
        size = len(self.functions)
        try:
            weights = np.ones(size) if self.weights is None else np.asarray(self.weights, float)
        except (TypeError, ValueError):
            weights = np.empty(0)
        if weights.shape != (size,) or weights.min() < 0 or not 0 < weights.sum() < np.inf:
            raise InvalidParameterError(
                f"The 'weights' parameter of Agreement must be {size} finite numbers, one for each "
                "function, not all 0, and none negative, for the result to be positive "
                f"semi-definite. Got {self.weights!r}."
            )
        return weights / weights.sum()
