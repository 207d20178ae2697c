"""Names for the array types."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Columns: TypeAlias = dict[str, Floats]
Levels: TypeAlias = dict[str, tuple[str, ...]]  # of the columns that hold codes for text
