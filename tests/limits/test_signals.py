"""How signals are normalised, and which configs are refused. These limits are the spectrum's, and need no training."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from support import write_tree

import hepad
from hepad import HepadError, HepadWarning


@pytest.fixture(scope="module")
def plain(limit_of, peak):
    return limit_of(peak())


def test_the_inclusive_limit_lies_between_those_of_a_known_and_of_a_loose_background(plain):
    known = 1.96 * np.sum(plain.model.signal**2 / plain.model.background) ** -0.5
    assert known < plain.expected[2] < 2 * known
    assert plain.model.signal.sum() == pytest.approx(10 * 600 / 1000, rel=1e-3)  # the bins end at the data's ends
    assert plain.five_sigma / plain.expected[2] == pytest.approx(5 / 1.96, rel=0.1)


def test_weights_count_with_their_signs(limit_of, peak, plain):
    """A second peak, once with weight 3 and once with −3, is no signal."""
    parts = peak(), peak(mass=3300, seed=2), peak(mass=3300, seed=2)
    table = {"mjj": np.concatenate([part["mjj"] for part in parts]), "genWeight": np.repeat([3.0, 3, -3], 600)}
    weighted = limit_of(table, generated=3000, luminosity=20, window=plain.window)
    expected = np.histogram(parts[0]["mjj"], weighted.edges)[0] * 20 / 1000
    assert weighted.model.signal == pytest.approx(expected, abs=1e-9)
    assert weighted.observed == pytest.approx(plain.observed / 2, rel=0.03)


@pytest.mark.parametrize("branch", ["genEventSumw", "genEventSumw_"])
def test_the_generated_total_is_read_from_the_runs_of_all_files(limit_of, peak, plain, tmp_path, branch):
    for k in range(2):
        with uproot.recreate(tmp_path / f"{k}.root") as file:
            file.mktree("Events", {"mjj": peak()["mjj"][k::2], "genWeight": np.full(300, 2.0), "weight": np.ones(300)})
            file.mktree("Runs", {branch: np.array([400.0, 600.0]), "genEventCount": np.array([100, 200])})
    files = str(tmp_path / "*.root")
    assert limit_of(files, generated=None).observed == pytest.approx(plain.observed)
    assert limit_of(peak(), generated=files).generated == 600


def test_a_signal_passes_the_searchs_cuts_definitions_and_control_region(limit_of, peak, plain):
    search = {"features": "none", "define": "half = b / 2", "cut": "half < 0.9", "control": "a > 300"}
    signal = peak() | {"b": np.tile([0.0, 0, 2], 200)}
    found = limit_of(signal, search=search | {"template": "morph"}, window=plain.window)
    kept = (signal["b"] < 1.8) & (signal["a"] <= 300) & plain.window.contains(signal["mjj"])
    assert found.acceptance == pytest.approx(kept.sum() / 1000)


@pytest.mark.parametrize(("pt", "branches"), [("pt", None), ("pt_NOSYS", None), ("perp", {"pt": "Jet_perp"})])
def test_a_signal_of_stored_jets_is_read_as_the_data_are(small, pt, branches):
    """Two massless jets, back to back, have twice their pT as their mass. A third of the signal fails their cut."""

    def stored(mjj, good):
        pair = {
            pt: np.c_[mjj, mjj] / 2,
            "eta": [0.0, 0],
            "phi": [0, np.pi],
            "mass": [0.0, 0],
            "id": np.c_[good, good],
        }
        return {f"Jet_{name}": ak.from_regular(np.zeros((len(mjj), 2)) + values) for name, values in pair.items()}

    data = stored(small["table"]["mjj"], np.ones(6000))
    search = hepad.SearchConfig(table=data, jets="Jet", branches=branches, jet_cut="id > 0")
    table = stored(np.linspace(3400, 3600, 300), np.tile([1, 1, 0], 100))
    signal = {"table": table, "mass": 3500, "generated": 400, "window": (3300, 3700)}
    assert hepad.limit(search=search, luminosity=1, signal=[signal]).points[0].acceptance == 0.5


def test_a_variation_that_lowers_the_signal_on_both_sides_counts_with_its_larger_side(limit_of, peak, plain):
    table = peak() | {"less": np.full(600, 0.7), "fewer": np.full(600, 0.8)}
    found = limit_of(table, systematic=[{"name": "x", "weight": {"down": "less", "up": "fewer"}}])
    assert [one.name for one in found.model.systematics] == ["x", "x_lopsided", "signal_size"]
    assert list(found.impacts) == ["x", "signal_size"]
    assert found.impacts["x"] == pytest.approx(1 - plain.expected[2] / found.expected[2], abs=1e-3)
    assert found.observed == pytest.approx(
        limit_of(peak(), systematic=[{"name": "x", "rate": 3 / 7}]).observed, rel=1e-3
    )


def test_a_total_that_looks_like_a_count_of_weighted_events_is_doubted(limit_of, peak):
    with pytest.warns(HepadWarning, match="looks like a number of events"):
        limit_of(peak() | {"weight": np.full(600, 0.01)})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"generated": 100}, "more than the 100 generated"),
        ({"generated": None}, "generated total is not given"),
        ({"generated": -1}, "a number above 0"),
        ({"masss": 1}, "did you mean 'mass'"),
        ({"weight": "w"}, "no column 'w'"),
        ({"window": (100, 200)}, "none of it is in its window"),
        ({"luminosity": 0}, "luminosity = 0 is not valid"),
        ({"systematic": [{"name": "lumi", "rate": 1.025}]}, "0.025 for 2.5%"),
        ({"systematic": [{"name": "a b", "rate": 0.1}]}, "a datacard cannot hold"),
        ({"systematic": [{"name": "training", "rate": 0.1}]}, "is taken"),
        ({"systematic": [{"name": "x"}]}, "either a rate or a weight"),
        ({"systematic": [{"name": "x", "weight": {"up": "a"}}]}, "'down' is missing"),
        ({"systematic": [{"name": "x", "weight": {"up": "a", "down": "a"}}]}, "multiplies its yield by 299"),
    ],
)
def test_bad_settings_are_refused(limit_of, peak, changes, cause):
    with pytest.raises(HepadError, match=cause):
        limit_of(peak(), **changes)


def test_a_signal_beyond_the_data_is_refused(limit_of, peak):
    with pytest.raises(HepadError, match="too few events in and around"):
        limit_of(peak(mass=6000), mass=6000)


def test_the_command_refuses_in_one_line(cli, small, peak):
    write_tree("data.root", small["table"])
    write_tree("s.root", peak())
    Path("search.toml").write_text('input = "data.root"')
    head, signal = 'search = "search.toml"\nluminosity = 1\n', '[[signal]]\ntable = "s.root"\nmass = 3500\n'
    cases = {
        head: "'signal' is missing",
        head + signal: "generated total is not given",
        head + 2 * signal: "two signals have the mass 3500",
        head + signal.replace("s.root", "gone.root"): "gone.root",
        head.replace("search.toml", "gone.toml") + signal: "gone.toml: it cannot be read",
    }
    for text, cause in cases.items():
        Path("limit.toml").write_text(text)
        assert cause in cli.refuses("limit", "limit.toml", "--output", "out")


@pytest.mark.slow
def test_families_have_their_own_curves_and_excluded_ranges(small, peak):
    signals = [
        {"table": peak(mass=mass), "mass": mass, "generated": 600, "family": family, "theory": theory}
        for family, mass, theory in (("A", 3700, 1), ("B", 3500, None), ("A", 3300, 100))
    ]
    result = hepad.limit(search=hepad.SearchConfig(table=small["table"]), luminosity=10, signal=signals, jobs=1)
    assert [point.name for point in result.points] == ["A_3300", "A_3700", "B_3500"]
    curve = result.curves["A"]
    assert (len(curve), len(result.curves["B"])) == (10, 1)
    ((low, high),) = result.excluded["A"]
    assert [low <= one.mass < high for one in curve] == [one.observed < one.theory for one in curve]
    assert {"limit", "limit_1", "limit_2"} < hepad.plot.limit(result).keys()


@pytest.mark.slow
def test_an_interpolated_limit_is_that_of_a_sample_at_its_mass_and_never_rests_on_half_of_one(small, peak):
    def result(*masses, far=300):
        tables = [peak(2000, mass) | ({"a": peak(2000)["a"] * far / 300} if mass == 3560 else {}) for mass in masses]
        signals = [
            {"table": table, "mass": mass, "generated": 2000} for table, mass in zip(tables, masses, strict=True)
        ]
        return hepad.limit(search=hepad.SearchConfig(**small), luminosity=10, signal=signals)

    (simulated,) = result(3520).points
    (between,) = result(3480, 3560).interpolated
    assert between.mass == 3520
    assert between.expected == pytest.approx(simulated.expected, rel=0.15)
    (lost,) = result(3480, 3560, far=30).interpolated  # neither tagger would select a signal in between
    assert lost.expected[2] > 0.8 * lost.inclusive_expected


def test_a_curve_that_bridges_a_mask_is_flagged(small):
    search = hepad.SearchConfig(table=small["table"], features="none", mask=(3330, 3470), jobs=1)
    masses = np.random.default_rng(0).normal(1, 0.008, 500)
    signals = [{"table": {"mjj": mass * masses}, "mass": mass, "generated": 500} for mass in (3300, 3500)]
    result = hepad.limit(search=search, luminosity=10, signal=signals)
    assert "3407.7" in result.flags["gap_in_curve"]
    assert not [one for one in result.interpolated if 3400 < one.mass < 3410]
