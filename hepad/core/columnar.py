"""Apply code that needs plain arrays in memory to awkward arrays that are lazy, nested or have missing values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import awkward as ak
import numpy as np

from hepad.core.errors import HepadError


def is_dask(array: object) -> bool:
    """Tell whether this is a dask-awkward array, without importing that library."""
    return type(array).__module__.startswith("dask_awkward")


def eagerly(function: Callable[..., ak.Array], *arrays: Any) -> Any:
    """Call `function` now, or on each partition of dask arrays. All fields of the arrays are read.

    Dask first asks for the result's type, with arrays that hold no data. That is answered by a run on zero rows.
    """
    if is_dask(arrays[0]):
        return arrays[0].map_partitions(partial(eagerly, function), *arrays[1:], label="hepad")
    if ak.backend(arrays[0]) == "typetracer":
        result = function(*map(ak.typetracer.length_zero_if_typetracer, arrays))
        return ak.Array(result.layout.to_typetracer(forget_length=True))
    return function(*map(ak.materialize, arrays))


def over_flattened(function: Callable[..., ak.Array], *arrays: ak.Array, levels: int) -> ak.Array:
    """Call `function` on the arrays without their outer `levels` of lists and without None, and put both back.

    With `levels=1`, a function of one list of jets serves for events × jets.
    """
    if any(len(array) != len(arrays[0]) for array in arrays):
        raise HepadError(f"the arrays differ in length: {' and '.join(str(len(array)) for array in arrays)}")
    if any(array.layout.is_option for array in arrays):
        present = ~np.any([ak.to_numpy(ak.is_none(array)) for array in arrays], axis=0)
        result = over_flattened(function, *(ak.drop_none(array[present], axis=0) for array in arrays), levels=levels)
        index = ak.index.Index64(np.where(present, present.cumsum() - 1, -1))
        return ak.Array(ak.contents.IndexedOptionArray.simplified(index, result.layout))
    if levels == 0:
        return function(*arrays)
    counts = [ak.to_numpy(ak.num(array)) for array in arrays]
    if any(not np.array_equal(other, counts[0]) for other in counts):
        raise HepadError("the arrays' lists differ in length; give one entry for each jet")
    return ak.unflatten(over_flattened(function, *map(ak.flatten, arrays), levels=levels - 1), counts[0])
