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

    first, second = (compiled(kernel_results.__file__, "plain.npz", NUMBA_CPU_NAME="generic") for _ in range(2))
    assert (len(first) > 10, second) == (True, set())
    with np.load(tmp_path / "plain.npz") as plain:
        kernel_results.assert_alike(plain, kernel_results.results())
    own = compiled(
        "-c", "import numpy, hepad.learners.trees.binning as b; b.bin_columns(numpy.eye(2), b.edge_table([[0]] * 2))"
    )
    assert own
    assert not own & first
