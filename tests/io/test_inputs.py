import json
from pathlib import Path

import pytest

from hepad import HepadError
from hepad.io.inputs import Input, expand
from hepad.io.luminosity import LuminosityMask

URL = "root://eos.example//store/c.root"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d").mkdir()
    for name in ("d/b.root", "d/a.root", "x[1].root"):
        Path(name).touch()


def test_globs_sort_and_real_names_win():
    assert expand(["x[1].root", "d/*.root:t", URL], "Events") == [
        *(Input("x[1].root", "Events"), Input("d/a.root", "t"), Input("d/b.root", "t"), Input(URL, "Events"))
    ]


def test_a_list_as_people_type_it():
    Path("d/files.txt").write_text(f'\ufeff# 2018\r\n\r\n  b.root \r\n"d/a.root",\r\n{URL}', encoding="utf-8")
    assert [file.path for file in expand("d/files.txt")] == ["d/b.root", "d/a.root", URL]


def test_a_text_table_is_no_list():
    Path("table.txt").write_text("x y\n1 2\n")
    assert expand("table.txt") == [Input("table.txt")]


@pytest.mark.parametrize(
    "entry",
    [
        {"files": {"d/a.root": "t"}},
        {"files": ["d/a.root"], "treename": "t", "metadata": {"xsec": 1}},
        {"files": {"d/a.root": {"object_path": "t", "steps": [[0, 5]]}}},
        ["d/a.root:t"],
    ],
)
def test_filesets(entry):
    Path("set.json").write_text(json.dumps({"qcd": entry}))
    assert expand("set.json") == [Input("d/a.root", "t", "qcd")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ('{"a": {"file": []}}', "not a coffea fileset"),
        ('{"a": [], "a": []}', "twice"),
        ("{}", "no files"),
    ],
)
def test_bad_filesets(text, cause):
    Path("set.json").write_text(text)
    with pytest.raises(HepadError, match=cause):
        expand("set.json")


def test_no_match_and_repeats_are_refused():
    with pytest.raises(HepadError, match="no file matches"):
        expand("*.h5")
    for again in ("./d/../d/a.root", "d/a.root:Events"):
        with pytest.raises(HepadError, match="twice"):
            expand(["d/*.root", again])
    assert len(expand(["d/a.root:signal", "d/a.root:background"])) == 2


def test_a_mask_with_a_slip_of_syntax_gets_its_line():
    Path("golden.json").write_text('{\n"1": [[1, 5]]\n"2": [[1, 5]]}')
    with pytest.raises(HepadError, match=r"golden\.json: it is no luminosity mask.*line 3"):
        LuminosityMask.read("golden.json")
