"""The store of a run over several inputs: each input's rows in a Parquet file, with its checksum beside it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.io.checkpoints import Checkpoints
from hepad.io.formats import open_source
from hepad.io.inputs import Input
from hepad.io.outputs import atomic
from hepad.io.writer import table_writer
from hepad.pipelines.job import Chunk, Plan

FileRows = tuple[Plan, Iterable[Chunk | HepadError]]
"""One input, and the results of its tasks. They come one at a time, so that they need not fit in memory."""


class Parts:
    """A `Store` in `folder`. Its results are the paths of the parts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._checksums = Checkpoints(folder)

    def load(self, name: str) -> Path | None:
        """Return the part that is stored under `name`, or None if it is absent or damaged."""
        part = self._folder / f"{name}.parquet"
        try:
            return part if _checksum(part) == self._checksums.load(name) else None
        except OSError:
            return None

    def save(self, name: str, result: FileRows) -> Path | HepadError:
        """Store an input's rows under `name`. If it turns out bad, store nothing and return its fault."""
        part = self._folder / f"{name}.parquet"
        try:
            with atomic([part], shared=True) as (draft,):
                _write_part(draft, *result)
                checksum = _checksum(draft)
        except _BadInput as bad:
            return bad.args[0]
        self._checksums.save(name, checksum)
        return part


def read_part(part: Path, plan: Plan) -> Iterator[Chunk]:
    """Yield the counts, and then the rows, that the `part` holds for the input of this `plan`."""
    with open_source(Input(str(part))) as source:
        tallies = Counter[str](source.provenance[0]["tallies"])
        yield Chunk(plan.empty.columns, source.cutflow or plan.empty.cutflow, tallies)
        for start in range(0, source.rows, plan.traits.step):
            columns = source.read(list(plan.empty.columns), start, start + plan.traits.step)
            yield plan.empty._replace(columns=columns)


def _write_part(draft: Path, plan: Plan, chunks: Iterable[Chunk | HepadError]) -> None:
    cutflow = plan.empty.cutflow
    tallies = Counter[str]()
    with table_writer(draft, ".parquet", plan.empty.columns) as writer:
        for chunk in chunks:
            if isinstance(chunk, HepadError):
                raise _BadInput(chunk)
            writer.append(chunk.columns)
            cutflow += chunk.cutflow
            tallies += chunk.tallies
        writer.finish(provenance.record("part", tallies=tallies), cutflow)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _BadInput(Exception):
    """Tells an input's fault, which may be skipped, from a failure to write, which may not."""
