"""The time and memory of `hepad search` on three eras, five backgrounds and three categories, against the rows.

The data have 60% of the rows. Each size runs as a whole command on one core, with and without four features.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hepad.core.toml import toml_text

FEATURES = ["a", "b", "c", "d"]


def write_table(path: Path, rows: int, seed: int, *, is_simulated: bool) -> str:
    rng = np.random.default_rng(seed)
    columns = {"mjj": 2000 + rng.exponential(700, rows), "nb": rng.choice(3, rows, p=[0.8, 0.18, 0.02])}
    columns |= {name: rng.normal(size=rows).astype(np.float32) for name in FEATURES}
    if is_simulated:
        columns["genWeight"] = rng.choice([-1.0, 1.0], rows, p=[0.1, 0.9])
    pq.write_table(pa.table(columns), path)
    return path.name


def write_analysis(folder: Path, rows: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    in_era, in_sample = rows // 5, 2 * rows // 25
    eras, backgrounds = [], []
    for k in range(3):
        name = write_table(folder / f"data_{k}.parquet", in_era, k, is_simulated=False)
        eras.append({"name": str(2016 + k), "input": name, "luminosity": 40})
    for k in range(5):
        name = write_table(folder / f"simulation_{k}.parquet", in_sample, 10 + k, is_simulated=True)
        size = {"cross_section": in_era / 200, "generated": 0.8 * in_sample}
        backgrounds.append({"table": name, "process": f"Process {k}"} | size)
    categories = {f"{count} tags": f"nb == {count}" for count in range(3)}
    config = {"range": [2900, 4100], "category": categories, "era": eras, "background": backgrounds}
    (folder / "analysis.toml").write_text(toml_text(config))
    return folder / "analysis.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 2_000_000])
    options = parser.parse_args()
    for rows in options.rows:
        config = write_analysis(options.output / str(rows), rows)
        for features in ("none", ",".join(FEATURES)):
            words = ["search", config, "--features", features, "--jobs", "1", "--output", config.with_name("out")]
            process = subprocess.Popen([sys.executable, "-m", "hepad", *words, "--force"], stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                sys.exit("the search failed")
            seconds = used.ru_utime + used.ru_stime
            print(f"{rows:,} rows, features {features}: {seconds:.1f} CPU s, {used.ru_maxrss / 1e6:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
