"""The logistic function and its inverse, written so that loops over them use vector instructions.

A call to the C library's `exp` or `log` keeps a loop scalar, and those calls are most of a GLM fit.
The series below are accurate to a few units in the last place.
"""

import math

import numpy as np

from samefold.causal.solvers.compiled import kernel
from samefold.core.arrays import Floats

# Beyond this logit R's binomial family returns a probability one machine epsilon from 0 or 1.
SATURATION = 30.0
_EPSILON = 2.0**-52
_LN2 = math.log(2)
_LN2_HIGH = 0.693145751953125  # few enough bits that its multiples are exact
_LN2_LOW = 1.4286068203094173e-06
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
SATURATED_LOGIT = -math.log(_EPSILON)


@kernel
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Highest power first, an even number of them. Odd and even powers are summed side by side, which is quicker."""
    odd = even = 0.0
    for k in range(len(coefficients) // 2):
        odd, even = odd * (x * x) + coefficients[2 * k], even * (x * x) + coefficients[2 * k + 1]
    return odd * x + even


@kernel
def smaller_odds(size: float) -> float:
    """exp(-size) for a logit's absolute value, saturated."""
    x = -min(size, SATURATION)
    power = np.floor(x * (1 / _LN2) + 0.5)
    rest = (x - power * _LN2_HIGH) - power * _LN2_LOW
    series = _polynomial(_EXP_SERIES, rest)
    scale = np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)
    return _EPSILON if size > SATURATION else series * scale


@kernel
def log(x: float) -> float:
    """The logarithm of a positive, normal number."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio + np.int32(power) * _LN2


@kernel
def probability(logit_value: float) -> float:
    odds = smaller_odds(abs(logit_value))
    return (1.0 if logit_value > 0 else odds) / (1.0 + odds)


@kernel
def expit(logits: Floats) -> Floats:
    out = np.empty(logits.size)
    for i in range(logits.size):
        out[i] = logits[i] if np.isnan(logits[i]) else probability(logits[i])
    return out


@kernel
def logit(probabilities: Floats) -> Floats:
    """The inverse of `expit`; 0, 1 and anything beyond them give the saturated logit."""
    out = np.empty(probabilities.size)
    for i in range(probabilities.size):
        p = min(max(probabilities[i], _EPSILON), 1.0 - _EPSILON)
        out[i] = probabilities[i] if np.isnan(probabilities[i]) else log(p / (1.0 - p))
    return out
