import re

import pytest

import hepad
from hepad.report.sentences import sentences


def test_masses_in_tev_keep_their_digits(table, quick):
    in_tev = {"mjj": table["mjj"] / 1000, "light_mass": table["a"] / 1000, "b": table["b"]}
    result = hepad.search(in_tev, **quick | {"features": "light_mass,b", "windows": [(3.3, 3.7)], "range": None})
    found = re.search(r"light_mass (0\.\d+) \((0\.\d+) to (0\.\d+)\)", " ".join(sentences(result)))
    assert list(map(float, found.groups())) == pytest.approx([0.3, 0.285, 0.315], abs=0.01)
