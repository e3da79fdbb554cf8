"""Whole search commands on two cores, in turn with this checkout of hepad and with another. It needs an idle Linux.

Start-up, figures and report count. Compiling does not: each checkout first runs a small search.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from common import PROJECT, environment_of, spectrum

CASES = ("histogram", "default", "extended3", "cores", "rows")
RANGE = ("--range", "2800", "5000")
QCD_CASES = {"default": (), "extended3": ("--features", "extended3", *RANGE)}


class Cost(NamedTuple):
    """Seconds by the clock and of the processor, and the memory of the largest process."""

    clock: float
    processor: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.clock:.2f} s ({self.processor:.2f} s of the processor, {self.megabytes:.0f} MB)"


class Search(NamedTuple):
    """One command."""

    name: str
    checkout: Path
    table: str
    flags: tuple[str, ...] = ()
    cores: int = 2

    def cost(self) -> Cost:
        cores = sorted(os.sched_getaffinity(0))[: self.cores]
        words = [sys.executable, "-m", "hepad", "search", "--input", self.table, *self.flags, "--output", "found"]
        options = {"env": environment_of(self.checkout), "preexec_fn": partial(os.sched_setaffinity, 0, cores)}
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, **options) as process:
                _, status, used = os.wait4(process.pid, 0)
            clock = time.perf_counter() - start
        if status:
            raise SystemExit(f"{self.checkout}: {' '.join(words)} has failed")
        return Cost(clock, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)


def compare(case: str, searches: list[Search], repeats: int) -> None:
    """Run the searches in turn, and print each one's median cost, with its ratio to the last one's."""
    costs = np.median([[search.cost() for search in searches] for _ in range(repeats)], axis=0)
    for search, cost in zip(searches, costs, strict=True):
        clock, processor, memory = cost / costs[-1]
        ratios = f"{clock:.2f}× the last by the clock, {processor:.2f}× by the processor, {memory:.2f}× in memory"
        print(f"{case}, {search.name}: {Cost(*cost)}" + ("" if search is searches[-1] else f": {ratios}"), flush=True)


def write_histogram(folder: Path) -> str:
    """Seven million dijets in 90 bins from 1.1 to 8 TeV, with no peak."""
    edges = np.geomspace(1100, 8000, 91)
    x = np.sqrt(edges[1:] * edges[:-1]) / 13_000
    shape = (1 - x) ** 10 / x**5 * np.diff(edges)
    with uproot.recreate(folder / "spectrum.root") as file:
        file["mjj"] = np.random.default_rng(0).poisson(7e6 * shape / shape.sum()).astype(float), edges
    return f"{folder / 'spectrum.root'}:mjj"


def write_rows(folder: Path, rows: int) -> str:
    """Another process makes them, since a command's peak memory starts from that of this one."""
    path = str(folder / f"{rows}.parquet")
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_rows, path, rows).result()
    return path


def _write_rows(path: str, rows: int) -> None:
    pq.write_table(pa.table(spectrum(rows)), path)


def run(case: str, options: argparse.Namespace, folder: Path) -> None:
    def both(table: str, flags: tuple[str, ...] = ()) -> list[Search]:
        return [Search("the other", options.against, table, flags), Search("this", PROJECT, table, flags)]

    if case == "histogram":
        compare(case, both(write_histogram(folder)), 5 * options.repeats)
    elif case == "rows":
        other, this = both(write_rows(folder, options.rows), RANGE)
        tenth = Search("this on a tenth", PROJECT, write_rows(folder, options.rows // 10), RANGE)
        compare(case, [other, tenth, this], options.repeats)
    elif case == "cores":
        qcd = str(options.qcd.resolve())
        compare(case, [Search(f"on {cores}", PROJECT, qcd, RANGE, cores) for cores in (1, 2)], options.repeats)
    else:
        compare(case, both(str(options.qcd.resolve()), QCD_CASES[case]), options.repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--qcd", type=Path, help="the simulated QCD, for the cases default, extended3 and cores")
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the case rows, which are made up")
    parser.add_argument("--repeats", type=int, default=1, help="of which the median counts; the histogram has 5 each")
    options = parser.parse_args()
    if options.qcd is None and {*QCD_CASES, "cores"} & set(options.cases):
        parser.error("these cases need --qcd")
    with tempfile.TemporaryDirectory() as name:
        small = write_rows(Path(name), 20_000)
        counted = ("--window", "3300", "3700", "--members", "7") if "default" in options.cases else RANGE
        Search("compiling", options.against, small, counted).cost()
        Search("compiling", PROJECT, small, RANGE).cost()
        for case in options.cases:
            run(case, options, Path(name))


if __name__ == "__main__":
    main()
