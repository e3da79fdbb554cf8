"""The time of `hepad limit` on five masses with three systematics, for this checkout and for another one.

The simulation has one signal mass. The other masses are that sample with its mjj scaled, and its jets as they are.
Each checkout first sets the limit on one mass untimed, so that its kernels are compiled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import processor_timed, timed

import hepad
from hepad.core.toml import toml_text
from hepad.features.sets import FEATURE_SETS

MASSES = (3100, 3300, 3500, 3700, 3900)


def write_inputs(background: Path, signal: Path, folder: Path, masses=MASSES) -> Path:
    """Write each mass with two varied weights and two varied tables, and return the limit's config."""
    table = hepad.read_table(signal, columns=["mjj", *FEATURE_SETS["baseline"]])
    columns, signals = {name: np.asarray(table[name]) for name in table.fields}, []
    tilt = 0.2 * (columns["heavy_tau21_b1"] - 0.1)
    folder.mkdir(parents=True, exist_ok=True)
    for mass in masses:
        for name, scale in (("", 1), ("_down", 0.98), ("_up", 1.02)):
            moved = {key: columns[key] * scale for key in ("light_mass", "delta_mass")}
            moved |= {"mjj": columns["mjj"] * scale * mass / 3500, "shower_down": 1 - tilt, "shower_up": 1 + tilt}
            pq.write_table(pa.table(columns | moved), folder / f"signal_{mass}{name}.parquet")
        signals.append({"table": f"signal_{mass}.parquet", "mass": mass, "generated": len(table)})
        signals[-1]["theory"] = round(0.3 * float(np.exp((3500 - mass) / 330)), 3)  # made up, to draw a curve
        signals[-1]["varied"] = {"jet_scale": {side: f"signal_{mass}_{side}.parquet" for side in ("down", "up")}}
    systematics = [{"name": "luminosity", "rate": 0.016}]
    systematics.append({"name": "shower", "weight": {"down": "shower_down", "up": "shower_up"}})
    search = {"input": str(background.absolute()), "experiment": "Pythia 8 + Delphes", "sqrt_s": 13000}
    (folder / "search.toml").write_text(toml_text(search))
    limit = {"search": "search.toml", "luminosity": 138, "signal": signals, "systematic": systematics}
    (folder / "limit.toml").write_text(toml_text(limit))
    return folder / "limit.toml"


def run(checkout: Path, config: Path, *flags: str) -> dict:
    """Run the command of one checkout into an empty folder, and return its numbers."""
    output = config.with_name("limit")
    shutil.rmtree(output, ignore_errors=True)
    command = [sys.executable, "-m", "hepad", "limit", config.name, "--output", output.name, *flags]
    environment = os.environ | {"PYTHONPATH": str(checkout.absolute())}
    subprocess.run(command, cwd=config.parent, env=environment, check=True, stdout=subprocess.DEVNULL)
    return json.loads((output / "limit.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--background", "--signal", "--output"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--against", type=Path, help="the root of another checkout")
    parser.add_argument("--jobs", default="-1")
    options = parser.parse_args()
    warm_up = write_inputs(options.background, options.signal, options.output / "warm_up", [3500])
    config = write_inputs(options.background, options.signal, options.output / "timed")

    seconds = []
    for checkout in filter(None, (Path(__file__).parents[2], options.against)):
        run(checkout, warm_up, "--repeats", "3", "--jobs", options.jobs)
        cpu, (wall, result) = processor_timed(timed, run, checkout, config, "--jobs", options.jobs)
        medians = ", ".join(f"{point['expected'][2]:.3g}" for point in result["points"])
        print(f"{checkout}: {wall:.1f} s, {cpu:.0f} CPU s. Expected limits in fb: {medians}", flush=True)
        seconds.append(wall)
    if options.against:
        print(f"This checkout is {seconds[1] / seconds[0]:.2f} times as fast")


if __name__ == "__main__":
    main()
