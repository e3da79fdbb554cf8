"""Reading one-dimensional histograms."""

import hist
import numpy as np
import pytest
import uproot
from support import run_in_root

from hepad import HepadError
from hepad.io.histogram import histogram_of

EDGES, COUNTS = np.array([1.0, 2, 4, 8]), np.array([5.0, 0, 7])


def read(given, tree=None):
    return histogram_of(given, tree, "data")


def write(path, **histograms):
    with uproot.recreate(path) as file:
        file.update(histograms)
    return path


def test_every_kind_gives_its_bins_without_the_flows(tmp_path):
    filled = hist.Hist.new.Var(EDGES).Double().fill(np.repeat([0, 1.5, 5, 9], [3, 5, 7, 2]))
    path = write(tmp_path / "a.root", h=filled, **{"folder/g": filled})
    with uproot.open(path) as file:
        found = [read(one) for one in ((COUNTS, EDGES), filled, file["h"], f"{path}:h", f"{path}:folder/g")]
    for one in [*found, read(path, "h")]:
        assert [one.edges.tolist(), one.values.tolist(), one.variances.tolist()] == [[1, 2, 4, 8], [5, 0, 7], [5, 0, 7]]


@pytest.mark.slow
def test_a_weighted_th1_that_root_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_in_root(
        """TFile file("a.root", "recreate"); TH1F h("h", ";m [GeV]", 2, 10, 30);
        h.Fill(15, 2); h.Fill(15, 3); h.Fill(25, 0.5); h.Fill(99); h.Write();"""
    )
    found = read("a.root")
    assert (found.label, found.edges.tolist()) == ("m [GeV]", [10, 20, 30])
    assert (found.values.tolist(), found.variances.tolist()) == ([5, 0.5], [13, 0.25])


def test_the_histograms_of_several_files_are_added(tmp_path):
    paths = [write(tmp_path / f"{k}.root", h=(k * COUNTS, EDGES)) for k in (1, 2)]
    assert (read(paths).values.tolist(), len(read(paths).sources)) == ([15, 0, 21], 2)
    with pytest.raises(HepadError, match=r"3\.root: it holds no histogram with the bins of"):
        read([*paths, write(tmp_path / "3.root", h=(COUNTS, 2 * EDGES))])


def test_a_table_is_no_histogram(tmp_path):
    with uproot.recreate(path := tmp_path / "a.root") as file:
        file["cutflow"] = (COUNTS, EDGES)
        file.mktree("Events", {"m": COUNTS})
    assert [read(path), read({"m": COUNTS})] == [None, None]
    assert read(path, "cutflow").values.sum() == 12


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((EDGES, COUNTS), r"give \(counts, edges\)"),
        ((COUNTS, EDGES[::-1]), "ascending"),
        ((COUNTS, [1, 2, 3, np.inf]), "finite"),
        ((["a", "b", "c"], EDGES), "numbers"),
        ((0 * COUNTS, EDGES), "empty"),
        (([1, np.nan, 2], EDGES), "not a finite number"),
        (hist.Hist.new.Reg(3, 0, 1).Reg(3, 0, 1).Double(), "project it"),
        (hist.Hist.new.Reg(3, 0, 1).Mean(), "does not count events"),
        (hist.Hist.new.StrCat(["a", "b"]).Double(), "does not count events"),
    ],
)
def test_what_is_no_spectrum_is_refused(given, cause):
    with pytest.raises(HepadError, match=cause):
        read(given)


def test_a_wrong_name_gets_the_right_one(tmp_path):
    path = write(tmp_path / "a.root", signal=(COUNTS, EDGES), data=(COUNTS, EDGES))
    with pytest.raises(HepadError, match=r"no histogram 'dat'.*'data'"):
        read(f"{path}:dat")
