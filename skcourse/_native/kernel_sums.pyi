from enum import IntEnum

from skcourse._utils.arrays import Floats, Indices

CANCELLATION_LIMIT: float

class Shape(IntEnum):
    POLYNOMIAL = 0
    DISTANCE = 1
    GAUSSIAN = 2
    SIGMOID = 3

class Formula:
    shape: Shape
    scale: float
    offset: float
    degree: int
    def __init__(self, shape: Shape, scale: float, offset: float = 0, degree: int = 1) -> None: ...

def kernel_block(formula: Formula, Z: Floats, X: Floats, out: Floats) -> None: ...
def kernel_gram(formula: Formula, X: Floats, part: slice, out: Floats) -> None: ...
def kernel_sums(
    formula: Formula, X: Floats, Z: Floats, weights: Floats, bounds: Indices
) -> Floats: ...
def gather(values: Floats, rows: Indices, columns: Indices, out: Floats) -> None: ...
def stored_sums(values: Floats, rows: Indices, columns: Indices, weights: Floats) -> Floats: ...
def stored_products(values: Floats, rows: Indices, x: Floats) -> Floats: ...
