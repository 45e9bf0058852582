"""A network and its training rows, in the plain form that compiled code reads.

All weights live in one flat vector: first each layer's matrix, then each layer's biases. An update
rule therefore sees one array, and a penalty covers its first `n_coefs` entries.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcourse._core.pairwise import plain
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.neural_network._activations import ACTIVATIONS
from skcourse.neural_network._losses import LOSSES

# The columns of `Network.layers`: sizes, where the layer starts among the weights, the biases and
# the units, and its activation.
FAN_IN, FAN_OUT, COEFS, BIASES, UNITS, KIND = range(6)

# What the targets are: numbers, a 0 or 1 for each output, or the position of the one right output.
NUMBERS, FLAGS, CLASS_CODES = range(3)


class Network(NamedTuple):
    """Everything about a network but its weights."""

    layers: Indices  # a row for each layer of units
    slope: float  # of the logistic function
    loss: int
    task: int
    n_coefs: int
    n_weights: int
    n_units: int


def build_network(
    sizes: Sequence[int], activations: Sequence[str], slope: float, loss: str, task: int
) -> Network:
    """`sizes` starts with the inputs, and `activations` with the first hidden layer."""
    n_coefs = sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))
    layers, coefs, units = [], 0, 0
    for (fan_in, fan_out), name in zip(pairwise(sizes), activations, strict=True):
        layers.append((fan_in, fan_out, coefs, n_coefs + units, units, ACTIVATIONS.index(name)))
        coefs, units = coefs + fan_in * fan_out, units + fan_out
    table = np.array(layers, dtype=np.intp)
    return Network(table, float(slope), LOSSES.index(loss), task, n_coefs, n_coefs + units, units)


def pack(network: Network, coefs: Sequence[Floats], intercepts: Sequence[Floats]) -> Floats:
    """Copy the layers into one vector. Users may have replaced them, so shapes are checked."""
    shapes: list[tuple[int, ...]] = list(map(tuple, network.layers[:, [FAN_IN, FAN_OUT]].tolist()))
    shapes += [shape[1:] for shape in shapes]
    parts = [*coefs, *intercepts]
    if (found := [np.shape(part) for part in parts]) != shapes:
        raise ValueError(f"coefs_ and intercepts_ must have the shapes {shapes}. Got {found}.")
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float64)


def unpack(network: Network, weights: Floats) -> tuple[list[Floats], list[Floats]]:
    """Each layer's matrix and each layer's biases, as views."""
    coefs, intercepts = [], []
    for fan_in, fan_out, start, biases, *_ in network.layers.tolist():
        coefs.append(weights[start : start + fan_in * fan_out].reshape(fan_in, fan_out))
        intercepts.append(weights[biases : biases + fan_out])
    return coefs, intercepts


class Examples(NamedTuple):
    """Rows of X, dense or in CSR form, with their targets and weights."""

    values: Floats  # flat
    columns: Indices  # empty for dense rows
    starts: Indices  # empty for dense rows
    targets: Floats  # two-dimensional
    weight: Floats  # with a mean of 1


def as_examples(X: Matrix, targets: Floats, weight: Floats) -> Examples:
    if sparse.issparse(X):
        values, columns, starts = X.data, X.indices.astype(np.intp), X.indptr.astype(np.intp)
    else:
        values, columns, starts = X, np.empty(0, np.intp), np.empty(0, np.intp)
    return Examples(plain(values).ravel(), columns, starts, plain(targets), weight / weight.mean())
