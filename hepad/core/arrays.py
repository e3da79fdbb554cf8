"""Short names for the array types in annotations."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray


class _FromLists:
    """Tells pydantic how to read an array from JSON: nested lists of numbers, in which null stands for NaN."""

    @staticmethod
    def __get_pydantic_core_schema__(*_: Any) -> Any:
        from pydantic_core import core_schema  # most workers never need it

        return core_schema.no_info_plain_validator_function(_array_of)


def _array_of(numbers: Any) -> NDArray[Any]:
    array = np.asarray(numbers)
    if not array.ndim:
        raise ValueError("it should be a list of numbers")
    return array if array.dtype.kind == "i" else array.astype(np.float64)


Array: TypeAlias = Annotated[NDArray[Any], _FromLists]
Floats: TypeAlias = Annotated[NDArray[np.float64], _FromLists]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
Columns: TypeAlias = dict[str, Any]
"""Arrays of one length by name: NumPy where each row holds a number, and awkward otherwise."""
