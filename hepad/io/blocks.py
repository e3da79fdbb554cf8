"""Tables made of rectangular arrays, as HDF5 and NumPy files hold them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.io.damage import damage_reported
from hepad.io.source import OTHER, Column, Source

_SLAB_BYTES = 32 << 20


class _Place(NamedTuple):
    block: int
    field: str | None
    position: int | None


class BlockSource(Source):
    """A table whose columns lie in blocks: arrays, or anything with a `shape` and `dtype` that slices by rows."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.columns = {}
        self._blocks: list[Any] = []
        self._places: dict[str, _Place] = {}
        self._last_slab: tuple[tuple[int, int, int], Array] | None = None

    def _add(self, block: Any, names: str | Sequence[str], field: str | None = None) -> None:
        """Add a block, or a field of it: under one name, or with a name for each of its columns."""
        if not self._blocks or self._blocks[-1] is not block:
            self._blocks.append(block)
        dtype = block.dtype if field is None else block.dtype[field]
        shape = (*block.shape[1:], *dtype.shape)
        usable = dtype.base.kind in "biuf" and block.shape[0] == self.rows
        if isinstance(names, str) and shape in ((1,), ()):
            names = [names]
        added: list[tuple[str, Column, int | None]]
        if isinstance(names, str):
            added = [(names, Column(shape=shape), None)]
        else:
            usable &= (shape or (1,)) == (len(names),)
            added = [(name, Column(), index if shape else None) for index, name in enumerate(names)]
        self._distinct([*self.columns, *(name for name, _, _ in added)])
        for name, column, index in added:
            self.columns[name] = column if usable else OTHER
            self._places[name] = _Place(len(self._blocks) - 1, field, index)

    def _add_arrays(self, arrays: Mapping[str, Any]) -> None:
        """Add arrays that stand side by side. The columns of a lone matrix are named by their numbers."""
        self.rows = max(arrays.values(), key=lambda array: np.prod(array.shape) * array.dtype.itemsize).shape[0]
        wide = [name for name, array in arrays.items() if np.prod(array.shape[1:]) > 1]
        for name, array in arrays.items():
            if array.dtype.names:
                for field in array.dtype.names:
                    self._add(array, field, field)
            elif wide == [name] and len(array.shape) == 2:
                self._add(array, [str(index) for index in range(array.shape[1])])
            else:
                self._add(array, name)

    def _read(self, names: list[str], start: int, stop: int) -> Columns:
        """Read in slabs of 32 MB, since even a few columns of a wide block can be had only by reading whole rows."""
        places = {name: self._places[name] for name in names}
        parts: dict[str, list[Array]] = {name: [] for name in names}
        for index in {place.block for place in places.values()}:
            block = self._blocks[index]
            step = max(1, _SLAB_BYTES // (math.prod(block.shape[1:]) * block.dtype.itemsize or 1))
            for first in range(start, stop, step) or [start]:
                slab = self._slab(index, first, min(first + step, stop))
                for name, (block_index, field, position) in places.items():
                    if block_index == index:
                        values = slab if field is None else slab[field]
                        parts[name].append((values if position is None else values[:, position]).copy())
        return {name: np.concatenate(values) for name, values in parts.items()}

    def _slab(self, block: int, start: int, stop: int) -> Array:
        """Return a range of a block's rows. It is kept, as labels and particles share a block but are read apart."""
        if self._last_slab is None or self._last_slab[0] != (block, start, stop):
            self._last_slab = (block, start, stop), np.asarray(self._blocks[block][start:stop])
        return self._last_slab[1]

    def matrix(self, names: Sequence[str], start: int, stop: int) -> Array:
        block, field, first = self._places[names[0]]
        if first is None or any(self._places[name] != (block, field, first + k) for k, name in enumerate(names)):
            return super().matrix(names, start, stop)
        with damage_reported(self.name):
            values = self._slab(block, start, min(stop, self.rows))
        return (values if field is None else values[field])[:, first : first + len(names)]
