"""The gradients of log p(sequence) in the parameters of a hidden Markov model from hmmlearn.

By Fisher's identity, each is the gradient that the hidden states would give if they were known,
averaged over their posterior. The forward–backward algorithm (Rabiner, 1989) finds that posterior.
Only the model's public attributes are read, so hmmlearn itself is never imported.
"""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import xlogy

from skcourse._utils.arrays import Floats, Indices, Rows
from skcourse._utils.threads import checkpoint
from skcourse.kernels._examples import BadExample

_HORIZON = 100  # the steps over which the share of each state is averaged
_OBSERVATIONS_AT_ONCE = 2**16


def is_markov_model(model: Any) -> bool:
    if not (hasattr(model, "transmat_") and hasattr(model, "startprob_")):
        return False
    is_gaussian = np.ndim(getattr(model, "means_", ())) == 2
    is_categorical = hasattr(model, "emissionprob_") and not hasattr(model, "n_trials")
    return is_gaussian or is_categorical or hasattr(model, "lambdas_")


def markov_scores(model: Any, X: Rows, means_only: bool) -> Floats:
    """A row for each sequence, in coordinates in which the information is the identity."""
    sequences = [_check_sequence(model, one, row) for row, one in enumerate(_each(X))]
    batch = np.cumsum([len(one) for one in sequences]) // _OBSERVATIONS_AT_ONCE
    starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
    bounds = zip(starts, [*starts[1:], len(batch)], strict=True)
    return np.vstack([_scores(model, sequences[a:b], a, means_only) for a, b in bounds])


def _each(X: Rows) -> Any:
    return np.asarray(X) if hasattr(X, "columns") else X


def _check_sequence(model: Any, sequence: Any, row: int) -> Floats:
    is_categorical = hasattr(model, "emissionprob_")
    width = (
        1
        if is_categorical
        else np.shape(getattr(model, "means_", getattr(model, "lambdas_", 0)))[1]
    )
    try:
        values = np.asarray(sequence, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    values = values[:, None] if values.ndim == 1 else values
    if (
        values.ndim != 2
        or values.shape[1] != width
        or not len(values)
        or not np.isfinite(values).all()
    ):
        raise BadExample(row, f"is no sequence of finite numbers with the shape (length, {width}).")
    if not hasattr(model, "means_"):
        end = np.shape(model.emissionprob_)[1] if is_categorical else np.inf
        if (values % 1).any() or values.min() < 0 or values.max() >= end:
            raise BadExample(row, f"must hold whole numbers that are ≥ 0 and below {end}.")
    return values


def _scores(model: Any, sequences: list[Floats], first_row: int, means_only: bool) -> Floats:
    lengths, observed = np.array([len(one) for one in sequences]), np.vstack(sequences)
    starts = lengths.cumsum() - lengths
    initial, moves = np.asarray(model.startprob_, float), np.asarray(model.transmat_, float)
    log_likelihoods, whitened = _emissions(model, observed)
    posterior, transitions = _forward_backward(log_likelihoods, starts, lengths, initial, moves)
    if len(impossible := np.flatnonzero(np.isnan(posterior[starts]).any(axis=1))):
        raise BadExample(first_row + int(impossible[0]), "has probability 0 under the model.")

    # A state's parameters carry information in proportion to the time that is spent in it.
    share = np.mean([initial @ np.linalg.matrix_power(moves, t) for t in range(_HORIZON)], axis=0)
    factors = _inverse_root(share)
    scores, spreads = [], []
    for state, own in enumerate(posterior.T):
        if whitened is None:
            symbols = np.asarray(model.emissionprob_[state], float)
            cells = np.repeat(np.arange(len(starts)), lengths) * len(symbols) + observed[
                :, 0
            ].astype(np.intp)
            counts: Any = np.bincount(cells, own, len(starts) * len(symbols)).reshape(
                len(starts), -1
            )
            scores.append(factors[state] * _multinomial(counts, symbols))
            continue
        scores.append(factors[state] * np.add.reduceat(own[:, None] * whitened[state], starts))
        if hasattr(model, "means_") and not means_only:
            terms = own[:, None] * covariance_score(whitened[state], model.covariance_type)
            spreads.append(np.add.reduceat(terms, starts))
    if not means_only:
        is_tied = getattr(model, "covariance_type", None) == "tied"
        scores += [np.sum(spreads, axis=0)] if is_tied else [*map(np.multiply, factors, spreads)]
        scores.append(_multinomial(posterior[starts], initial))
        scores += [
            factors[k] * _multinomial(transitions[:, k], moves[k]) for k in range(len(moves))
        ]
    return np.hstack(scores)


def _inverse_root(values: Floats) -> Floats:
    """A parameter that is exactly 0 is part of the model's structure, and gets no gradient."""
    return np.divide(1.0, np.sqrt(values), out=np.zeros(values.shape), where=values > 0)


def _multinomial(counts: Floats, chances: Floats) -> Floats:
    """The whitened gradient of Σ counts · log chances, among chances that sum to 1."""
    return (counts - counts.sum(axis=1, keepdims=True) * chances) * _inverse_root(chances)


def _emissions(model: Any, observed: Floats) -> tuple[Floats, list[Floats] | None]:
    """log p(observation | state) up to a constant, and the whitened gradient in each mean."""
    if hasattr(model, "emissionprob_"):
        with np.errstate(divide="ignore"):
            return np.log(model.emissionprob_).T[observed[:, 0].astype(np.intp)], None
    if hasattr(model, "lambdas_"):
        rates = np.asarray(model.lambdas_, float)
        logs = [(xlogy(observed, rate) - rate).sum(axis=1) for rate in rates]
        return np.transpose(logs), [(observed - rate) * _inverse_root(rate) for rate in rates]
    if not hasattr(model, "n_features"):  # a model that was set by hand, where `covars_` needs it
        model = copy(model)
        model.n_features = observed.shape[1]
    # hmmlearn repeats a spherical covariance once for each column.
    covariances = model.covars_[:: len(model.covars_) // len(model.means_)]
    roots = np.linalg.cholesky(np.linalg.inv(covariances))
    whitened = [(observed - mean) @ root for mean, root in zip(model.means_, roots, strict=True)]
    logs = [
        np.log(root.diagonal()).sum() - (z * z).sum(axis=1) / 2
        for z, root in zip(whitened, roots, strict=True)
    ]
    return np.transpose(logs), whitened


def _forward_backward(
    log_likelihoods: Floats, starts: Indices, lengths: Indices, initial: Floats, moves: Floats
) -> tuple[Floats, Floats]:
    """P(state) at each observation, and each sequence's expected count of each transition.

    Each step is taken in all the sequences at once.
    """
    filtered, predicted = np.empty((2, *log_likelihoods.shape))
    transitions = np.zeros((len(starts), *moves.shape))
    with np.errstate(divide="ignore", invalid="ignore"):
        for t in range(lengths.max()):
            checkpoint()
            now = starts[lengths > t] + t
            predicted[now] = filtered[now - 1] @ moves if t else initial
            logs = np.log(predicted[now]) + log_likelihoods[now]
            joint = np.exp(logs - logs.max(axis=1, keepdims=True))
            filtered[now] = joint / joint.sum(axis=1, keepdims=True)
    posterior = filtered.copy()
    for t in range(lengths.max() - 1, 0, -1):
        checkpoint()
        now = starts[lengths > t] + t
        backward = (
            filtered[now - 1, :, None]
            * moves
            / np.where(predicted[now] > 0, predicted[now], 1)[:, None]
        )
        both = backward * posterior[now, None, :]
        transitions[lengths > t] += both
        posterior[now - 1] = both.sum(axis=2)
    return posterior, transitions


def covariance_score(z: Floats, kind: str) -> Floats:
    """The whitened gradient of one Gaussian's log-density in its free covariance entries."""
    checkpoint()
    squares = (z * z - 1) / np.sqrt(2)
    if kind == "spherical":
        return squares.sum(axis=1, keepdims=True) / np.sqrt(z.shape[1])
    if kind == "diag":
        return squares
    first, second = np.triu_indices(z.shape[1], 1)
    return np.hstack([squares, z[:, first] * z[:, second]])
