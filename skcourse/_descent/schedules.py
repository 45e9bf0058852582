"""How the step size changes from one epoch to the next."""

from dataclasses import dataclass

SCHEDULES = ("constant", "invscaling", "adaptive", "linear")

_FINAL_SHARE = 0.01
_CUT = 5.0
_SMALLEST_RATE = 1e-6


@dataclass(frozen=True)
class Schedule:
    """A step size that starts at η₀ = `initial`.

    - "constant" stays there.
    - "invscaling" is η₀ / (t + 1)^power after t rows.
    - "adaptive" is divided by 5 each time the caller finds that the loss has stalled.
    - "linear" falls evenly to η₀ / 100 over `decay_epochs` epochs, and then stays.
    """

    kind: str
    initial: float
    power: float = 0.5
    decay_epochs: int = 200

    def rate(self, epoch: int, rows_seen: float = 0, n_cuts: int = 0) -> float:
        """The step size after `epoch` whole epochs, `rows_seen` rows and `n_cuts` stalls."""
        if self.kind == "invscaling":
            return self.initial * (rows_seen + 1.0) ** -self.power
        if self.kind == "adaptive":
            return self.initial / _CUT**n_cuts
        if self.kind == "linear":
            done = min(epoch / self.decay_epochs, 1.0)
            return self.initial * (1.0 - done + done * _FINAL_SHARE)
        return self.initial

    def can_cut(self, n_cuts: int) -> bool:
        """Whether a stall calls for a smaller step, as opposed to the end of training."""
        return self.kind == "adaptive" and self.rate(0, 0, n_cuts) > _SMALLEST_RATE
