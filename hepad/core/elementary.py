"""The exponential and the logarithm for kernels, to a relative 1e-15.

A loop that calls NumPy's takes one number at a time. These are plain arithmetic, so their loops vectorise.
"""

import math

from hepad.core.jit import bits_float, float_bits, helper

_FUSED = frozenset({"contract"})
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a float, and leaves that integer in the lowest bits
_MANTISSA_BITS = 52
_LN2 = math.log(2)
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # the head's multiples are exact
_ROOT_OF_HALF = math.sqrt(0.5)
_LARGEST_POWER = 700.0
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ARTANH_SERIES = tuple(1 / k for k in range(19, 0, -2))


@helper(fastmath=_FUSED)
def exp(x: float) -> float:
    """Return e^x = 2^n e^rest. It stays at e^±700 beyond those powers."""
    x = -_LARGEST_POWER if x < -_LARGEST_POWER else x
    x = _LARGEST_POWER if x > _LARGEST_POWER else x
    shifted = x * (1 / _LN2) + _ROUNDER
    n = shifted - _ROUNDER
    rest = x - n * _LN2_HEAD - n * _LN2_TAIL
    c = _EXP_SERIES
    series = (((c[0] * rest + c[1]) * rest + c[2]) * rest + c[3]) * rest + c[4]
    series = (((series * rest + c[5]) * rest + c[6]) * rest + c[7]) * rest + c[8]
    series = (((series * rest + c[9]) * rest + c[10]) * rest + c[11]) * rest + c[12]
    return series * bits_float(float_bits(1.0) + (float_bits(shifted) << _MANTISSA_BITS))


@helper(fastmath=_FUSED)
def log(x: float) -> float:
    """Return ln x = n ln 2 + 2 artanh((m − 1) / (m + 1)), where x = 2^n m is finite and above 1e-307."""
    n = (float_bits(x) - float_bits(_ROOT_OF_HALF)) >> _MANTISSA_BITS
    m = bits_float(float_bits(x) - (n << _MANTISSA_BITS))
    ratio = (m - 1) / (m + 1)
    square = ratio * ratio
    c = _ARTANH_SERIES
    series = (((c[0] * square + c[1]) * square + c[2]) * square + c[3]) * square + c[4]
    series = ((((series * square + c[5]) * square + c[6]) * square + c[7]) * square + c[8]) * square + c[9]
    return (bits_float(n + float_bits(_ROUNDER)) - _ROUNDER) * _LN2 + 2 * ratio * series
