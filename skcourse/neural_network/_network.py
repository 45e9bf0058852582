"""The layers of a network: their first weights, and their outputs for new rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from skcourse._core.threads import blas_budget, checkpoint, slices
from skcourse._core.types import Matrix

Reals: TypeAlias = NDArray[Any]  # float32 or float64
Initialiser: TypeAlias = Callable[[int, int, np.random.RandomState], tuple[Any, Any]]

# What the targets are: numbers, a 0 or 1 for each output, or the position of the one right output.
NUMBERS, FLAGS, CLASS_CODES = range(3)

# Prediction takes a block of rows at a time, which stays in cache and is soon done.
_BLOCK_OUTPUTS, _BLOCK_PRODUCTS = 2**18, 2**31


@dataclass(frozen=True)
class Architecture:
    """Everything about a network but its weights."""

    sizes: Sequence[int]  # of the inputs, and then of each layer
    activations: Sequence[str]  # of each layer
    slope: float  # of the logistic function
    loss: str
    task: int

    @property
    def n_coefs(self) -> int:
        return sum(fan_in * fan_out for fan_in, fan_out in pairwise(self.sizes))

    def unpack(self, weights: Reals) -> tuple[list[Reals], list[Reals]]:
        """Each layer's matrix and each layer's biases, as views of what `pack` gave."""
        coefs, intercepts, matrix, biases = [], [], 0, self.n_coefs
        for fan_in, fan_out in pairwise(self.sizes):
            coefs.append(weights[matrix : matrix + fan_in * fan_out].reshape(fan_in, fan_out))
            intercepts.append(weights[biases : biases + fan_out])
            matrix, biases = matrix + fan_in * fan_out, biases + fan_out
        return coefs, intercepts


def pack(coefs: Sequence[Reals], intercepts: Sequence[Reals], dtype: Any) -> Reals:
    """One vector, with each layer's matrix and then each layer's biases."""
    return np.concatenate([part.ravel() for part in (*coefs, *intercepts)], dtype=dtype)


def check_layers(coefs: Any, intercepts: Any) -> tuple[list[Reals], list[Reals]]:
    """Return arrays of one dtype that fit together. Users may have made or edited them."""
    coefs, intercepts = list(map(np.asarray, coefs)), list(map(np.asarray, intercepts))
    shapes, lengths = [part.shape for part in coefs], [part.shape for part in intercepts]
    if not (
        shapes
        and all(len(shape) == 2 and 0 not in shape for shape in shapes)
        and all(below[1] == above[0] for below, above in pairwise(shapes))
        and [shape[1] for shape in shapes] == [part.size for part in intercepts]
    ):
        raise ValueError(
            "Each layer's coefs_ and intercepts_ must have the shapes (fan_in, fan_out) and "
            f"(fan_out,), where fan_in is the fan_out before it. Got {shapes} and {lengths}."
        )
    dtype = np.float32 if all(part.dtype == np.float32 for part in coefs) else np.float64
    return (
        [part.astype(dtype, copy=False) for part in coefs],
        [part.astype(dtype, copy=False).ravel() for part in intercepts],
    )


def initial_layers(
    sizes: Sequence[int],
    init: str | Initialiser,
    init_range: float,
    activations: Sequence[str],
    random: np.random.RandomState,
) -> tuple[list[Reals], list[Reals]]:
    """Draw each layer's matrix and then its biases, uniformly about 0 unless `init` is a function.

    `activations` names, for each layer, the activation whose Glorot bound applies to it.
    """
    coefs, intercepts = [], []
    for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        if callable(init):
            matrix, biases = _call_initialiser(init, fan_in, fan_out, random)
        else:
            if init == "glorot":
                is_logistic = activations[layer] in ("logistic", "stochastic")
                bound = math.sqrt((2.0 if is_logistic else 6.0) / (fan_in + fan_out))
            elif init == "fan_in" and layer < len(sizes) - 2:
                bound = 2.0 * init_range / fan_in
            else:  # Small output weights would starve the hidden layers of their deltas.
                bound = init_range
            matrix = random.uniform(-bound, bound, (fan_in, fan_out))
            biases = random.uniform(-bound, bound, fan_out)
        coefs.append(matrix)
        intercepts.append(biases)
    return coefs, intercepts


def _call_initialiser(
    init: Initialiser, fan_in: int, fan_out: int, random: np.random.RandomState
) -> list[Reals]:
    drawn, shapes = init(fan_in, fan_out, random), [(fan_in, fan_out), (fan_out,)]
    is_pair = isinstance(drawn, tuple | list)
    parts = [np.asarray(part, dtype=float) for part in (drawn if is_pair else [drawn])]
    if [part.shape for part in parts] != shapes or not all(np.isfinite(p).all() for p in parts):
        raise ValueError(
            f"init must return finite weights and biases, here of the shapes {shapes}. "
            f"Got the shapes {[part.shape for part in parts]}."
        )
    return parts


def activate(name: str, slope: float, z: Reals) -> Reals:
    """Return the units' outputs, which may overwrite `z`. A stochastic unit gives its mean."""
    match name:
        case "identity":
            return z
        case "relu":
            return np.maximum(z, 0, out=z)
        case "tanh":
            return np.tanh(z, out=z)
        case "logistic" | "stochastic":
            return expit(z if slope == 1 else float(slope) * z, out=z)
        case "softmax":
            return softmax(z, axis=1)
        case "exp":
            with np.errstate(over="ignore"):
                return require_finite(np.exp(z, out=z))
    raise ValueError(f"{name!r} is no activation. Check activation and out_activation_.")


def net_inputs(
    X: Matrix, coefs: list[Reals], intercepts: list[Reals], hidden: Sequence[str], slope: float
) -> Reals:
    """What the output units receive for each row, after hidden layers with these activations."""
    n_rows, n_coefs = X.shape[0], sum(matrix.size for matrix in coefs)
    widest = max(len(biases) for biases in intercepts)
    step = max(min(_BLOCK_OUTPUTS // min(widest, 1024), _BLOCK_PRODUCTS // n_coefs), 1)
    dtype = np.promote_types(X.dtype, coefs[0].dtype)
    coefs = [matrix.astype(dtype, copy=False) for matrix in coefs]
    out = np.empty((n_rows, len(intercepts[-1])), dtype)
    with blas_budget(n_rows * n_coefs), np.errstate(over="ignore", invalid="ignore"):
        for rows in slices(n_rows, step):
            checkpoint()
            outputs = X if n_rows <= step else X[rows]
            for matrix, biases, name in zip(coefs, intercepts, [*hidden, "identity"], strict=True):
                z = outputs @ matrix
                z += biases
                outputs = activate(name, slope, z)
            out[rows] = outputs
    return require_finite(out)


def require_finite(outputs: Reals) -> Reals:
    if not np.isfinite(outputs).all():
        row = np.argmin(np.isfinite(outputs).all(axis=1))
        raise ValueError(
            f"The network overflows on row {row} of X. Scale X as the training rows were scaled."
        )
    return outputs
