"""Tables with a row for each bin, and bins whose numbers cannot be taken as they are."""

import json

import hist
import numpy as np
import pytest
import uproot
from support import reference, write_tree

import hepad
from hepad import HepadError
from hepad.cli.main import run
from hepad.io.histogram import histogram_of

COLUMNS = ("low", "high", "count")
TABLE = {"low": [1.0, 2, 4], "high": [2.0, 4, 8], "count": [5.0, 0, 7]}


def read(given, columns=COLUMNS):
    return histogram_of(given, None, "data", columns)


def of_text(tmp_path, text, columns=COLUMNS):
    (path := tmp_path / "bins.csv").write_text(text.replace(" ", "\n"))
    return read(path, columns)


def of_centres(centres):
    return read({"m": np.array(centres, float), "n": np.ones(len(centres))}, ("m", "m", "n"))


def weighted(values, variances):
    histogram = hist.Hist.new.Reg(len(values), 0, len(values)).Weight()
    histogram.view().value, histogram.view().variance = values, variances
    return histogram


def test_a_table_of_any_format_gives_its_bins(tmp_path):
    write_tree(tmp_path / "bins.root", {name: np.array(column) for name, column in TABLE.items()})
    text = of_text(tmp_path, "Count;Low;High 7;4;8,0 5;1;2 0;2;4")
    for found in (read(TABLE), read(tmp_path / "bins.root"), text):
        assert (found.edges.tolist(), found.values.tolist(), found.notes) == ([1, 2, 4, 8], [5, 0, 7], ())
        assert found.variances.tolist() == [5, 0, 7]


def test_errors_are_squared():
    assert read(TABLE | {"error": [3, np.nan, 2]}, (*COLUMNS, "error")).variances.tolist() == [9, 0, 4]


def test_gaps_missing_values_and_overflow_are_left_out_with_notes(tmp_path):
    found = of_text(tmp_path, "low,high,count 1,2,5 3,4,6 4,5, 5,6,8 6,inf,99")
    assert (found.edges.tolist(), found.values.tolist()) == ([1, 2, 3, 4, 5, 6], [5, 0, 6, 0, 8])
    assert found.is_used.tolist() == [True, False, True, False, True]
    assert ("overflow" in found.notes[0], found.notes[1].endswith("2 to 3, 4 to 5")) == (True, True)


def test_edges_that_differ_by_rounding_adjoin(tmp_path):
    assert of_text(tmp_path, "low,high,count 1,1.999,5 2,3.001,6 3,4,7").edges.tolist() == [1, 2, 3, 4]


def test_a_gap_in_one_file_is_a_gap_in_their_sum(tmp_path):
    (tmp_path / "a.csv").write_text("low,high,count\n1,2,5\n2,3,6\n3,4,7")
    (tmp_path / "b.csv").write_text("low,high,count\n1,2,1\n3,4,1")
    found = read([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert (found.values.tolist(), found.is_used.tolist(), len(found.notes)) == ([6, 0, 8], [True, False, True], 1)


@pytest.mark.parametrize(
    ("centres", "edges", "gaps"),
    [
        ([15, 25, 35], [10, 20, 30, 40], 0),
        ([15, 25, 35, 55, 65, 75], [10, 20, 30, 40, 50, 60, 70, 80], 1),
        ([15, 25, 35, 45, 55, 75, 105, 135], [10, 20, 30, 40, 50, 60, 90, 120, 150], 0),
        ([1.17, 1.5, 1.83, 2.17, 2.5], 1 + np.arange(6) / 3, 0),
        ([10, 11, 14.5], [9.5, 10.5, 12.75, 16.25], 0),
    ],
)
def test_centres_alone_give_edges(centres, edges, gaps):
    found = of_centres(centres)
    assert found.edges == pytest.approx(edges, abs=0.01)
    assert ((~found.is_used).sum(), "centres alone" in found.notes[0]) == (gaps, True)


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("low,high,counts 1,2,5 2,3,6", COLUMNS, "no column 'count'; did you mean 'counts'"),
        ("low,high,count 1,2,5", COLUMNS, "fewer than two bins"),
        ("low,high,count 1,3,5 2,4,6", COLUMNS, "from 1 to 3 and from 2 to 4 overlap"),
        ("low,high,count 1,2,5 2,3,6", ("high", "low", "count"), "from 2 to 1 has no width"),
        ("low,high,count 1,2,5 2,3,6", ("low", "high", "high"), "named for two things"),
        ("low,high,count 1,2,5 ,3,6", COLUMNS, "row 2 .* has no mass"),
        ("low,high,count 1,2,a 2,3,b", COLUMNS, "'count' does not hold one number"),
        ("low,high,count 1,2,5.5 2,3,1e308", COLUMNS, "not a finite number"),
        ("low,high,count 1,2,5 2,3,inf", COLUMNS, "not a finite number"),
        ("low,high,count 1,2,5 2,3,-1", COLUMNS, "a bin is negative, at 2 to 3.*give each bin's error"),
        ("low,high,count,e 1,2,5,-1 2,3,6,-1", (*COLUMNS, "e"), "negative errors"),
        ("m,n 1,5 1,6 2,7", ("m", "m", "n"), "two bins are at 1"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, columns, cause):
    with pytest.raises(HepadError, match=rf"bins\.csv: .*{cause}"):
        of_text(tmp_path, text, columns)


def test_a_template_without_the_columns_holds_events():
    assert histogram_of({"m": [1.0, 2.0]}, None, "template", COLUMNS) is None
    assert histogram_of(TABLE, None, "template", COLUMNS).values.sum() == 12


def test_a_table_of_bins_without_the_option_gets_it_as_the_remedy():
    with pytest.raises(HepadError, match=r'its rows seem to be bins.*`bins="low,high,count"`'):
        hepad.search(TABLE)


def test_errors_that_are_all_zero_are_those_of_counts():
    found = read(weighted([5, 0, 7], 0), None)
    assert (found.variances.tolist(), "all 0" in found.notes[0]) == ([5, 0, 7], True)


@pytest.mark.parametrize("scale", [1, 3, 1 / 137])
def test_bins_that_stopped_counting_are_left_out(tmp_path, scale):
    true_counts = np.array([3e7, 2.5e7, 2e7, 1.5e7, 1e7])
    values = scale * np.minimum(true_counts, 2**24)
    with uproot.recreate(tmp_path / "a.root") as file:
        file["h"] = weighted(values, scale**2 * true_counts)
    found = read(tmp_path / "a.root", None)
    assert found.is_used.tolist() == [False, False, False, True, True]
    assert "at 0 to 3 have stopped counting" in found.notes[0]


@pytest.mark.parametrize("values", [[3e7, 2e7, 2**24 + 1], [2.1e7, 2.1e7, 2.1e7, 2e7], [9, 9, 9, 4], [32767, 5, 1]])
def test_large_or_equal_counts_are_kept(values):
    assert read(weighted(values, values), None).is_used.all()


@pytest.mark.parametrize("name", ["atlas_750", "atlas_dijet_37fb", "cms_dimuon_2012", "lhcb_dijpsi", "lhcb_pc_all"])
def test_published_tables_are_read_as_they_are(name):
    path = reference(f"data/published/{name}.csv")
    rows = np.genfromtxt(path, delimiter=",", names=True)
    found = read(path, rows.dtype.names)
    assert (found.values.tolist(), found.notes) == (rows["count"].tolist(), ())


def test_the_command_finds_a_peak_in_a_table_of_bins_and_can_repeat_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    counts, edges = np.histogram(np.r_[100 + rng.exponential(35, 50_000), rng.normal(125, 1.5, 1500)], 80, (100, 180))
    np.savetxt("bins.csv", np.c_[edges[:-1], edges[1:], counts], delimiter=",", header="a,b,n", comments="")
    assert run(["search", "--input", "bins.csv", "--bins", "a,b,n", "--output", "first", "--jobs", "1"]) == 0
    found = json.loads((tmp_path / "first/result.json").read_text("utf-8"))
    assert found["candidates"][0]["mass"] == pytest.approx(125, abs=0.5)
    assert hepad.SearchConfig.read("first/search.toml").bins == ("a", "b", "n")
