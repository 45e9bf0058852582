import numpy as np
from numpy.typing import NDArray

from skcourse._utils.arrays import Floats, Indices

SIDE_BY_SIDE: int

class Nodes:
    def __init__(self, tree: Indices, parent: Indices, position: Indices) -> None: ...

def subsequence_features(codes: Indices, n_symbols: int, length: int, decay: float) -> Floats: ...
def append_symbols(
    symbols: NDArray[np.uint64],
    strings: NDArray[np.uint64],
    decay: float,
    prefixes: Floats,
    totals: Floats,
) -> None: ...
def child_positions(parents: Indices) -> tuple[Indices, Indices]: ...
def post_order(parents: Indices) -> tuple[Indices, Indices]: ...
def add_fragments(
    ours: Nodes,
    theirs: Nodes,
    first_match: Indices,
    n_matches: Indices,
    table_row: Indices,
    table: Floats,
    decay: float,
    start: int,
    stop: int,
    out: Floats,
) -> None: ...
