"""Tell a file's format by its first bytes, never by its name, and open it."""

import gzip
import stat
import zipfile
from contextlib import ExitStack
from pathlib import Path

from hepad.core.errors import HepadError
from hepad.io.csv import CSVSource
from hepad.io.damage import damage_reported
from hepad.io.hdf5 import HDF5Source
from hepad.io.inputs import Input, is_url
from hepad.io.npy import NumPySource
from hepad.io.parquet import ParquetSource
from hepad.io.root import RootSource
from hepad.io.source import Source

MODEL_HEADER = "hepad-model.json"
"""The member by which a zip archive is known as a model file."""

MODEL_FORMATS = {"model": "hepad model", "tmva": "TMVA weight file"}

GZIP = b"\x1f\x8b"
"""The first bytes of a gzip file."""

_HEAD_BYTES = 1024
_SIGNATURES = {b"root\0": "root", b"\x89HDF": "hdf5", b"PAR1": "parquet", b"\x93NUMPY": "npy"}
_READERS: dict[str, type[Source]] = {
    "root": RootSource,
    "hdf5": HDF5Source,
    "parquet": ParquetSource,
    "npy": NumPySource,
    "csv": CSVSource,
}
_IMPOSTORS = {
    (b"<!doctype html", b"<html"): "it is an HTML web page, probably a server's error; download it again",
    (b"version https://git-lfs",): "it is a Git LFS pointer, not the data; run 'git lfs pull'",
    (GZIP, b"bzh9", b"\xfd7zxz", b"\x28\xb5\x2f\xfd"): "it is a compressed archive; unpack it first",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "it is a pickle, which could run code; save it as Parquet",
    (b"\xff\xfe", b"\xfe\xff"): "it is UTF-16 text; save it as CSV in UTF-8",
    (b"{", b"<?xml", b"%pdf", b"\x89png"): "it is not a table or a model; check that this is the right file",
}


def format_of(path: str) -> str:
    """Return a file's format: "root", "hdf5", "parquet", "npy", "csv", "model" or "tmva". Any other is refused."""
    if is_url(path):
        return "root"
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise HepadError(f"{path}: it is a folder or a pipe; name files, or a pattern such as 'folder/*.root'")
        with Path(path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise HepadError(f"{path}: {error.strerror}; check the path") from None
    if not head:
        raise HepadError(f"{path}: it is empty (0 bytes); copy or make it again")
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            return name
    if head.startswith(b"PK\x03\x04"):
        return _archive_format(path)
    if b"<MethodSetup" in (_unpacked_head(path) if head.startswith(GZIP) else head):
        return "tmva"
    for signatures, message in _IMPOSTORS.items():
        if head.lstrip().lower().startswith(signatures):
            raise HepadError(f"{path}: {message}")
    if b"\0" in head:
        raise HepadError(f"{path}: it is not ROOT, HDF5, Parquet, NumPy or text; check that this is the right file")
    return "csv"


def _unpacked_head(path: str) -> bytes:
    with damage_reported(path), gzip.open(path) as file:
        return file.read(_HEAD_BYTES)


def _archive_format(path: str) -> str:
    with damage_reported(path), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if MODEL_HEADER in members:
        return "model"
    if any(member.endswith(".npy") for member in members):
        return "npy"
    raise HepadError(f"{path}: it is a spreadsheet or a zip archive; save it as CSV, or unpack it")


def open_source(file: Input) -> Source:
    """Open the table in a file. Use the result in a `with` block, which closes it."""
    kind = format_of(file.path)
    if kind in MODEL_FORMATS:
        raise HepadError(f"{file.path}: it is a model, not a table; give it where a model is asked for")
    source = _READERS[kind](file.path)
    with ExitStack() as on_failure, damage_reported(file.path):
        on_failure.enter_context(source).open(file.tree)
        on_failure.pop_all()
    return source
