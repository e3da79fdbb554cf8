"""The model file: a zip archive of a JSON header and plain NumPy arrays. Nothing in it is pickled."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hepad.core.arrays import Array
from hepad.core.errors import HepadError
from hepad.core.provenance import to_json
from hepad.io.damage import Damaged, damage_reported, damaged_if
from hepad.io.formats import MODEL_HEADER, format_of

FORMAT = 2
"""The newest. A file has the lowest format that can hold its classifier, so that older releases read what they can."""
_MAX_BYTES = 2 << 30
_MAX_HEADER_BYTES = 64 << 20
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others past their stated size


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write a model's header and arrays. The archive's members carry no date, so equal models have equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        text = to_json({"format": 1} | header, indent=1)
        archive.writestr(zipfile.ZipInfo(MODEL_HEADER), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), zipfile.ZIP_DEFLATED)


def read_archive(path: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a model file's header and its arrays by name. A file that would unpack to a huge size is refused."""
    if format_of(path) != "model":
        raise HepadError(f"{path}: it is not a hepad model; give a file that 'hepad train' wrote")
    with damage_reported(path), zipfile.ZipFile(path) as archive:
        if any(member.compress_type not in _BOUNDED for member in archive.infolist()):
            raise Damaged("a part is compressed in a way that hepad does not write")
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if sum(sizes.values()) > _MAX_BYTES or sizes[MODEL_HEADER] > _MAX_HEADER_BYTES:
            raise HepadError(f"{path}: it unpacks to more than a model may (2 GiB); train it again with fewer members")
        header = json.loads(_content(archive, MODEL_HEADER))
        with damaged_if(KeyError, TypeError):
            is_newer = header["format"] > FORMAT
        if is_newer:
            raise HepadError(f"{path}: a newer hepad wrote it, in model format {header['format']}; upgrade hepad")
        return header, {name[:-4]: _array(_content(archive, name)) for name in sizes if name.endswith(".npy")}


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)  # without a size, it would unpack up to 1 GiB more


def _array(content: bytes) -> Array:
    """Read the bytes of a .npy file. Unlike np.load, this does not trust its header about how much to allocate."""
    stream = io.BytesIO(content)
    with damaged_if(Exception):  # NumPy parses the header as Python text, and passes on any error of that
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
