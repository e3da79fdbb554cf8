"""One model declares the options of a search, and each of them changes what the search does."""

from argparse import ArgumentParser
from functools import cache
from pathlib import Path
from typing import Annotated

import awkward as ak
import numpy as np
import pytest
import uproot
from search_calibration import background
from support import optional_module, write_tree

import hepad
from hepad.cli.model_flags import add_model_flags
from hepad.cli.parser import parser
from hepad.cli.search import config_of
from hepad.searches.config_file import config_text, keywords_of
from hepad.searches.option_types import Number, NumberList, Option, numpydoc_of, options_of
from hepad.searches.settings import Settings


class Extended(hepad.SearchConfig):
    smoothing: Number = 0.5
    """How much to smooth."""
    knots: Annotated[NumberList, Option(takes_list=True, needs="windows", decides_toys=True)] = (1.0,)
    """Where to bend."""


def test_a_new_field_is_a_flag_a_key_a_keyword_and_an_entry_of_the_manual(tmp_path):
    flags = ArgumentParser()
    add_model_flags(flags, Extended)
    assert "How much to smooth. The default is 0.5." in " ".join(flags.format_help().split())
    assert "smoothing\n    How much to smooth. The default is 0.5." in numpydoc_of(Extended)

    words = ["--input", "/d.root", "--smoothing", "2", "--knots", "3,4", "5"]
    config = Extended(**keywords_of(vars(flags.parse_args(words))))
    (tmp_path / "search.toml").write_text(config_text(config))
    settings = Settings(Extended.read(tmp_path / "search.toml"))
    assert (settings.options.smoothing, settings.options.knots) == (2, (3, 4, 5))
    assert (len(settings.windows), settings.deciding()["knots"]) == (9, (3, 4, 5))

    spectrum = Extended(table=np.histogram(background(2000, 0)["mjj"], 30))
    with pytest.warns(hepad.HepadWarning, match="no effect: `knots=`"):
        assert "smoothing = 3.0" in hepad.search(spectrum, smoothing=3, knots=[2]).config


def test_a_scan_and_windows_override_each_other(tmp_path):
    windows = ((3000, 3200), (3200, 3400))
    (path := tmp_path / "search.toml").write_text('input = "d.root"\nwindow = [1, 2]')
    assert hepad.SearchConfig.read(path, scan=(3100, 3300, 200, 200)).windows == windows
    assert hepad.SearchConfig.read(path).changed(scan=(3100, 3300, 200, 200)).windows == windows
    path.write_text('input = "d.root"\nscan = [1, 2, 1, 1]')
    assert hepad.SearchConfig.read(path, windows=windows).windows == windows


@pytest.mark.parametrize("given", ["[3, 4]", "[[3, 4]]", "[[3, 4], [3.0, 4.0]]"])
def test_one_mask_needs_no_list(tmp_path, given):
    (path := tmp_path / "search.toml").write_text(f'input = "d.root"\nmask = {given}')
    assert Settings(hepad.SearchConfig.read(path)).masks == ((3, 4),)


def test_masks_and_bins_are_written_and_read_again(tmp_path):
    flags = "search --input d.csv --bins low,high,n --mask 9 11 --mask 3 4"
    (path := tmp_path / "search.toml").write_text(config_text(config_of(parser().parse_args(flags.split()))))
    settings = Settings(hepad.SearchConfig.read(path))
    assert (settings.masks, settings.options.bins) == (((3, 4), (9, 11)), ("low", "high", "n"))
    assert Settings(hepad.SearchConfig(table="d.csv")).masks == ()


@pytest.mark.parametrize("mask", [(4, 3), (3, 3), (1, 2, 3), (-1, 2), (1, np.nan), [(1, 2), (3,)], 5, "1 2"])
def test_a_mask_is_two_masses(mask):
    with pytest.raises(hepad.HepadError, match="mask"):
        hepad.SearchConfig(table="d.root", mask=mask)


@pytest.mark.parametrize("bins", ["low,high", "a,b,c,d,e", "a,,c", 50, [1, 2, 3], np.arange(9.0)])
def test_bins_are_three_or_four_names(bins):
    with pytest.raises(hepad.HepadError, match="bins"):
        hepad.SearchConfig(table="d.csv", bins=bins)


def test_workers_get_no_table():
    table = background(10, 0)
    options = Settings(hepad.SearchConfig(table=table, template=table, signal=table, toy_sample=table)).options
    assert (options.table, options.template, options.signal, options.toy_sample) == (None, None, None, None)


def test_an_injection_needs_a_signal():
    with pytest.raises(hepad.HepadError, match="`repeats=` needs a signal"):
        hepad.search(background(10, 0), repeats=2)


def counts(result):
    return [(point.observed, point.expected) for window in result.windows for point in window.working_points]


def peaks(result):
    return [(candidate.mass, candidate.width, candidate.log_p) for candidate in result.candidates]


def toys(result):
    return result.toys and result.to_json()["toys"]


def injection(result):
    return result.to_json()["injection"]


SPECTRUM = "--input data.root --features none"
COUNTS = "--input data.root --features a,b --window 3300 3700 --classifier hgbdt --members 1 --folds 2"
COUNTS += " --efficiencies 0.1 --range 3450 3550 --resolution 0.03"
INJECTED = f"{COUNTS} --blind --signal signal.root --strengths 2 --repeats 1"
JETS = "--input jets.root --features none --jets Jet"

# For each option: a search, the flags that are added to it, and the part of the result that must then differ. None of
# those parts merely records the option.
EFFECTS = {
    "table": (SPECTRUM, "--input other.root", peaks),
    "tree": ("--input trees.root --features none --tree one", "--tree two", peaks),
    "features": (COUNTS, "--features c", counts),
    "mass": (SPECTRUM, "--mass a", peaks),
    "range": (SPECTRUM, "--range 3800 4500", peaks),
    "resolution": (SPECTRUM, "--resolution 0.05", peaks),
    "shape": (SPECTRUM, "--shape signal.root", peaks),
    "fit": (SPECTRUM, "--fit dijet", peaks),
    "mask": (SPECTRUM, "--mask 3300 3700", peaks),
    "blind": (SPECTRUM, "--blind", peaks),
    "cut": (SPECTRUM, "--cut b<0", peaks),
    "control": (SPECTRUM, "--control b>0", peaks),
    "control_check": (SPECTRUM + " --control b>0", "--control-check", lambda result: result.control is None),
    "jets": (JETS, "--jets Other", peaks),
    "branches": (JETS, "--branches pt=Other_pt", peaks),
    "jet_mass": (JETS + " --cut light_pt>heavy_pt", "--jet-mass soft", peaks),
    "jet_cut": (JETS, "--jet-cut pt>1500", peaks),
    "unit": (JETS, "--unit mev", lambda result: result.range),
    "template": (COUNTS, "--template sidebands", counts),
    "weight": (COUNTS + " --template other.root", "--weight w", counts),
    "classifier": (COUNTS.replace("--classifier hgbdt", ""), "--classifier hgbdt", counts),
    "members": (COUNTS, "--members 2", counts),
    "folds": (COUNTS, "--folds 3", counts),
    "seed": (COUNTS, "--seed 1", counts),
    "sideband": (COUNTS, "--sideband 120", counts),
    "efficiencies": (COUNTS, "--efficiencies 0.05", counts),
    "windows": (COUNTS, "--window 3200 3600", counts),
    "scan": (COUNTS.replace("--window 3300 3700", "--scan 3500 3500 1 400"), "--scan 3500 3500 1 300", counts),
    "toys": (COUNTS + " --blind", "--toys 1", toys),
    "toy_sample": (COUNTS + " --blind --toys 1", "--toy-sample other.root", toys),
    "signal": (COUNTS + " --blind", "--signal signal.root --strengths 2 --repeats 1", injection),
    "strengths": (INJECTED, "--strengths 4", injection),
    "repeats": (INJECTED, "--repeats 2", injection),
    "output": (COUNTS + " --blind --toys 1", "--output kept", lambda result: len(list(Path().glob("kept/toys/*")))),
    "sqrt_s": (SPECTRUM, "--sqrt-s 13600", lambda result: result.labels),
    "experiment": (SPECTRUM, "--experiment CMS", lambda result: result.labels),
    "luminosity": (SPECTRUM, "--luminosity 3", lambda result: result.labels),
    "labels": (SPECTRUM, "--labels mjj=M", lambda result: result.labels),
}


@pytest.fixture(scope="module")
def searched(tmp_path_factory, signal):
    """A function that runs the search of some flags, in a folder with all the tables."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("options"))
        data = {name: np.r_[values, signal[name][:150]] for name, values in background(3000, 0).items()}
        other = background(6000, 1)
        write_tree("data.root", data)
        write_tree("other.root", other | {"w": other["c"]})
        write_tree("signal.root", signal)
        with uproot.recreate("trees.root") as file:
            file.mktree("one", data)
            file.mktree("two", other)
        write_tree("jets.root", {"Jet": jet_pairs(data["mjj"]), "Other": jet_pairs(1.1 * data["mjj"])})

        @cache
        def search(flags):
            return hepad.search(config_of(parser().parse_args(["search", "--jobs", "1", *flags.split()])))

        yield search


def jet_pairs(mjj):
    """Two jets back to back. By `mass` the harder one is always the lighter, and by `soft` half of the time."""
    rng = np.random.default_rng(0)
    columns = {"pt": np.c_[mjj * 0.51, mjj * 0.49], "eta": [0.0, 0], "phi": [0, np.pi], "mass": [50.0, 80]}
    columns["soft"] = rng.uniform(50, 80, (len(mjj), 2))
    return ak.zip({name: ak.from_regular(np.zeros((len(mjj), 2)) + values) for name, values in columns.items()})


@pytest.mark.parametrize("name", EFFECTS)
def test_each_option_changes_what_the_search_does(searched, name):
    search, flags, part = EFFECTS[name]
    assert flags.split()[0] == "--" + (options_of(hepad.SearchConfig)[name].key or name).replace("_", "-")
    before = part(searched(search))
    assert part(searched(f"{search} {flags}")) != before


def test_no_option_is_left_untested():
    elsewhere = {"bins", "define", "jobs", "scheduler", "statistics", "category", "era", "background"}
    assert {*EFFECTS, *elsewhere} == set(hepad.SearchConfig.model_fields)


def test_a_defined_column_is_searched(searched):
    doubled = searched(f"{SPECTRUM} --define M=2*mjj --mass M")
    assert doubled.candidates[0].mass == pytest.approx(2 * searched(SPECTRUM).candidates[0].mass, rel=0.01)


def test_the_jobs_reach_the_workers(searched):
    with pytest.raises(hepad.HepadError, match="the number of jobs is 0"):
        searched(f"{SPECTRUM} --jobs 0")


def test_the_toys_go_to_the_scheduler(searched, monkeypatch):
    def refuse(address, **_):
        raise OSError

    monkeypatch.setattr(optional_module("distributed"), "Client", refuse)
    with pytest.raises(hepad.HepadError, match="somewhere: no Dask scheduler answers"):
        searched(f"{COUNTS} --blind --toys 1 --scheduler somewhere")


def test_the_statistics_run():
    class Doubting(hepad.Statistic):
        def find(self, experiment):
            return hepad.Findings(flags={"doubt": f"{len(experiment.data)} events"})

    assert hepad.search(background(500, 0), statistics=[Doubting()]).flags["doubt"] == "500 events"
