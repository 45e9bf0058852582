"""The layers of a network, and the passes of rows through them, forwards and backwards.

The forward and backward passes themselves are in `_native/backpropagation.pyx`.
A batch with enough work is cut into shards. Each thread has a `Network` of its own on the same
weights, and their gradients add up to that of the batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs
from scipy.special import expit, softmax

from skcourse._native.backpropagation import TASKS, Network, Optimizer
from skcourse._utils.arrays import Indices, Matrix, dense_if_cheaper, slices
from skcourse._utils.threads import blas_budget, blocks, checkpoint, parallel_map, thread_count
from skcourse.neural_network._data import Data

Reals: TypeAlias = NDArray[Any]  # float32 or float64
Initialiser: TypeAlias = Callable[[int, int, np.random.RandomState], tuple[Any, Any]]

# What the targets are: numbers, a 0 or 1 for each output, or the position of the one right output.
NUMBERS, FLAGS, CLASS_CODES = range(3)

# A shard needs enough products to repay waking a thread, and enough rows to repay its gradient.
_SHARD_PRODUCTS, _SHARD_ROWS = 2**23, 64
_SMALL_PRODUCT = 2**18
_MOST_GRADIENT_ENTRIES = 2**25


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
    dtype = np.promote_types(X.dtype, coefs[0].dtype)
    coefs = [matrix.astype(dtype, copy=False) for matrix in coefs]
    out = np.empty((n_rows, len(intercepts[-1])), dtype)
    with blas_budget(n_rows * n_coefs), np.errstate(over="ignore", invalid="ignore"):
        for rows in blocks(n_rows, n_coefs / 20, width=2 * min(widest, 1024)):
            outputs = X if rows == slice(0, n_rows) else X[rows]
            for matrix, biases, name in zip(coefs, intercepts, [*hidden, "identity"], strict=True):
                z = _product(outputs, matrix)
                z += biases
                outputs = activate(name, slope, z)
            out[rows] = outputs
    return require_finite(out)


def _product(X: Matrix, W: Reals) -> Reals:
    """A large one goes to SciPy's BLAS, as in training: NumPy's threads would compete with it."""
    if not isinstance(X, np.ndarray) or len(X) == 1 or len(X) * W.size < _SMALL_PRODUCT:
        return X @ W
    return get_blas_funcs("gemm", (X, W))(1.0, W.T, X.T).T


def require_finite(outputs: Reals) -> Reals:
    if not np.isfinite(outputs).all():
        row = np.argmin(np.isfinite(outputs).all(axis=1))
        raise ValueError(
            f"The network overflows on row {row} of X. Scale X as the training rows were scaled."
        )
    return outputs


def count_shards(architecture: Architecture, data: Data, batch_size: int) -> int:
    """Stochastic units keep to one, so that their noise does not depend on the threads."""
    n_coefs, (n_inputs, n_units) = architecture.n_coefs, architecture.sizes[:2]
    zeros_in_a_row = n_inputs - data.X.size // len(data)  # of a sparse X
    products = batch_size * (n_coefs - zeros_in_a_row * n_units)
    most = min(
        products // _SHARD_PRODUCTS, batch_size // _SHARD_ROWS, _MOST_GRADIENT_ENTRIES // n_coefs
    )
    return 1 if most < 2 or "stochastic" in architecture.activations else min(most, thread_count())


class Passes:
    """A network on one set of rows. It follows `weights` as they are changed in place.

    After each pass, `network` holds its totals and its gradient.
    """

    def __init__(
        self, architecture: Architecture, weights: Reals, data: Data, n_shards: int = 1
    ) -> None:
        self.architecture, self.weights, self.n_rows = architecture, weights, len(data)
        self.all_rows = np.arange(self.n_rows)
        with np.errstate(over="ignore"):  # what float32 cannot hold ends in a `DivergenceError`
            X = dense_if_cheaper(data.X, always_up_to=0, share=0.2).astype(
                weights.dtype, copy=False
            )
        self.data = Data(X, np.ascontiguousarray(data.targets), data.weight / data.weight.mean())
        self.shards = [self._new_network() for _ in range(n_shards)]
        self.network = self.shards[0]

    def _new_network(self) -> Network:
        architecture, X = self.architecture, self.data.X
        return Network(
            architecture.sizes,
            architecture.activations,
            architecture.slope,
            architecture.loss,
            TASKS[architecture.task],
            self.weights,
            np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X,
            self.data.targets,
            self.data.weight,
            checkpoint,
        )

    @cached_property
    def spreads(self) -> list[float]:
        """Each target's weighted sum of squares about its mean."""
        targets, weight = self.data.targets, self.data.weight
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = targets - targets[0]
            # Not through NumPy's BLAS, whose threads would go on spinning during training.
            offsets -= np.einsum("i,ij->j", weight, offsets) / self.n_rows
            return np.einsum("i,ij,ij->j", weight, offsets, offsets).tolist()

    def evaluate(self, with_gradient: bool = False) -> None:
        """Pass all rows through the network, and leave the weights as they are."""
        if len(self.shards) == 1:
            return self.network.evaluate(self.all_rows, with_gradient)
        self._evaluate_shards(self.all_rows, with_gradient)
        if with_gradient:
            self._add_gradients(slice(None))

    def train(
        self, optimizer: Optimizer, order: Indices, batch_size: int, rate: float, seed: int
    ) -> None:
        """Run one epoch, as `Network.train` does."""
        network = self.network
        if len(self.shards) == 1:
            return network.train(optimizer, order, batch_size, rate, seed)

        def step(part: slice) -> float:
            self._add_gradients(part)
            return network.step(optimizer, len(rows), rate, part.start, part.stop)

        parts = slices(len(self.weights), -(-len(self.weights) // len(self.shards)))
        error = worst = norm_by_batch = norm_by_row = 0.0
        misses = np.zeros_like(network.misses)
        for batch in slices(len(order), batch_size):
            self._evaluate_shards(rows := order[batch], with_gradient=True)
            optimizer.n_steps += 1
            norm = sum(parallel_map(step, parts))
            error, worst = error + network.error, max(worst, network.worst)
            norm_by_batch, norm_by_row = norm_by_batch + norm, norm_by_row + norm * len(rows)
            with np.errstate(all="ignore"):
                misses += network.misses
        network.error, network.worst, network.misses[:] = error, worst, misses
        network.norm_by_batch, network.norm_by_row = norm_by_batch, norm_by_row

    def _evaluate_shards(self, rows: Indices, with_gradient: bool) -> None:
        tasks = list(zip(self.shards, np.array_split(rows, len(self.shards)), strict=True))
        parallel_map(lambda task: task[0].evaluate(task[1], with_gradient), tasks)
        self.network.error = sum(shard.error for shard in self.shards)
        self.network.worst = max(shard.worst for shard in self.shards)
        with np.errstate(all="ignore"):
            self.network.misses[:] = sum(shard.misses for shard in self.shards)

    def _add_gradients(self, part: slice) -> None:
        with np.errstate(all="ignore"):
            for shard in self.shards[1:]:
                self.network.gradient[part] += shard.gradient[part]

    def measure(self) -> tuple[float, float, float]:
        """The weighted mean of E_p, the largest E_p and the score, at the present weights."""
        self.evaluate()
        return self.summarise()

    def summarise(self) -> tuple[float, float, float]:
        """The same three, of the last pass over all rows."""
        network, misses = self.network, self.network.misses.tolist()
        if self.architecture.task != NUMBERS:
            missed = misses[0] / self.n_rows
        else:  # R² is 1 for a constant target that is met, and 0 for one that is not
            pairs = zip(misses, self.spreads, strict=True)
            missed = sum(miss / spread if spread else miss > 0 for miss, spread in pairs)
            missed /= len(misses)
        return network.error / self.n_rows, network.worst, 1.0 - missed

    def error_at(self, weights: Reals) -> float:
        return Passes(self.architecture, weights, self.data, len(self.shards)).measure()[0]

    def blank_error(self) -> float:
        """The error of output units that receive 0 for every row."""
        whole, n_outputs = self.architecture, self.architecture.sizes[-1]
        top = replace(whole, sizes=[1, n_outputs], activations=whole.activations[-1:])
        blank = replace(self.data, X=np.zeros((self.n_rows, 1)))
        return Passes(top, np.zeros(2 * n_outputs), blank).measure()[0]
