"""How time and peak memory grow with the size of the input. Each step runs in a process of its own. For Linux.

`growth` runs each command on a table, on ten times its rows, and on ten times its features. `hgbdt` and `svm` fit one
classifier to as many rows as you give.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import resonance, spectrum, write_events

_FITS = {
    "hgbdt": """
import numpy as np, hepad
rng = np.random.default_rng(0)
X = rng.standard_normal(({rows}, 4), np.float32)
y = np.arange({rows}) % 3 == 0
X[:{rows} // 500 : 3] += 2
hepad.HGBDT(random_state=0, n_jobs=1).fit(X, y)
""",
    "svm": """
import hepad
from hepad.studies.toy import toy
hepad.SVMHint(C=1, gamma=1, random_state=0, n_jobs=1).fit(*toy({rows}))
""",
}
_FEW, _MANY = 5, 50
_TAUS = {_FEW: "--n 1 2 3 --beta 1", _MANY: ""}  # 6 and 54 of them
_COMMANDS = [
    "features --input events.h5 --output features.root {taus} --jobs 1",
    "inspect labelled.parquet",
    "split --input labelled.parquet --inject 100 --no-window --output .",
    "train --data data.root --template template.root --no-window --features {names} --output m.hepad --jobs 1",
    "score --model m.hepad --input labelled.parquet --output scores.root --jobs 1",
    "evaluate --input scores.root --no-window --output sic.png",
    "export --model m.hepad --to cpp --output exported",
    "search search.toml --output search --jobs 1",
    "limit limit.toml --output limit --jobs 1",
]
_SEARCH = 'input = ["data.parquet"]\nfeatures = "{names}"\nwindow = [3300, 3700]\nmembers = 10\n'
_LIMIT = (
    'search = "search.toml"\nluminosity = 138\n[[signal]]\ntable = "signal.parquet"\nmass = 3500\ngenerated = 5000\n'
)


def measure(folder: str, *words: str) -> tuple[float, float]:
    """The seconds of processor time and the peak memory in MB of one run of Python."""
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            said.seek(0)
            sys.exit(said.read())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_inputs(folder: Path, rows: int, features: int) -> str:
    """Write tables of independent rows, a tenth as many events, and configs. Return the features' names."""
    write_events(folder / "events.h5", rows // 10)
    names = ["mjj", *(f"x{k}" for k in range(features))]
    data, signal = (
        pa.table(list(columns.values())[: len(names)], names)
        for columns in (spectrum(rows, "extended3"), resonance(2000))
    )
    pq.write_table(data, folder / "data.parquet")
    pq.write_table(signal, folder / "signal.parquet")
    labels = pa.array(np.repeat([0, 1], [len(data), len(signal)]))
    pq.write_table(pa.concat_tables([data, signal]).append_column("label", labels), folder / "labelled.parquet")
    (folder / "search.toml").write_text(_SEARCH.format(names=",".join(names[1:])))
    (folder / "limit.toml").write_text(_LIMIT)
    return ",".join(names[1:])


def run_commands(rows: int, features: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
            names = apart.submit(write_inputs, Path(folder), rows, features).result()
        used = []
        for command in _COMMANDS:
            words = command.format(names=names, taus=_TAUS[features]).split()
            used.append(measure(folder, "-m", "hepad", *words))
            print(f"{words[0]}, {rows:,} × {features}: {_cell(*used[-1])}", file=sys.stderr, flush=True)
        return used


def _cell(seconds: float, memory: float) -> str:
    return f"{seconds:.1f} s, {memory:,.0f} MB"


def growth(rows: int) -> None:
    """Print a table in Markdown. On the first run after an install, its first column includes compilation."""
    sizes = [(rows, _FEW), (10 * rows, _FEW), (rows, _MANY)]
    columns = [run_commands(*size) for size in sizes]
    print("| Command |", " | ".join(f"{rows:,} rows, {features} features" for rows, features in sizes), "|")
    print("|---" * (1 + len(sizes)) + "|")
    for command, *cells in zip(_COMMANDS, *columns, strict=True):
        print(f"| `{command.split()[0]}` |", " | ".join(_cell(*cell) for cell in cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["growth", *_FITS])
    parser.add_argument("rows", type=int, nargs="?", default=20_000)
    options = parser.parse_args()
    if options.case == "growth":
        growth(options.rows)
    else:
        seconds, memory = measure(".", "-c", _FITS[options.case].format(rows=options.rows))
        print(f"{options.case}, {options.rows:,} rows: {_cell(seconds, memory)}")


if __name__ == "__main__":
    main()
