"""e^x in a form that vectorises, which the C library's does not. It is within two units of the last place."""

import math

from tdlambda.compiler.intrinsics import power_of_two, select
from tdlambda.compiler.ops import op

_LOWEST, _HIGHEST = -708.3, 710.0  # where the result comes out as 0, and as infinity
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k times the first is exact


@op
def exp(x: float) -> float:
    """2^k e^r, with |r| <= ln 2 / 2 and e^r from its series. Results below 4e-308 are 0."""
    x = select(x < _LOWEST, _LOWEST, x)
    x = select(x > _HIGHEST, _HIGHEST, x)
    shifted = x * _LOG2_E + _ROUNDER
    k = shifted - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    # The odd and the even terms apart, so that each waits for half as many others.
    s = r * r
    even = 2 / 2 + s * (2 / 24 + s * (2 / 720 + s * (2 / 40320 + s * (2 / 3628800 + s * (2 / 479001600)))))
    odd = 2 / 6 + s * (2 / 120 + s * (2 / 5040 + s * (2 / 362880 + s * (2 / 39916800))))
    twice = 2 + r * (2 + r * (even + r * odd))
    return twice * power_of_two(shifted)
