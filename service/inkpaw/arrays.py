"""Names for the kinds of array. Comments give their shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# uint8. OpenCV's stubs return "any integer or float", so a narrower type would need a cast at every call.
type Pixels = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
