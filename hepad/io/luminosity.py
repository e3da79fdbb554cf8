"""A luminosity mask, such as CMS's golden JSON: the blocks of each run in which the detector worked."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from hepad.core.arrays import Array, Columns, Mask
from hepad.core.errors import HepadError
from hepad.core.provenance import digest

MASK = "luminosity mask"
"""How the name of a mask's step in a cut flow starts."""

_MAX_BYTES = 16 << 20
_BLOCKS = 1 << 32


def _checked_runs(pairs: Any) -> Any:
    """Return pairs of a run and its ranges of blocks, or raise `ValueError` if they are something else."""
    from pydantic import Field, StringConstraints, TypeAdapter  # slow to load, and most commands read no mask

    block: Any = Annotated[int, Field(strict=True, ge=0, lt=_BLOCKS)]
    run: Any = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}$")]
    return TypeAdapter(tuple[tuple[run, list[tuple[block, block]]], ...]).validate_python(pairs)


@dataclass(frozen=True)
class LuminosityMask:
    """A cut on `run` and `luminosityBlock`. A run and a block make one key; `firsts` to `lasts` are the good ones."""

    path: str
    digest: str
    firsts: Array = field(compare=False, repr=False)
    lasts: Array = field(compare=False, repr=False)

    names = ("run", "luminosityBlock")

    @classmethod
    def read(cls, path: str) -> Self:
        """Read a file of the form {"run": [[first block, last block], ...]}, in which both ends are included."""
        try:
            with Path(path).expanduser().open("rb") as file:
                if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                    raise HepadError(f"{path}: it is over the limit of 16 MiB for a {MASK}; check that it is one")
        except OSError as error:
            raise HepadError(f"{path}: {error.strerror}; check the path of this {MASK}") from None
        try:
            pairs = json.loads(content, object_pairs_hook=tuple)  # which keeps a run that is there twice
            runs = _checked_runs(pairs)
        except json.JSONDecodeError as error:
            raise HepadError(f"{path}: it is no {MASK}, as it is not valid JSON ({error}); mend that line") from None
        except (ValueError, RecursionError):
            raise HepadError(f'{path}: it is no {MASK}; write {{"run": [[first block, last block], ...]}}') from None
        ranges = sorted([int(run) * _BLOCKS + block for block in pair] for run, blocks in runs for pair in blocks)
        if not ranges or any(first > last for first, last in ranges):
            raise HepadError(f"{path}: a {MASK} needs ranges of blocks, each with its lower end first; mend it")
        firsts, lasts = np.array(ranges).T
        return cls(path, digest(ranges), firsts, np.maximum.accumulate(lasts))

    @property
    def text(self) -> str:
        """The name of its step in a cut flow."""
        return f"{MASK} {Path(self.path).name}"

    def __str__(self) -> str:
        return f"the {self.text}"

    def needs(self, name: str) -> bool:
        """Tell whether a table must have this one of `names`, as it must have both."""
        return True

    def has_run(self, run: int) -> bool:
        """Tell whether any block of this run is good."""
        return run in self.firsts // _BLOCKS

    def passes(self, columns: Columns, rows: int) -> Mask:
        """Return which of the `rows` of `columns` lie in a good block."""
        ids: Any = [np.nan_to_num(columns[name], nan=-1).astype(np.int64) for name in self.names]
        keys = ids[0] * _BLOCKS + ids[1]
        before = np.searchsorted(self.firsts, keys, side="right") - 1
        return (before >= 0) & (keys <= self.lasts[before])
