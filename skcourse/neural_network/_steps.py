"""The compiled side of training: one update of the weights, and a run of batches."""

from typing import Any, NamedTuple

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.types import Floats, Indices
from skcourse._descent.updates import adam_step, momentum_step, rprop_step, shrink
from skcourse.neural_network._backprop import backpropagate
from skcourse.neural_network._network import Examples, Network
from skcourse.neural_network._views import any_int, borrowed, flat, vector

UPDATE_RULES = ("sgd", "adam", "rprop")
SGD, ADAM, RPROP = range(len(UPDATE_RULES))

# The passes of an update go over this many weights at a time, which then stay in cache.
_PIECE = 512


class Update(NamedTuple):
    """An update rule with its constants."""

    rule: int
    momentum: float
    nesterov: bool
    beta_1: float
    beta_2: float
    epsilon: float
    penalty: float  # c in the term ½c‖W‖² that each batch adds to its summed error
    decay: float  # the weight decay that each row of a batch brings


@compiled(ANY_ORDER)
def _mean_gradient(gradient: Floats, weights: Floats, n_rows: int, penalty: float) -> float:
    """Turn the gradient of a summed error into that of a penalised mean. Return ‖weights‖²."""
    share, norm = 1.0 / n_rows, 0.0
    for k in range(len(weights)):
        gradient[k] = share * (gradient[k] + penalty * weights[k])
        norm += weights[k] * weights[k]
    return norm


@compiled()
def descend(
    weights: Floats,
    gradients: Floats,
    n_rows: int,
    start: int,
    stop: int,
    n_coefs: int,
    update: Update,
    rate: float,
    count: int,
    memory: Floats,
) -> float:
    """Take step number `count` on weights[start:stop]. Return their share of ‖W‖² before it.

    The rows of `gradients` add up to the gradient of the summed error of `n_rows` rows.
    """
    norm, n_weights = 0.0, len(weights)
    while start < stop:
        is_bias = start >= n_coefs
        length = min(_PIECE, (stop if is_bias else min(stop, n_coefs)) - start)
        w, g = vector(weights, start, length), vector(gradients, start, length)
        for lane in range(1, len(gradients)):
            part = vector(gradients, lane * n_weights + start, length)
            for k in range(length):
                g[k] += part[k]
        own_norm = _mean_gradient(g, w, n_rows, 0.0 if is_bias else update.penalty)
        if not is_bias:
            norm += own_norm
            if update.decay:
                shrink(w, update.decay, float(n_rows))
        one, other = vector(memory, start, length), vector(memory, n_weights + start, length)
        if update.rule == SGD:
            momentum_step(w, g, one, rate, update.momentum, update.nesterov)
        elif update.rule == ADAM:
            adam_step(w, g, one, other, rate, update.beta_1, update.beta_2, update.epsilon, count)
        else:
            rprop_step(w, g, one, other, rate)
        start += length
    return norm


@compiled()
def penalty_of(update: Update, norm: float, n_rows: int, n_all_rows: int) -> float:
    """The penalty on a squared `norm`, summed over the rows of a batch."""
    return norm * (0.5 * update.penalty + update.decay * n_all_rows * n_rows)


@compiled()
def run_batches(work: tuple[Any, ...], order: Indices, draw: int, rate: float, count: int) -> float:
    """Take a step for each batch of `order`, after `count` earlier ones. Return their penalty.

    `work` holds what never changes between calls. Its members are plain tuples, as numba takes
    longer to recognise a named one than a small network takes to learn from a hundred rows.
    """
    named, batch_size, weights, memory, scratch, gradients, tally = borrowed(work)
    network, examples, update = Network(*named[0]), Examples(*named[1]), Update(*named[2])
    penalty, gradient, first = 0.0, flat(gradients), any_int(0)
    for start in range(0, len(order), batch_size):
        n_rows, count = min(batch_size, len(order) - start), count + 1
        rows = vector(order, start, n_rows)
        backpropagate(network, weights, examples, rows, draw + start, scratch, tally, gradient)
        stop, n_coefs = network.n_weights, network.n_coefs
        norm = descend(
            weights, gradients, n_rows, first, stop, n_coefs, update, rate, count, memory
        )
        penalty += penalty_of(update, norm, n_rows, len(examples.weight))
    return penalty
