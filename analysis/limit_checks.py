"""Limits on the two-prong signal in simulated QCD: their time, their gain, and what other programs make of the exports.

The simulation has one signal mass. The other masses are that sample with its mjj scaled, and its jets as they are.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyhf_reader
from datacard_reader import Card
from hepdata_validator.full_submission_validator import FullSubmissionValidator

import hepad
from hepad.core.toml import toml_text
from hepad.features.sets import FEATURE_SETS

MASSES = (3100, 3300, 3500, 3700, 3900)


def write_inputs(options: argparse.Namespace, folder: Path) -> Path:
    """Write each mass with two varied weights and two varied tables, and return the limit's config."""
    table = hepad.read_table(options.signal, columns=["mjj", *FEATURE_SETS["baseline"]])
    columns, signals = {name: np.asarray(table[name]) for name in table.fields}, []
    tilt = 0.2 * (columns["heavy_tau21_b1"] - 0.1)
    for mass in options.masses:
        for name, scale in (("", 1), ("_down", 0.98), ("_up", 1.02)):
            moved = {key: columns[key] * scale for key in ("light_mass", "delta_mass")}
            moved |= {"mjj": columns["mjj"] * scale * mass / 3500, "shower_down": 1 - tilt, "shower_up": 1 + tilt}
            pq.write_table(pa.table(columns | moved), folder / f"signal_{mass}{name}.parquet")
        signals.append({"table": f"signal_{mass}.parquet", "mass": mass, "generated": len(table)})
        signals[-1]["theory"] = round(1.2 * float(np.exp((3500 - mass) / 330)), 3)  # made up, to draw a curve
        signals[-1]["varied"] = {"jet_scale": {side: f"signal_{mass}_{side}.parquet" for side in ("down", "up")}}
    systematics = [{"name": "luminosity", "rate": 0.016}]
    systematics.append({"name": "shower", "weight": {"down": "shower_down", "up": "shower_up"}})
    search = {"input": str(options.background.absolute()), "experiment": "Pythia 8 + Delphes", "sqrt_s": 13000}
    (folder / "search.toml").write_text(toml_text(search))
    limit = {"search": "search.toml", "luminosity": 138, "signal": signals, "systematic": systematics}
    (folder / "limit.toml").write_text(toml_text(limit))
    return folder / "limit.toml"


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compare(point: dict, folder: Path) -> str:
    """Return the largest relative difference of the six limits, and that of Z, for pyhf and for the card."""
    ours = np.array([point["fixed_efficiency"]["observed"], *point["fixed_efficiency"]["expected"]])
    of_pyhf = pyhf_reader.results(json.loads((folder / "workspace.json").read_text()), ours)
    of_card = Card(folder / "datacard.txt").results(ours / (unit := point["datacard_unit"]))
    return "; ".join(
        f"{name} {np.abs(np.r_[observed, expected] * scale / ours - 1).max():.2%}, Z {z:.4f}"
        for name, scale, (observed, expected, z) in (("pyhf", 1, of_pyhf), ("card", unit, of_card))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--background", "--signal", "--output"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--masses", type=int, nargs="+", default=MASSES)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    config, output = write_inputs(options, options.output), options.output / "limit"

    wall, cpu = time.perf_counter(), cpu_seconds()
    result = hepad.limit(config, output=output, jobs=options.jobs)
    print(f"The limits: {time.perf_counter() - wall:.0f} s, {cpu_seconds() - cpu:.0f} CPU s", flush=True)
    result.write(output, force=True)
    wall, cpu, events = time.perf_counter() - wall, cpu_seconds() - cpu, result.cutflow.steps["all"].events
    trainings = len(list((output / "injections").glob("*.json")))
    print(f"{events:,} events, {trainings} injections, with the files: {wall:.0f} s, {cpu:.0f} CPU s")
    for point in json.loads((output / "limit.json").read_text())["points"]:
        median, inclusive = point["expected"][2], point["inclusive_expected"]
        print(
            f"{point['mass']:g}: observed {point['observed']:.3f}, expected {median:.3f}, inclusive {inclusive:.3f} fb,"
            f" gain {inclusive / median:.2f}, cut {point['cut']}, Z {point['local_z']:.4f}"
        )
        print("    " + compare(point, output / "fits" / point["name"]), flush=True)
    print("hepdata-validator passes:", FullSubmissionValidator().validate(archive=str(output / "hepdata.zip")))


if __name__ == "__main__":
    main()
