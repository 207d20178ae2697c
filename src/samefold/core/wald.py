"""The quantile of a 95% interval."""

import math
from functools import lru_cache

NORMAL_QUANTILE = 1.959963984540054


@lru_cache(maxsize=256)
def quantile(df: float) -> float:
    if df == math.inf:
        return NORMAL_QUANTILE
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.975))
