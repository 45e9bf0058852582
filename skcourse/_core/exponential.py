"""An exponential that the compiler can vectorise, which the C library's cannot be.

2^x = 2^k · 2^r, with k the integer nearest to x. The first factor is written straight into the
exponent bits of a float. The second is a polynomial, since |r| ≤ ½.
"""

import numpy as np

from skcourse._core.compile import FUSED, compiled

LOG2_E = float(np.log2(np.e))

# The Chebyshev interpolant of (2^r − 1)/r on [−½, ½], lowest power first. Its error is 1.3e-17.
_C = (
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)

# Adding this to an integer k leaves k + 1023, the biased exponent, in the lowest bits.
_EXPONENT_SHIFT = 2.0**52 + 1023.0


@compiled(FUSED)
def exp2(x: float) -> float:
    """2^x for x ≤ 1023, to a relative error below 1e-15. From −1023 down it is exactly 0."""
    x = x if x > -1023.0 else -1023.0
    k = np.rint(x)
    r = x - k
    r2 = r * r
    # Two short chains of multiply-adds run side by side, where one long one would wait on itself.
    odd = _C[0] + r2 * (_C[2] + r2 * (_C[4] + r2 * (_C[6] + r2 * (_C[8] + r2 * _C[10]))))
    even = _C[1] + r2 * (_C[3] + r2 * (_C[5] + r2 * (_C[7] + r2 * _C[9])))
    power = np.int64(np.float64(k + _EXPONENT_SHIFT).view(np.int64) << 52).view(np.float64)
    return (1.0 + r * (odd + r * even)) * power
