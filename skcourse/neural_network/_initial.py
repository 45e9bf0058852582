"""The first weights."""

import math
from collections.abc import Sequence

import numpy as np

from skcourse._core.types import Floats
from skcourse.neural_network._network import Network, unpack


def initial_weights(
    network: Network,
    init: str,
    init_range: float,
    activations: Sequence[str],
    random: np.random.RandomState,
) -> Floats:
    """Draw each layer's matrix and then its biases, uniformly about 0.

    `activations` names, for each layer, the activation whose Glorot bound applies to it.
    """
    weights = np.empty(network.n_weights)
    for layer, (coefs, biases) in enumerate(zip(*unpack(network, weights), strict=True)):
        fan_in, fan_out = coefs.shape
        if init == "glorot":
            is_logistic = activations[layer] in ("logistic", "stochastic")
            bound = math.sqrt((2.0 if is_logistic else 6.0) / (fan_in + fan_out))
        elif init == "fan_in" and layer < len(network.layers) - 1:
            bound = 2.0 * init_range / fan_in
        else:  # Small output weights would starve the hidden layers of their deltas.
            bound = init_range
        coefs[:] = random.uniform(-bound, bound, coefs.shape)
        biases[:] = random.uniform(-bound, bound, fan_out)
    return weights
