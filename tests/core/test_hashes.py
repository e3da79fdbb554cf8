import numpy as np

from hepad.core.hashes import row_hashes


def test_hashes_are_stable_in_any_type():
    ids = np.array([0, 5])
    assert row_hashes([ids])[0] == 0xE220A8397B1DCDAF  # the first number of SplitMix64 with the seed 0
    for kind in (np.uint32, np.float32, np.float64):
        np.testing.assert_array_equal(row_hashes([ids.astype(kind)]), row_hashes([ids]))
