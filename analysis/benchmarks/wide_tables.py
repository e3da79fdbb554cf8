"""CPU seconds to write 1,000 rows of many columns, and the part of that which uproot takes to start the tree."""

import tempfile
import time
from pathlib import Path

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Columns
from hepad.core.cutflow import CutFlow
from hepad.io.writer import table_writer

ROWS = 1000


def seconds_to_write(path: Path, columns: Columns) -> tuple[float, float]:
    """Return the seconds to start the table, which for ROOT is uproot's `mktree`, and the seconds in all."""
    start = time.process_time()
    with table_writer(path, path.suffix, {name: values[:0] for name, values in columns.items()}) as writer:
        started = time.process_time()
        writer.append(columns)
        writer.finish(provenance.record("benchmark"), CutFlow.of(ROWS, {}))
    return started - start, time.process_time() - start


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for width in (3, 300, 1000, 3000):  # the first also loads the libraries
            table = {f"x{k}": rng.random(ROWS, np.float32) for k in range(width)}
            starting, root = seconds_to_write(Path(folder, "table.root"), table)
            _, parquet = seconds_to_write(Path(folder, "table.parquet"), table)
            print(f"{width} columns: ROOT {root:.1f} s, of which {starting:.1f} s to start; Parquet {parquet:.1f} s")
