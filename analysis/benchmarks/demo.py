"""The whole command `hepad demo` on all cores: the first run after an install, which compiles, and the second."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def processor_seconds() -> float:
    """Of all the processes that this one has started and waited for."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def run_demo(folder: Path, name: str, flags: list[str]) -> tuple[float, float, dict]:
    """Return the seconds on the clock and on the processors, and the best candidate. The caches are in `folder`."""
    caches = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "MPLCONFIGDIR": str(folder / "fonts")}
    command = [sys.executable, "-m", "hepad", "demo", "--output", name, "--json", *flags]
    start, used = time.perf_counter(), processor_seconds()
    done = subprocess.run(command, cwd=folder, env=os.environ | caches, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, processor_seconds() - used, json.loads(done.stdout)["candidates"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of both runs, each time with empty caches")
    parser.add_argument("--jobs", help="use this many cores")
    options = parser.parse_args()
    times: dict[str, list[float]] = {"first": [], "second": []}
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            for name, own in times.items():
                seconds, used, best = run_demo(Path(folder), name, ["--jobs", options.jobs] if options.jobs else [])
                own.append(seconds)
                found = f"{best['global_z']:.1f} sigma at {best['mass']:.0f} GeV, trusted: {best['trusted']}"
                print(f"{name:6} run {seconds:5.1f} s ({used:4.1f} s of processor time): {found}", flush=True)
    print("Medians:", ", ".join(f"{name} run {statistics.median(own):.1f} s" for name, own in times.items()))


if __name__ == "__main__":
    main()
