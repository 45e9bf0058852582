from typing import Any

from skcourse._utils.arrays import Floats, Indices

class Neighbourhood:
    def __init__(
        self,
        tree: Any,
        widths: Floats,
        p: float,
        profile: int,
        depth: float,
        *,
        sphere: float = 0,
        skips_copies: bool = False,
    ) -> None: ...

def log_sums(near: Neighbourhood, queries: Floats, scales: Floats, out: Floats) -> None: ...

class LocalFit:
    def __init__(
        self,
        near: Neighbourhood,
        targets: Floats,
        copies: Floats,
        observations: Floats,
        units: Floats,
        is_linear: bool,
        ridge: float,
    ) -> None: ...
    def answer(
        self,
        queries: Floats,
        scales: Floats,
        own_rows: Indices,
        kept: Floats,
        means: Floats,
        leverages: Floats,
        variances: Floats,
        gradients: Floats,
        gaps: Floats,
    ) -> None: ...
