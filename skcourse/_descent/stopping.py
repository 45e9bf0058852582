"""When to stop. Each rule is shown one value for each epoch."""

import math
from dataclasses import dataclass


@dataclass
class Plateau:
    """Reached after more than `patience` epochs in a row fail to beat the best loss by `tol`."""

    tol: float
    patience: float
    best: float = math.inf
    n_stalled: int = 0

    def reached(self, loss: float) -> bool:
        self.n_stalled = 0 if loss <= self.best - self.tol else self.n_stalled + 1
        if loss < self.best:
            self.best = loss
        return self.n_stalled > self.patience


@dataclass
class Standstill:
    """Reached when `patience` epochs in a row each change the loss by at most a share `tol`."""

    tol: float
    patience: float
    last: float = math.nan
    n_still: int = 0

    def reached(self, loss: float) -> bool:
        is_still = abs(loss - self.last) <= self.tol * abs(self.last)
        self.n_still, self.last = self.n_still + 1 if is_still else 0, loss
        return self.n_still >= self.patience


@dataclass(frozen=True)
class Goal:
    """Reached when the error of the whole set, or that of its worst row, is small enough."""

    error: float | None = None
    pattern_error: float | None = None

    @property
    def is_set(self) -> bool:
        return self.error is not None or self.pattern_error is not None

    def reached(self, error: float, worst_pattern_error: float) -> bool:
        if self.error is not None and error <= self.error:
            return True
        return self.pattern_error is not None and worst_pattern_error <= self.pattern_error
