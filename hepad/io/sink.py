"""The one interface of all writers."""

from abc import ABC, abstractmethod
from pathlib import Path

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.provenance import Record


class Sink(ABC):
    """A table that is being written in one format."""

    @abstractmethod
    def __init__(self, path: Path, tree: str, empty: Columns, counters: dict[str, str]) -> None:
        """Start the file. `empty` gives the columns and types, and `counters` the ROOT branch with a list's length."""

    @abstractmethod
    def append(self, columns: Columns) -> None:
        """Write more rows, whose columns have the types of `empty`."""

    @abstractmethod
    def describe(self, record: Record, cutflow: CutFlow) -> None:
        """Store the provenance and the cut flow, after the last rows."""

    @abstractmethod
    def close(self) -> None:
        """Complete the file."""
