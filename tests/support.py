"""What the tests share, other than fixtures."""

import importlib
import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
import uproot

PROJECT = Path(__file__).parent.parent
DATA = PROJECT / "data"
SAMPLES = PROJECT / "tests" / "samples"
REFERENCE = Path(os.environ.get("HEPAD_REFERENCE", PROJECT.parent / "shared"))


def reference(name):
    """A file of the reference samples, which are not part of the project."""
    if not (REFERENCE / name).exists():
        pytest.skip(f"the reference sample {name} is absent; HEPAD_REFERENCE names its folder")
    return REFERENCE / name


def _absent(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def optional_module(name):
    """Skips on a laptop that lacks it, and fails in CI."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return _absent(name)


def optional_program(name):
    return shutil.which(name) or _absent(name)


def run_in_root(body):
    """Run C++ in ROOT, and return the numbers that it hands to `put`."""
    put = 'auto put = [](double x) { printf("put %.17g\\n", x); };'
    includes = "".join(re.findall(r"^ *#include.*\n", body, re.MULTILINE))
    body = re.sub(r"#include.*", "", body)
    Path("check.C").write_text(f"{includes}void check() {{\n{put}\n{body}\n}}\n")
    result = subprocess.run(
        [optional_program("root"), "-l", "-b", "-q", "check.C"], capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, re.findall(".*(?:Error|Warning|error).*", result.stderr)) == (0, []), result.stderr
    return [float(value) for value in re.findall(r"^put (.*)", result.stdout, re.MULTILINE)]


def lhco_rows(path=DATA / "events.h5", stop=None):
    with h5py.File(path) as file:
        return file["df/block0_values"][:stop].astype(float)


def jagged(rows):
    slots = rows[:, :2100].reshape(len(rows), 700, 3)
    real = slots[..., 0] > 0
    return ak.unflatten(ak.zip(dict(zip(("pt", "eta", "phi"), slots[real].T, strict=True))), real.sum(axis=1))


def write_tree(path, branches, name="Events"):
    with uproot.recreate(path) as file:
        file.mktree(name, branches)
    return path


def write_pfnano(path, events):
    zeros, numbers = events.pt * 0, np.arange(len(events))
    extra = {"mass": zeros, "puppiWeight": zeros + 1, "charge": zeros, "d0": zeros}
    candidates = ak.values_astype(ak.zip({name: events[name] for name in events.fields} | extra), np.float32)
    ids = dict.fromkeys(("run", "luminosityBlock", "event"), numbers)
    scalars = dict.fromkeys(("genWeight", "MET_pt", "MET_phi", "rho"), numbers.astype(float))
    return write_tree(path, {"PFCands": candidates} | ids | scalars)


def write_rows(path, rows):
    with h5py.File(path, "w") as file:
        file["events"] = rows
    return path


def write_with_pandas(path, frame, key="df", **options):
    """Save a DataFrame as users do. pandas pickles its column names into the file, and PyTables warns of that.

    The warning is expected only here, so a test still fails if hepad itself makes PyTables pickle or unpickle.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "serializing objects with pickle")
        frame.to_hdf(path, key=key, **options)
    return path


def assert_same_columns(table, expected, names=None, rtol=0.0, atol=0.0):
    assert len(table) == len(expected)
    for name in names or expected.fields:
        got, wanted = ak.to_numpy(table[name]), ak.to_numpy(expected[name])
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


def two_classes(rows=4000, features=3, seed=0):
    """A problem that trees can learn, but not perfectly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, (X[:, 0] + X[:, 1] * X[:, -1] + rng.normal(size=rows) > 0.6).astype(int)
