from skcourse._native.windows import Neighbourhood
from skcourse._utils.arrays import Floats, Indices

class LocalFit:
    def __init__(
        self,
        near: Neighbourhood,
        targets: Floats,
        copies: Floats,
        observations: Floats,
        units: Floats,
        powers: Indices,
        ridge: float,
        steps: Floats,
        rates: Floats,
    ) -> None: ...
    def kernels(self, queries: Floats, scales: Floats, out: Floats) -> None: ...
    def slopes(self, queries: Floats, scales: Floats, out: Floats) -> None: ...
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
