"""What is searched when the config leaves it to the table, and searches without windows."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import DATA, write_tree

import hepad
from hepad.features.sets import FEATURE_SETS
from hepad.limits.config import LimitConfig
from hepad.limits.run import search_of
from hepad.searches.defaults import with_default_features
from hepad.searches.settings import Settings

MASS = np.r_[-1, 0, 2 + np.random.default_rng(0).exponential(3, 2000)]
PLAIN = {"M": MASS, "x": np.random.default_rng(1).normal(size=len(MASS))}
DIJETS = PLAIN | {"mjj": 1000 * MASS} | dict.fromkeys(FEATURE_SETS["baseline"], PLAIN["x"])
ALL = (MASS[2:].min(), MASS.max())


@pytest.mark.parametrize(
    ("table", "given", "features", "windows", "span"),
    [
        (DIJETS, {}, 4, 0, (2900, 4100)),
        (DIJETS, {"toys": 3}, 4, 0, (2900, 4100)),
        (DIJETS, {"classifier": "anomaly"}, 4, 9, (2900, 4100)),
        (DIJETS, {"members": 2}, 4, 9, (2900, 4100)),
        (DIJETS, {"folds": 5}, 4, 9, (2900, 4100)),
        (DIJETS, {"efficiencies": [0.1]}, 4, 9, (2900, 4100)),
        (DIJETS, {"signal": DIJETS}, 4, 9, (2900, 4100)),
        (DIJETS, {"range": (2500, 5000), "members": 2}, 4, 0, (2500, 5000)),
        (DIJETS, {"range": (2500, 5000)}, 4, 0, (2500, 5000)),
        (DIJETS, {"range": (2500, 5000), "windows": [(3300, 3700)]}, 4, 1, (2500, 5000)),
        (DIJETS, {"features": "None"}, 0, 0, (1000 * ALL[0], 1000 * ALL[1])),
        (DIJETS, {"mass": "M"}, 0, 0, ALL),
        (DIJETS, {"mass": "M", "windows": [(3, 4), (5, 6)]}, 4, 2, (3, 6)),
        ({"mjj": MASS}, {}, 0, 0, ALL),
        (PLAIN, {"mass": "M", "features": "x"}, 1, 0, ALL),
    ],
)
def test_what_is_searched(table, given, features, windows, span):
    settings = Settings(with_default_features(hepad.SearchConfig(table=table, **given)))
    settings.adapt_to(np.sort(table[settings.mass]), "the data")
    assert (len(settings.features), len(settings.windows), settings.range) == (features, windows, pytest.approx(span))


@pytest.mark.slow
def test_windows_change_no_candidate_and_each_written_config_repeats_its_search(cli):
    words = ["search", "--input", DATA / "spectrum.parquet", "--features", "delta_mass"]
    words += ["--jobs", 1, "--output"]
    default = cli.json(*words, "default", "--toys", 1)
    counted = cli.json(*words, "counted", "--members", 1, "--folds", 2)
    assert (len(default["windows"]), len(counted["windows"])) == (0, 9)
    assert default["candidates"]
    assert default["candidates"] == counted["candidates"]
    assert cli.json("search", "default/search.toml", "--jobs", 1, "--output", "default_again") == default
    assert cli.json("search", "counted/search.toml", "--jobs", 1, "--output", "counted_again") == counted


def test_a_limit_keeps_the_default_scan():
    signal = {"table": DIJETS, "mass": 3500}
    config = LimitConfig(search=hepad.SearchConfig(table=DIJETS), luminosity=1, signal=[signal])
    assert len(Settings(search_of(config)).scan) == 9
    assert len(Settings(search_of(config.model_copy(update={"method": "injection"}))).windows) == 9


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"toys": 2}, "no effect: `toys=`"),
        ({"folds": 5}, "no effect: `folds=`"),
        ({"sideband": 1}, "the choice of sidebands"),
        ({"template": "sidebands"}, "the choice of sidebands"),
    ],
)
def test_what_needs_windows_is_not_dropped_in_silence(given, cause):
    with pytest.warns(hepad.HepadWarning, match=cause):
        hepad.search(PLAIN, mass="M", features="x", range=(3, 6), blind=True, **given)


def test_mjj_in_another_unit_has_no_default_scan():
    settings = Settings(hepad.SearchConfig(table=DIJETS))
    with pytest.warns(hepad.HepadWarning, match="outside the default scan"):
        settings.adapt_to(np.sort(MASS), "the data")
    assert (settings.windows, settings.range) == ((), pytest.approx(ALL))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"range": (5, 3)}, "lower one first"),
        ({"range": (3,)}, "two finite masses"),
        ({"range": (500, 600)}, "M runs from -1"),
        ({"resolution": 4}, "width over its mass"),
        ({"features": "none,x"}, "beside other features"),
        ({"signal": PLAIN}, "`signal=` works on windows"),
    ],
)
def test_bad_settings_are_refused(given, cause):
    with pytest.raises(hepad.HepadError, match=cause):
        hepad.search(PLAIN, mass="M", **given)


def test_idle_settings_are_named_and_not_repeated():
    with pytest.warns(hepad.HepadWarning, match="set the range: `folds=`, `window=`, `template=`"):
        result = hepad.search(PLAIN, mass="M", features="none", folds=3, windows=[(3, 6)], template="sidebands")
    assert (result.range, result.windows, result.best) == ((3, 6), (), None)
    assert not any(word in result.config for word in ("folds", "window", "template"))
    with pytest.raises(hepad.HepadError, match="without windows"):
        result.workspace()


@pytest.mark.slow
@pytest.mark.parametrize("more", [["--range", 3, 9, "--resolution", 0.02], ["--blind"]])
def test_the_command_needs_only_a_mass(cli, more):
    write_tree("data.root", PLAIN)
    printed = cli("search", "--input", "data.root", "--mass", "M", "--output", "out", *more)
    assert printed.out.startswith("Blind" if "--blind" in more else "No trusted candidate reaches 3 sigma global in M")
    result = json.loads(Path("out/result.json").read_text())
    assert (result["windows"], result["best"]) == ([], None)
    assert cli.json("search", "out/search.toml", "--output", "again") == result
