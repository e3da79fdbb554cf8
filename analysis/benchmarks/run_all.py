"""Run every benchmark that has a peer, one after another. It takes about an hour, and the machine should be idle."""

import shutil
import subprocess
import sys
from pathlib import Path

NAMES = ["subjettiness", "observables", "features", "training", "scoring", "search", "cores", "tmva", "svm"]

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        if name == "tmva" and not shutil.which("root"):
            print("left out: ROOT is not on the PATH")
        elif subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
