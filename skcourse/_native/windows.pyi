from typing import Any

from skcourse._utils.arrays import Floats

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
def left_out_sums(near: Neighbourhood, first: int, logs: Floats, slopes: Floats) -> None: ...
