"""Array types, all C-contiguous. Each carries its element type and rank, which compiled code reads."""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = Annotated[NDArray[np.float64], np.float64, 1]
Matrix: TypeAlias = Annotated[NDArray[np.float64], np.float64, 2]
Cube: TypeAlias = Annotated[NDArray[np.float64], np.float64, 3]
SingleVector: TypeAlias = Annotated[NDArray[np.float32], np.float32, 1]
IntVector: TypeAlias = Annotated[NDArray[np.int64], np.int64, 1]
IntMatrix: TypeAlias = Annotated[NDArray[np.int64], np.int64, 2]
ShortVector: TypeAlias = Annotated[NDArray[np.int16], np.int16, 1]
