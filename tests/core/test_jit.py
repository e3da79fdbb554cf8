import os
import subprocess
import sys

import kernel_results
import numpy as np
import pytest


@pytest.mark.slow
def test_a_plain_processor_gives_our_results_and_compiles_once_into_files_of_its_own(tmp_path):
    def compiled(*words, **more):
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"} | more
        out = subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=os.environ | settings, text=True)
        return {line for line in out.splitlines() if "saved to" in line}

    names = ("plain.npz", "again.npz")
    first, second = (compiled(kernel_results.__file__, name, NUMBA_CPU_NAME="generic") for name in names)
    assert (len(first) > 10, second) == (True, set())
    with np.load(tmp_path / "plain.npz") as plain, np.load(tmp_path / "again.npz") as again:
        np.testing.assert_equal(dict(plain), dict(again))  # kernels from the cache round as fresh ones do
        kernel_results.assert_alike(plain, kernel_results.results())
    own = compiled(
        "-c", "import numpy, hepad.learners.trees.binning as b; b.bin_columns(numpy.eye(2), b.edge_table([[0]] * 2))"
    )
    assert own
    assert not own & first
