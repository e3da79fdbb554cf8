from pathlib import Path

import numpy as np
import pytest
from search_calibration import background
from support import write_tree

import hepad
from hepad import HepadError, SearchConfig
from hepad.searches.config_file import config_text
from hepad.searches.settings import Settings


def read(text, folder, **changes):
    (folder / "search.toml").write_text(text)
    return SearchConfig.read(folder / "search.toml", **changes)


def test_a_file_and_keywords_give_one_config(tmp_path):
    text = 'input = "d.root"\nscan = [3100, 3500, 400, 400]\nfeatures = ["a", "b"]'
    text += '\nSqrt-S = 13600\nefficiencies = "0.1,0.01"'
    keywords = {"windows": np.array([[2900, 3300], [3300, 3700]]), "efficiencies": iter([0.01, 0.1]), "features": "a,b"}
    from_file, from_python = read(text, tmp_path), SearchConfig(table=tmp_path / "d.root", sqrt_s=13600, **keywords)
    assert Settings(from_file).deciding() == Settings(from_python).deciding()
    assert config_text(from_file) == config_text(from_python)
    assert from_file.table == [str(tmp_path / "d.root")]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"features": [["a"], ["b"]], "classifier": ["hgbdt", hepad.AnomalyBDT(learning_rate=0.3)], "members": 2},
        {"features": [["baseline"], ["a", "b"]], "template": "/t.root:other", "weight": 'w"\n', "tree": "T"},
        {
            "features": "a",
            "signal": ["/s.root"],
            "strengths": [2, 1],
            "toys": 3,
            "toy_sample": "/b.root",
            "blind": True,
        },
        {"classifier": hepad.Ensemble("forest", members=3), "windows": [(1.5, 2.25)], "sideband": 0.1, "seed": 4},
    ],
)
def test_the_written_config_repeats_the_search(tmp_path, settings):
    config = SearchConfig(table="/d.root", **settings)
    again = read(config_text(config), tmp_path)
    assert config_text(again) == config_text(config)
    assert [one.parameters().keys() for one in Settings(again).scorers] == [
        one.parameters().keys() for one in Settings(config).scorers
    ]
    assert [one.to_json()["classifier"] for one in Settings(again).scorers] == [
        one.to_json()["classifier"] for one in Settings(config).scorers
    ]
    assert [one.features for one in Settings(again).scorers] == [one.features for one in Settings(config).scorers]


def test_what_was_in_memory_must_be_given_again(tmp_path):
    text = config_text(SearchConfig(table=background(10, 0), template=background(10, 1)))
    with pytest.raises(HepadError, match="template was a Python object"):
        read(text, tmp_path, table="d.root")
    assert read(text, tmp_path, table="d.root", template="t.root").template == "t.root"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("toy = 3", "did you mean 'toys'"),
        ("toys = true", "toys = True is not valid"),
        ("scan = [1, 2]", "four numbers"),
        ("scan = [1, 2, 1, 1]\nwindow = [1, 2]", "keep one"),
        ("window = [2, 1]", "is empty"),
        ("signal = 3", "signal = 3 is not valid"),
        ('classifier = { kind = "hgbdt", depth = 3 }', "not a setting of hgbdt"),
        ("format = 2", "newer hepad"),
        ("toys = 1\nToys = 2", "twice"),
    ],
)
def test_bad_files_are_refused(tmp_path, line, cause):
    with pytest.raises(HepadError, match=f"search.toml: .*{cause}"):
        read(f'input = "d.root"\n{line}', tmp_path)


@pytest.mark.slow
def test_flags_override_the_file(cli, table):
    Path("there").mkdir()
    write_tree("there/data.root", table)
    lines = 'input = ["data.root"]', 'output = "out"', 'features = "a,b"', "window = [3300, 3700]", "members = 1"
    Path("there/search.toml").write_text("\n".join([*lines, "folds = 4", "seed = 3", "blind = true"]))
    result = cli.json("search", "there/search.toml", "--folds", 2, "--no-blind")
    assert (result["settings"]["folds"], result["settings"]["seed"], result["blind"]) == (2, 3, False)
    assert "also an input" in cli.refuses("search", "there/out/search.toml", "--output", "there/out", "--force")
    assert "give --output" in cli.refuses("search", "there/out/search.toml")
    assert "give --toys 100" in cli.refuses("search", "there/search.toml", "--toy-sample", "b.root")
