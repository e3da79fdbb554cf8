"""Write simulated dijet events in the shape of CMS's NanoAOD. It made nano.root, which search.toml reads.

    python analysis/nanoaod/make_file.py QCD_TABLE SIGNAL_TABLE nano.root

The tables are feature tables of the simulation that data/README.md describes. The two hard jets of each event are
simulated. The trigger bit, the jet id, the soft third jets and the event numbers are made up, to give the cuts work.
nano.root has 50,000 QCD events above 2800 GeV, and 150 of W'(3500) -> X(500) Y(100).
"""

import argparse
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

import hepad

LEAST_MJJ = 2800
JETS = ("light", "heavy")


def rounded(values, bits=10):
    """Keep as few bits of the mantissa as NanoAOD does, which is what makes its files small."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2 ** (bits + 1)) / 2 ** (bits + 1), exponent).astype(np.float32)


def fat_jets(table, rng):
    """Return each event's jets in order of pT. NanoAOD's τN are divided by the jet's pT and its radius, here 1."""

    def both(column):
        return np.column_stack([table[f"{jet}_{column}"].to_numpy() for jet in JETS])

    rows, hard = len(table), {name: both(name) for name in ("pt", "eta", "phi", "mass")}
    hard |= {f"tau{n}": both(f"tau{n}_b1") / hard["pt"] for n in (1, 2)}
    spans = {"pt": (170, 290), "eta": (-2.4, 2.4), "phi": (-np.pi, np.pi), "mass": (10, 60)}
    spans |= {"tau1": (0.1, 0.2), "tau2": (0.05, 0.1)}
    fields = {name: rounded(np.column_stack([hard[name], rng.uniform(*spans[name], rows)])) for name in hard}
    fields["jetId"] = rng.choice(np.uint8([0, 6]), (rows, 3), p=[0.005, 0.995])
    exists = np.column_stack([np.ones((rows, 2), bool), rng.random(rows) < 0.1])
    jets = ak.unflatten(ak.zip({name: values[exists] for name, values in fields.items()}), exists.sum(axis=1))
    return jets[ak.argsort(jets.pt, ascending=False)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("qcd", "signal", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--qcd-events", type=int, default=50_000)
    parser.add_argument("--signal-events", type=int, default=150)
    options = parser.parse_args()

    rng, parts = np.random.default_rng(0), []
    names = [f"{jet}_{name}" for jet in JETS for name in ("pt", "eta", "phi", "mass", "tau1_b1", "tau2_b1")]
    for path, rows in ((options.qcd, options.qcd_events), (options.signal, options.signal_events)):
        parts.append(hepad.read_table(path, columns=[*names, "label"], cut=f"mjj > {LEAST_MJJ}")[:rows])
    table = ak.concatenate(parts)
    table, numbers = table[rng.permutation(len(table))], np.arange(len(table))
    branches = {
        "run": (numbers // 10_000 + 100).astype(np.uint32),
        "luminosityBlock": (numbers % 10_000 // 100 + 1).astype(np.uint32),
        "event": numbers.astype(np.uint64),
        "HLT_PFHT1050": rng.random(len(table)) < 0.98,
        "isSignal": table.label.to_numpy() > 0,
        "FatJet": fat_jets(table, rng),
    }
    with uproot.recreate(options.output, compression=uproot.LZMA(9)) as file:
        file.mktree("Events", branches)


if __name__ == "__main__":
    main()
