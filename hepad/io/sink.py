"""The one interface of all writers."""

from abc import ABC, abstractmethod
from pathlib import Path

from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.core.provenance import Record


class Sink(ABC):
    @abstractmethod
    def __init__(self, path: Path, tree: str, empty: Columns, counters: dict[str, str]) -> None:
        """`empty` gives the columns and their types. `counters` names the ROOT branch with each list's length."""

    @abstractmethod
    def append(self, columns: Columns) -> None: ...

    @abstractmethod
    def describe(self, record: Record, cutflow: CutFlow) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
