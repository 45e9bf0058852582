"""From the weights of a query's neighbours to the share of the vote that each class gets."""

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices

# Votes this close to the highest differ from it by rounding alone, as 1/3 + 1/3 + 1/3 may from 1.
_TIED = 1 - 1e-13


@compiled()
def count_votes(
    codes: Indices, weights: Floats, distances: Floats, nearest_wins: bool, shares: Floats
) -> None:
    """Fill `shares`, which is zero, so that the first highest entry of each line is the winner.

    The classes that tie for the lead get equal shares. If `nearest_wins`, the one with the nearest
    member then gets the next larger float.
    """
    for query in range(len(codes)):
        total = highest = 0.0
        for j in range(codes.shape[1]):
            shares[query, codes[query, j]] += weights[query, j]
            total += weights[query, j]
        for code in range(shares.shape[1]):
            highest = max(highest, shares[query, code])
        leaders, lead = 0, highest / total
        for code in range(shares.shape[1]):
            is_tied = shares[query, code] >= _TIED * highest
            shares[query, code] = lead if is_tied else shares[query, code] / total
            leaders += is_tied
        if nearest_wins and leaders > 1:
            nearest, winner = np.inf, 0
            for j in range(codes.shape[1]):
                code, distance = codes[query, j], distances[query, j]
                is_nearer = distance < nearest or (distance == nearest and code < winner)
                if is_nearer and weights[query, j] > 0 and shares[query, code] == lead:
                    nearest, winner = distance, code
            shares[query, winner] = np.nextafter(lead, 1.0)
