"""A blind run must not tell where a signal is.

Each kind of run is made with a narrow peak of 20σ, and without it. So that the totals agree, the run without the peak
has the same events spread over all masses. Then every number that the two runs give away must agree. Toys and
trainings are random, so further runs without the peak measure how much each number may differ by chance.
"""

import json
import logging
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
import uproot
from matplotlib.figure import Figure
from search_calibration import background
from sklearn.naive_bayes import GaussianNB
from support import write_tree

import hepad
from hepad.cli import main as cli
from hepad.searches.blinding import stand_in

ROWS, MASS, WIDTH = 8000, 3500, 25
SIGNAL_ROWS = 445  # 95% of them are within two widths, on a background of 425 events
QUICK = {"features": "a,b", "classifier": "hgbdt", "members": 1, "folds": 2, "efficiencies": [0.05], "jobs": 1}
WINDOWS = QUICK | {"windows": [(3000, 3300), (3350, 3650), (3700, 4000)]}
STEADY = {"classifier": GaussianNB()}  # whether trees find a weak signal is luck, which a few runs cannot measure
TOLERANCE, CHANCE = 0.1, 4  # a share of the number, and a multiple of the largest difference by chance

NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
HASH = re.compile(r"[0-9a-f]{32,}")


def signal(rows, mass, seed):
    rng = np.random.default_rng(seed)
    shapes = {"mjj": (mass, WIDTH), "a": (300, 15), "b": (-1, 0.15)}
    return background(rows, seed) | {name: rng.normal(*shape, rows) for name, shape in shapes.items()}


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def data(spread=None, seed=0):
    """The background and the signal, whose masses are drawn anew from the background's if `spread` is a seed."""
    extra = signal(SIGNAL_ROWS, MASS, seed + 10)
    if spread is not None:
        extra["mjj"] = background(SIGNAL_ROWS, [spread, seed])["mjj"]
    return joined(background(ROWS, seed), extra) | {"event": 100_000 * seed + np.arange(ROWS + SIGNAL_ROWS)}


def with_control_region(spread):
    """The signal leaks into the control region in full."""
    regions = [data(spread, seed) | {"region": np.full(ROWS + SIGNAL_ROWS, seed)} for seed in (0, 1)]
    return joined(*regions)


def limit(search, mass=MASS, **options):
    """The limit on a signal with other features than the one in the data, so that a cut can pick it out."""
    table = signal(1500, mass, 7)
    signals = [{"table": table | {"b": table["b"] + 9}, "mass": mass, "generated": 1500}]
    return hepad.limit(search=hepad.SearchConfig(**search), signal=signals, luminosity=1, **options)


def command(spread, *, blind, output):
    """A search from the command line, which writes its own files and prints a summary."""
    table = write_tree(Path("data.root"), data(spread))
    flags = ["--features", "a,b", "--classifier", "hgbdt", "--members", "1", "--folds", "2", "--jobs", "1"]
    flags += ["--window", "3000", "3300", "--window", "3350", "3650", "--efficiencies", "0.05"]
    flags += ["--output", output, "--blind" if blind else "--no-blind"]
    assert cli.run(["search", "--input", str(table), *flags]) == 0
    table.unlink()


INJECTED = {"toys": 3, "signal": signal(500, MASS, 7), "strengths": [3, 10], "repeats": 2}


def bins(spread):
    counts, edges = np.histogram(data(spread)["mjj"], 80, (2700, 4300))
    return {"low": edges[:-1], "high": edges[1:], "count": counts}


RUNS = {
    "bins and a mask": lambda spread, **own: hepad.search(
        bins(spread), bins="low,high,count", mask=(3000, 3100), **own
    ),
    "mask and dijet formula": lambda spread, **own: hepad.search(
        data(spread), features="a,b", mask=(3000, 3100), fit="dijet", resolution=0.007, jobs=1, **own
    ),
    "spectrum": lambda spread, **own: hepad.search(data(spread), features="none", **own),
    "histogram": lambda spread, **own: hepad.search(np.histogram(data(spread)["mjj"], 80, (2700, 4300)), **own),
    "features": lambda spread, **own: hepad.search(data(spread), features="a,b", resolution=0.007, jobs=1, **own),
    "toys and injections": lambda spread, **own: hepad.search(data(spread), **WINDOWS | INJECTED | own),
    "template table": lambda spread, **own: hepad.search(data(spread), template=background(ROWS, 2), **WINDOWS | own),
    "control region": lambda spread, **own: hepad.search(
        with_control_region(spread), control="region == 1", **WINDOWS | own
    ),
    "control check": lambda spread, **own: hepad.search(
        with_control_region(spread), control="region == 1", control_check=True, features="none", **own
    ),
    "inclusive limit": lambda spread, **own: limit({"table": data(spread), "features": "none"}, **own),
    "limit beside the peak": lambda spread, **own: limit({"table": data(spread), "features": "none"}, 3380, **own),
    "limit after a cut": lambda spread, **own: limit(
        {"table": data(spread)} | WINDOWS | STEADY, method="injection", repeats=3, **own
    ),
    "limit with a tagger": lambda spread, **own: limit({"table": data(spread)} | WINDOWS | STEADY, **own),
    "command line": command,
}


class Shown(defaultdict):
    """All numbers that a run gives away, in lists by their place. The words of a text are part of the place."""

    def __init__(self):
        super().__init__(list)

    def add(self, place, value):
        if isinstance(value, str):
            for line in HASH.sub("", value).splitlines():
                for k, number in enumerate(NUMBER.findall(line) or ["0"]):
                    words = " ".join(NUMBER.sub("#", line).split())
                    self[f"{place}: {words} [{k}]"].append(float(number.replace(",", "")))
        elif isinstance(value, Mapping):
            for key, item in value.items():
                self.add(f"{place}/{key}", item)
        elif isinstance(value, list | tuple | np.ndarray):
            for item in value:
                self.add(place, item)
        elif hasattr(value, "__dict__"):
            self.add(place, vars(value))
        elif value is None or np.isscalar(value):
            self[place].append(np.nan if value is None else float(value))
        else:
            self.add(place, repr(value))

    def add_file(self, place, path):
        if path.suffix == ".json":
            self.add(place, json.loads(path.read_text()))
        elif path.suffix == ".root":
            with uproot.open(path) as file:
                for name, item in file.items():
                    self.add(f"{place}/{name}", content_of(item))
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                self.add(place, {name: archive.read(name).decode("latin-1") for name in archive.namelist()})
        else:
            self.add(place, path.read_text("utf-8"))

    def add_figure(self, place, figure):
        for number, axes in enumerate(figure.axes):
            curves = [line.get_xydata() for line in axes.lines]
            curves += [patch.get_patch_transform().transform(patch.get_path().vertices) for patch in axes.patches]
            for drawn in axes.collections:
                curves.append(np.concatenate([drawn.get_offsets(), *(path.vertices for path in drawn.get_paths())]))
            legend = axes.get_legend()
            texts = [*axes.texts, *figure.texts, *(legend.get_texts() if legend else ())]
            shown = {f"curve {k}": {"x": curve[:, 0], "y": curve[:, 1]} for k, curve in enumerate(curves)}
            shown["colours"] = [drawn.get_array() for drawn in (*axes.collections, *axes.images)]
            shown |= {"texts": [text.get_text() for text in texts], "x": axes.get_xlim(), "y": axes.get_ylim()}
            self.add(f"{place}/axes {number}", shown)


def content_of(item):
    """The numbers or the text of an object in a ROOT file."""
    if isinstance(item, uproot.ReadOnlyDirectory):
        return ()
    if isinstance(item, str):
        return str(item)
    if hasattr(item, "variances"):
        return {"values": item.values(), "variances": item.variances()}
    return item.arrays(library="np")


@pytest.fixture
def shown_by(tmp_path_factory, monkeypatch, caplog, capsys):
    """Makes a run, and gathers what is in its result, its files, its figures, its log and what it prints."""
    caplog.set_level(logging.DEBUG, "hepad")

    def run(kind, spread, *, blind):
        shown, figures = Shown(), {}
        monkeypatch.chdir(tmp_path_factory.mktemp("blind"))
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.setdefault(id(figure), figure))
        caplog.clear()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = RUNS[kind](spread, blind=blind, output="out")
            if result is not None:
                result.write("out")
        shown.add("result", result)
        shown.add("repr", repr(result))
        shown.add("log", [*caplog.messages, *(str(warning.message) for warning in caught)])
        shown.add("printed", capsys.readouterr())
        for path in sorted(Path().rglob("*.*")):
            if path.suffix != ".pdf":  # its artists are read instead
                shown.add_file(HASH.sub("", str(path)), path)
        for k, figure in enumerate(figures.values()):
            shown.add_figure(f"figure {k}", figure)
        return shown

    return run


def differences(one, other):
    """The differences of two lists of numbers, and their sizes. Of lists of unlike length, the extremes stand in."""
    one, other = np.nan_to_num(one, nan=-1e9), np.nan_to_num(other, nan=-1e9)
    if len(one) != len(other):
        one, other = np.percentile(one, [0, 100]), np.percentile(other, [0, 100])
    return np.abs(one - other), np.maximum(np.abs(one), np.abs(other))


def leaks(peak, smooth, *others):
    """The places in which the run with the peak differs from those without it."""
    always = set(smooth).intersection(*others)
    ever = set(smooth).union(*others)
    found = list((peak.keys() - ever) | (always - peak.keys()))
    for place in peak.keys() & always:
        by_chance = max(differences(smooth[place], other[place])[0].max() for other in others)
        difference, size = differences(peak[place], smooth[place])
        if np.any(difference > TOLERANCE * size + CHANCE * by_chance + 1e-6):
            found.append(place)
    return sorted(found)


@pytest.mark.slow
@pytest.mark.parametrize("kind", RUNS)
def test_nothing_in_a_blind_run_tells_where_the_signal_is(shown_by, kind):
    runs = [shown_by(kind, spread, blind=True) for spread in (None, 1, 2, 3, 4)]
    assert leaks(*runs) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["histogram", "inclusive limit"])
def test_the_same_comparison_finds_the_signal_in_a_run_that_is_not_blind(shown_by, kind):
    found = leaks(*(shown_by(kind, spread, blind=False) for spread in (None, 1, 2)))
    for part in ("result/", "figure ", ".json", ".root", "report.html"):
        assert any(part in place for place in found), part


def test_the_signal_has_20_sigma():
    near = np.abs(data()["mjj"] - MASS) < 2 * WIDTH
    assert near[ROWS:].sum() / np.sqrt(near[:ROWS].sum()) > 20


@pytest.mark.parametrize("template", ["morph", "sidebands", background(ROWS, 2)], ids=["morph", "sidebands", "table"])
def test_a_signal_raises_no_flag_and_no_correction(template):
    smooth, peak = (
        hepad.search(own, template=template, blind=True, **WINDOWS)
        for own in (background(ROWS + SIGNAL_ROWS, 0), data())
    )
    assert peak.flags == smooth.flags
    assert {window.working_points[0].nonclosure for window in peak.windows} == {0}


@pytest.mark.parametrize("turn_on", [0, 2550])
def test_the_stiff_fit_expects_what_a_smooth_spectrum_has(turn_on):
    rng = np.random.default_rng(0)
    mass = 2000 + rng.exponential(500, 100_000)
    mass = mass[mass > rng.logistic(turn_on, 80, len(mass))]
    table = background(len(mass), 0) | {"mjj": mass}
    for window in hepad.search(table, blind=True, **WINDOWS | STEADY).windows:
        assert window.events == pytest.approx(window.window.contains(mass).sum(), rel=0.08)


def test_the_stand_in_does_not_end_at_a_peak_in_an_empty_tail():
    rng = np.random.default_rng(0)
    smooth, ends = 1000 + rng.exponential(200, 5000), []
    for mass in (4000, 5000):
        masses = np.sort(np.r_[smooth, rng.normal(mass, 100, 300)])
        rows = np.arange(len(masses))
        events = hepad.Events(masses, np.empty((len(rows), 0)), rows, np.ones(len(rows)), rows, ())
        ends.append(stand_in(events, hepad.Window(900, 6000), rng).mass[-1])
    assert ends[0] == pytest.approx(ends[1], rel=0.05)
    assert max(ends) < 3500


def test_a_blind_search_still_flags_features_that_fix_the_mass():
    table = background(ROWS, 0)
    table["rest"] = table["mjj"] - (part := np.random.default_rng(1).normal(0, 1000, ROWS))
    result = hepad.search(table | {"part": part}, features="part,rest", resolution=0.02, blind=True, jobs=1)
    assert "features_fix_mass" in result.flags


@pytest.mark.parametrize("as_input", [lambda mass: {"mjj": mass}, lambda mass: np.histogram(mass, 80, (2700, 4300))])
def test_unblinding_warns_of_other_data_or_settings_but_not_of_a_signal(tmp_path, monkeypatch, as_input):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    mass, settings = data()["mjj"], {"range": (3000, 4000), "resolution": 0.01}
    hepad.search(as_input(mass), blind=True, **settings).write(tmp_path)
    hepad.search(as_input(mass), **settings).write(tmp_path, force=True)
    for own, changes in ((mass + 1, {}), (mass, {"range": (3100, 4000)})):
        with pytest.warns(hepad.HepadWarning, match="predicted other counts"):
            hepad.search(as_input(own), **settings | changes).write(tmp_path, force=True)
