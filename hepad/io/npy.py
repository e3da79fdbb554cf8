"""NumPy's .npy and .npz files, read a range of rows at a time and never unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hepad.core.arrays import Array
from hepad.core.errors import HepadError
from hepad.io.blocks import BlockSource
from hepad.io.damage import Damaged, damaged_if

_MAX_WHOLE_BYTES = 4 << 30


class NumPySource(BlockSource):
    def open(self, tree: str | None) -> None:
        if zipfile.is_zipfile(self.name):
            self.format = "NumPy .npz"
            archive = self.resources.enter_context(zipfile.ZipFile(self.name))
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {
                name[:-4]: _Stored(self.name, self.resources.enter_context(archive.open(name))) for name in members
            }
        else:
            self.format = "NumPy .npy"
            arrays = {"array": _Mapped(self.name, self.resources.enter_context(Path(self.name).open("rb")))}  # noqa: SIM115
        arrays = {name: array for name, array in arrays.items() if array.shape and not array.dtype.hasobject}
        if tree is not None:
            self.tree = self._choose(list(arrays), tree, "array")
            arrays = {name: array for name, array in arrays.items() if name == tree or len(array.shape) == 1}
        if not arrays:
            raise self.error("it holds no array of numbers (Python objects are not read); save plain arrays")
        self._add_arrays(arrays)


class _Stored:
    """An array in a stream, which may be compressed."""

    def __init__(self, path: str, stream: IO[bytes]) -> None:
        with damaged_if(Exception):  # NumPy parses the header as Python text, and passes on any error of that
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = read_header(stream)
        if any(length < 0 for length in self.shape):
            raise Damaged("an array has a negative length")
        self._path, self._stream, self._offset = path, stream, stream.tell()
        self._whole: Array | None = None

    def __getitem__(self, rows: slice) -> Array:
        if not self._by_column:
            return self._take(*rows.indices(self.shape[0])[:2]).reshape(-1, *self.shape[1:])
        if self._whole is None:
            if math.prod(self.shape) * self.dtype.itemsize > _MAX_WHOLE_BYTES:
                remedy = "save it as .npy, or after np.ascontiguousarray"
                raise HepadError(f"{self._path}: an array in Fortran order is over the limit of 4 GiB; {remedy}")
            self._whole = self._take(0, self.shape[0]).reshape(self.shape, order="F")
        return self._whole[rows]

    def _take(self, start: int, stop: int) -> Array:
        width = math.prod(self.shape[1:])
        self._stream.seek(self._offset + start * width * self.dtype.itemsize)
        count = (stop - start) * width
        if len(content := self._stream.read(count * self.dtype.itemsize)) < count * self.dtype.itemsize:
            raise Damaged("an array is shorter than its header states")
        return np.frombuffer(content, self.dtype, count)


class _Mapped(_Stored):
    """An array that is a whole file, and so can be mapped into memory."""

    def __getitem__(self, rows: slice) -> Array:
        # Mapped anew each time, so that the pages that were read do not stay with the process.
        with damaged_if(ValueError, OverflowError):  # the file is shorter than its header states
            mapped = np.load(self._path, mmap_mode="r", allow_pickle=False)
        return np.array(mapped[rows])
