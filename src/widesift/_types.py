"""Array aliases. They say what an array holds; shapes are in the docstrings."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Index: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Selector: TypeAlias = NDArray[Any] | slice

ALL = slice(None)
