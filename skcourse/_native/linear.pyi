from typing import Any

from skcourse._utils.arrays import Floats, Indices, Matrix

class Table:
    def __init__(self, X: Matrix) -> None: ...

class WidrowHoff:
    def __init__(
        self,
        X: Table,
        targets: Floats,
        centre: Floats,
        gain: Floats,
        ridge: Floats,
        bias_input: float,
        guarded: bool,
    ) -> None: ...
    def online(self, order: Indices, steps: Floats, weights: Floats, rate: float) -> None: ...
    def in_batches(
        self,
        order: Indices,
        steps: Floats,
        weights: Floats,
        velocity: Floats,
        rate: float,
        batch_size: int,
        momentum: float,
        nesterov: bool,
    ) -> None: ...

class Perceptron:
    # Memory views, which np.asarray reads without a copy.
    weights: Any
    lagged: Any
    survivor: Any
    n_visits: int
    def __init__(
        self, X: Table, signs: Floats, bias_input: float, averaged: bool, pocket: bool
    ) -> None: ...
    def start_epoch(self) -> None: ...
    def visit(self, order: Indices, steps: Floats) -> int: ...

def dual_perceptron_epoch(
    gram: Floats,
    bias_input: float,
    order: Indices,
    steps: Floats,
    signs: Floats,
    scores: Floats,
    coef: Floats,
    mistakes: Indices,
) -> None: ...
def dual_coordinate_epoch(
    X: Table,
    order: Indices,
    target: Floats,
    lower: Floats,
    upper: Floats,
    squares: Floats,
    epsilon: float,
    rho: float,
    intercept: float,
    coef: Floats,
    w: Floats,
) -> float: ...
