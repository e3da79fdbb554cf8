"""Objects with four-vectors in an expression, such as `Muon[0] + Muon[1]`. The library vector has the formulas."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hepad.core.arrays import Array
from hepad.core.expressions.values import Value, aligned, elementwise

Objects = dict[str, Value]
"""One object for each row, or a list of them: the value of each of their fields that the expression needs."""

DIMENSIONS = {"pt": 2, "phi": 2, "px": 2, "py": 2, "eta": 3, "pz": 3, "p": 3, "mass": 4, "energy": 4, "rapidity": 4}
"""What can be computed from a vector, and how many of its coordinates that takes."""

SPELLINGS = {"mass": ("mass", "m"), "energy": ("energy", "e")}
CARTESIAN = ("px", "py", "pz", "energy")
POLAR = ("pt", "eta", "phi", "mass")


def meaning_of(name: str) -> str:
    """Return the usual name of a vector's property, such as "mass" for "M". Any other name stays as it is."""
    for usual in DIMENSIONS:
        if name.lower() in SPELLINGS.get(usual, [usual]):
            return usual
    return name


def objects_of(fields: Sequence[str], *values: Value) -> Objects:
    """Return the objects with these fields. A single number, such as a constant mass, holds for all of a row's."""
    if len(values) == 1:
        return {fields[0]: values[0]}
    parts = aligned(values)
    arrays = np.broadcast_arrays(*(part.data for part in parts))
    objects = {}
    for field, part, array in zip(fields, parts, arrays, strict=True):
        absent = None if part.absent is None else np.broadcast_to(part.absent, array.shape)
        objects[field] = Value(array, part.counts, absent)
    return objects


def field_of(field: str, objects: Objects) -> Value:
    """Return a field of the objects. One that they do not hold is computed from their coordinates."""
    if field in objects:
        return objects[field]
    return elementwise(partial(_computed, field, list(objects)), *objects.values())


def each_field(function: Callable[..., Value], objects: Objects, *others: Value) -> Objects:
    """Apply a function to each field alike, as to pick the first of each row's objects."""
    return {field: function(value, *others) for field, value in objects.items()}


def combined(function: Callable[..., Value], *terms: Objects) -> Objects:
    """Add or subtract vectors, by applying a function to each of the Cartesian components that all of them have."""
    dimensions = min(map(len, terms))
    return {axis: function(*(field_of(axis, term) for term in terms)) for axis in CARTESIAN[:dimensions]}


def _computed(field: str, coordinates: list[str], *arrays: Array) -> Array:
    import vector  # late, so that a run without four-vectors does not wait for it

    columns = [np.atleast_1d(array).astype(np.float64, copy=False) for array in arrays]
    vectors = vector.array(dict(zip(coordinates, columns, strict=True)))
    is_unknown = np.isnan(columns).any(axis=0)  # some of vector's formulas turn NaN into 0
    return np.where(is_unknown, np.nan, getattr(vectors, field)).reshape(arrays[0].shape)
