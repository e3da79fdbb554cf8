"""Fit and score the paper's ensemble on one core, in turn with this checkout of hepad and with another."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import PROJECT, environment_of, use_one_core, weak_task

# Each checkout runs this in a process of its own. The first fit compiles or loads the kernels.
TIMED = """
import sys, time, numpy as np, hepad
X, y, test = np.load(sys.argv[1]).values()
hepad.HGBDT(members=1, random_state=0, n_jobs=1).fit(X[::50], y[::50]).predict_proba(test[:100])
start = time.process_time()
bdt = hepad.HGBDT(members=int(sys.argv[2]), random_state=0, n_jobs=1).fit(X, y)
bdt.predict_proba(test)
print(time.process_time() - start, bdt.n_trees_.mean())
"""


def measured(checkout: Path, rows: Path, members: int) -> list[float]:
    """Return the processor's seconds, and the trees of a member."""
    words = [sys.executable, "-c", TIMED, rows, str(members)]
    printed = subprocess.check_output(words, cwd=rows.parent, env=environment_of(checkout), text=True)
    return [float(word) for word in printed.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--members", type=int, default=10)
    parser.add_argument("--features", type=int, nargs="+", choices=[4, 14, 56], default=[4, 14, 56])
    parser.add_argument("--repeats", type=int, default=3, help="of which the quickest counts")
    options = parser.parse_args()
    use_one_core()
    checkouts = options.against, PROJECT
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.npz"
        for features in options.features:
            np.savez(rows, *weak_task(features)[:3])
            runs = [[measured(one, rows, options.members) for one in checkouts] for _ in range(options.repeats)]
            (theirs, their_trees), (ours, our_trees) = np.min(runs, axis=0)
            times = f"the other {theirs:.2f} s, this {ours:.2f} s: {theirs / ours:.2f}×"
            print(f"{features:2} features: {times}; {their_trees:.1f} and {our_trees:.1f} trees a member", flush=True)


if __name__ == "__main__":
    main()
