"""Names for the kinds of array that many layers pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Matrix = NDArray[np.floating]  # of either precision
Numbers = NDArray[np.intp]
