from skcourse._utils.arrays import Floats

def sum_powers(x: Floats, shares: Floats, origin: float, inverse: float, out: Floats) -> None: ...
def scatter(
    points: Floats,
    shares: Floats,
    origin: Floats,
    inverse: Floats,
    at_nodes: Floats,
    in_cells: Floats,
) -> None: ...
def interpolate(
    queries: Floats,
    origin: Floats,
    inverse: Floats,
    at_nodes: Floats,
    in_cells: Floats,
    values: Floats,
    of_cells: Floats,
) -> None: ...
