"""Telling a descent that has blown up from one that is merely noisy.

Both checks compare the loss with a `reference`: a loss that takes no learning to reach, such as
that of the first weights or of answering 0. `advice` names the setting to change.
"""

import math

from skcourse.exceptions import DivergenceError

# A descent may overshoot by a great deal and still recover, so only its end is judged strictly.
_RUNAWAY_GROWTH = 1e12
_FINAL_GROWTH = 100.0


def check_runaway(loss: float, reference: float, advice: str) -> None:
    """Raise `DivergenceError` if the loss of an epoch is beyond recovery."""
    if not math.isfinite(loss) or loss > _RUNAWAY_GROWTH * reference > 0:
        raise _diverged(loss, reference, advice)


def check_outcome(loss: float, reference: float, advice: str) -> None:
    """Raise `DivergenceError` if training has ended far above where it began."""
    if not math.isfinite(loss) or loss > _FINAL_GROWTH * reference > 0:
        raise _diverged(loss, reference, advice)


def _diverged(loss: float, reference: float, advice: str) -> DivergenceError:
    course = f"grew from {reference:.3g} to {loss:.3g}" if math.isfinite(loss) else "overflowed"
    return DivergenceError(f"Gradient descent diverged: the loss {course}. {advice}")
