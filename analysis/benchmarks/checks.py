"""The share of each command's time that the checks of its inputs take, on a million rows."""

import cProfile
import io
import pstats
import tempfile
from contextlib import chdir, redirect_stdout

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import spectrum, use_one_core

from hepad.cli.main import run

COMMANDS = [
    "split --input all.parquet --inject 1000 --output .",
    "train --data data.root --template template.root --output model.hepad --jobs 1",
    "score --model model.hepad --input other.parquet --output scores.root --jobs 1",
    "evaluate --input scores.root",
    "search --input all.parquet --classifier hgbdt --members 10 --output search --jobs 1",
]


def is_a_check(function: tuple[str, int, str]) -> bool:
    return any(part in function[0] for part in ("/checks/", "input_checks.py", "models/values.py", "effective.py"))


def share_of_checks(command: str) -> tuple[float, float]:
    """The seconds in all, and the share of those that pass in calls from other code into the checks."""
    with cProfile.Profile() as profile, redirect_stdout(io.StringIO()):
        run([*command.split(), "--force"])
    stats = pstats.Stats(profile)
    calls = [callers.items() for function, (*_, callers) in stats.stats.items() if is_a_check(function)]
    seconds = sum(times[3] for items in calls for caller, times in items if not is_a_check(caller) and caller[0] != "~")
    return stats.total_tt, seconds / stats.total_tt


def main() -> None:
    use_one_core()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for rows in (100_000, 1_000_000):  # the first round also loads the libraries
            table = spectrum(2 * rows) | {"event": np.arange(2 * rows), "label": np.arange(2 * rows) % 50 == 0}
            for name, part in (("all", slice(rows)), ("other", slice(rows, None))):
                pq.write_table(pa.table({key: values[part] for key, values in table.items()}), f"{name}.parquet")
            for command in COMMANDS:
                seconds, share = share_of_checks(command)
                print(
                    f"{rows:9,} rows, {command.split()[0]:8} {seconds:5.1f} s, of which checks {share:.1%}", flush=True
                )


if __name__ == "__main__":
    main()
