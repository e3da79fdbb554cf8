"""Run a function on many tasks, and keep each result, so that an interrupted run goes on where it stopped."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hepad.core import provenance
from hepad.core.cache import CachedMap
from hepad.core.parallel import map_on_workers
from hepad.io.checkpoints import Checkpoints


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, help="the number of cores, by default all")
    parser.add_argument("--output", type=Path, default=Path("results/spectrum"), help="where finished toys are kept")


def run_all(function: Callable[[Any], dict], tasks: Sequence[Any], options: argparse.Namespace) -> list[dict]:
    """Return each task's result, in JSON's types. A change of hepad or of the scripts voids the stored ones."""
    script = Path(inspect.getfile(function))
    family = script.parent.glob(f"{script.stem.partition('_')[0]}_*.py")  # such as all spectrum_*.py
    scripts = provenance.digest([path.read_text() for path in sorted(family)])
    keys = [(scripts, function.__name__, task) for task in tasks]
    work = CachedMap(tasks, keys, Checkpoints(options.output))
    return work.run(partial(map_on_workers, function, jobs=options.jobs, scheduler=None))
