"""From the weights of a query's neighbours to the share of the vote that each class gets."""

import numpy as np

from skcourse._core.types import Floats, Indices

# Votes this close to the highest differ from it by rounding alone, as 1/3 + 1/3 + 1/3 may from 1.
_TIED = 1 - 1e-13


def vote_shares(
    codes: Indices, weights: Floats, n_classes: int, distances: Floats | None = None
) -> Floats:
    """A line for each query, whose first highest entry is the winner.

    The classes that tie for the lead get equal shares. Given `distances`, the one with the nearest
    member then gets the next larger float.
    """
    queries = np.arange(len(codes))
    cells = codes + (queries * n_classes)[:, None]
    votes = np.bincount(cells.ravel(), weights.ravel(), len(codes) * n_classes)
    shares: Floats = votes.astype(np.float64, copy=False).reshape(len(codes), n_classes)
    shares /= np.einsum("ij->i", shares)[:, None]
    lead = shares[queries, shares.argmax(axis=1)][:, None]
    is_leader = shares >= _TIED * lead
    np.copyto(shares, lead, where=is_leader)
    if distances is not None:
        tied = np.flatnonzero(is_leader.sum(axis=1) > 1)
        counts = is_leader.take(cells[tied]) & (weights[tied] > 0)
        reach = np.where(counts, distances[tied], np.inf)
        is_nearest = reach == reach.min(axis=1, keepdims=True)
        winners = np.where(is_nearest, codes[tied], n_classes).min(axis=1)
        shares[tied, winners] = np.nextafter(lead[tied, 0], 1.0)
    return shares
