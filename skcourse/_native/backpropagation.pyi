from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

ACTIVATIONS: tuple[str, ...]
LOSSES: tuple[str, ...]
TASKS: tuple[str, ...]
SOLVERS: tuple[str, ...]

class Optimizer:
    name: str
    momentum: float
    beta_1: float
    beta_2: float
    epsilon: float
    penalty: float
    decay: float
    memory: NDArray[Any]
    n_steps: int
    def __init__(
        self,
        solver: str,
        memory: NDArray[Any],
        n_steps: int = 0,
        *,
        momentum: float = 0.0,
        nesterov: bool = False,
        beta_1: float = 0.0,
        beta_2: float = 0.0,
        epsilon: float = 0.0,
        penalty: float = 0.0,
        decay: float = 0.0,
    ) -> None: ...

class Network:
    weights: NDArray[Any]
    gradient: NDArray[Any]
    misses: NDArray[np.float64]
    error: float
    worst: float
    norm_by_batch: float
    norm_by_row: float
    def __init__(
        self,
        sizes: Sequence[int],
        activations: Sequence[str],
        slope: float,
        loss: str,
        task: str,
        weights: NDArray[Any],
        X: Any,
        targets: NDArray[np.float64],
        row_weights: NDArray[np.float64],
        checkpoint: Callable[[], object],
    ) -> None: ...
    def evaluate(self, rows: NDArray[np.intp], with_gradient: bool = False) -> None: ...
    def train(
        self,
        optimizer: Optimizer,
        order: NDArray[np.intp],
        batch_size: int,
        rate: float,
        seed: int = 0,
    ) -> None: ...
    def step(
        self, optimizer: Optimizer, n_rows: int, rate: float, start: int, stop: int
    ) -> float: ...
