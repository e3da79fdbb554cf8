"""Make data/spectrum.parquet, the table that `hepad demo` searches, from tables of simulated QCD and signal."""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hepad
from hepad.features.sets import FEATURE_SETS

COLUMNS = ["mjj", *FEATURE_SETS["baseline"]]
BACKGROUND_ROWS, SIGNAL_ROWS = 30_000, 160


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("background", help="QCD over the whole spectrum")
    parser.add_argument("signal")
    parser.add_argument("output")
    options = parser.parse_args()
    background = hepad.read_table(options.background, columns=COLUMNS)[:BACKGROUND_ROWS]
    signal = hepad.read_table(options.signal, columns=COLUMNS)[:SIGNAL_ROWS]
    order = np.random.default_rng(0).permutation(BACKGROUND_ROWS + SIGNAL_ROWS)
    columns = {name: np.r_[background[name].to_numpy(), signal[name].to_numpy()][order] for name in COLUMNS}
    packing = {"compression": "zstd", "compression_level": 19, "use_dictionary": False, "use_byte_stream_split": True}
    pq.write_table(pa.table(columns), options.output, **packing)


if __name__ == "__main__":
    main()
