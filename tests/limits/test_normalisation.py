"""Every generated event counts once, with a weight of the same kind as the total."""

import awkward as ak
import numpy as np
import pytest
import uproot

import hepad
from hepad import HepadError, HepadWarning
from hepad.core.regions import Window
from hepad.limits.config import LimitConfig
from hepad.limits.signals import read_signal
from hepad.searches.settings import Settings
from hepad.searches.tables import load

RNG = np.random.default_rng(0)
MASSES = RNG.normal(3500, 100, 600)
WINDOW = Window(3300, 3700)
VARYING = RNG.normal(5, 1, 2000)


def write(path, events, runs=None):
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: getattr(values, "dtype", None) or values.type for name, values in events.items()})
        if len(next(iter(events.values()))):
            file["Events"].extend(events)
        if runs:
            file.mktree("Runs", {name: ak.Array(values) for name, values in runs.items()})
    return str(path)


def runs_of(*jobs):
    return {
        "genEventCount": [len(weights) for weights in jobs],
        "genEventSumw": [weights.sum() for weights in jobs],
        "genEventSumw2": [weights @ weights for weights in jobs],
    }


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def signal_of(table, systematic=(), **signal):
    """Read a signal as a limit does, at a luminosity of 1."""
    search = hepad.SearchConfig(table={"mjj": MASSES}, features="none")
    signal = {"table": table, "mass": 3500, "generated": 1000} | signal
    config = LimitConfig(search=search, luminosity=1, signal=[signal], systematic=systematic)
    settings = Settings(search)
    return read_signal(config.signal[0], config, settings, load([search.table], "data", settings, (), None))


def yields(signal):
    """The events that 1 fb gives: nominal, and then down and up for each systematic."""
    return [view.weights.sum() for view in signal.views]


def test_a_skim_without_events_counts():
    write("a.root", {"mjj": MASSES, "genWeight": VARYING[:600]}, runs_of(VARYING[:1500]))
    write("b.root", {"mjj": MASSES[:0], "genWeight": VARYING[:0]}, runs_of(VARYING[1500:]))
    assert signal_of("*.root", generated=None).total.sum_weights == pytest.approx(VARYING.sum())
    assert signal_of("*.root", generated=None, weight="none").total.sum_weights == 2000


def test_a_skim_without_events_counts_behind_a_table_of_features():
    for name, rows, job in (("a", 600, VARYING[:1000]), ("b", 0, VARYING[1000:1500]), ("c", 5, VARYING[1500:])):
        pt = np.c_[MASSES, MASSES][:rows] / (2 if name == "a" else 20)
        jets = {"pt": pt, "eta": 0 * pt, "phi": 0 * pt + [0, np.pi], "mass": 0 * pt}
        events = {f"Jet_{key}": ak.from_regular(values) for key, values in jets.items()}
        write(f"{name}.root", events | {"genWeight": job[:rows]}, runs_of(job))
    options = {"jets": "Jet", "select": "trigger", "trigger": 1000, "jobs": 1}
    hepad.write_features(["a.root", "b.root"], "1.parquet", **options)
    with pytest.warns(HepadWarning, match="no event has two jets"):
        assert hepad.write_features("c.root", "2.parquet", **options).rows == 0
    assert signal_of("*.parquet", generated=None).total.sum_weights == pytest.approx(VARYING.sum())


def test_both_spellings_of_the_sums_count_each_job_once():
    events = {"mjj": MASSES, "genWeight": np.full(600, 2.0)}
    runs = {"genEventSumw": [900.0, 0, 600], "genEventSumw_": [0, 1500.0, 600]}
    runs |= {"genEventCount": [450, 0, 300], "genEventCount_": [0, 750, 300]}
    assert signal_of(write("a.root", events, runs), generated=None).total.sum_weights == 3000
    assert signal_of("a.root", generated=None, weight="none").total.sum_weights == 1500
    for damage in ({"genEventSumw_": [0, 1500.0, 700]}, {"genEventSumw_": [0, 0.0, 600]}):
        with pytest.raises(HepadError, match=r"contradict each other|has lost its genEventSumw"):
            signal_of(write("b.root", events, runs | damage), generated=None)


def test_a_copied_tree_of_runs_counts_once_in_parts_and_after_they_are_merged_again():
    first, second = VARYING[:1200], VARYING[1200:]
    for k in range(3):
        write(f"part_{k}.root", {"mjj": MASSES[k:450:3], "genWeight": first[k:450:3]}, runs_of(first))
    write("part_3.root", {"mjj": MASSES[450:], "genWeight": second[:150]}, runs_of(second))
    write("merged.root", {"mjj": MASSES, "genWeight": VARYING[:600]}, runs_of(first, first, second, first))
    for table in ("part_*.root", "merged.root"):
        assert signal_of(table, generated=None).total.sum_weights == pytest.approx(VARYING.sum())


def test_equal_jobs_of_equal_weights_are_no_copies():
    def generated(events_in_runs, **more):
        for k in range(2):
            runs = runs_of(np.full(events_in_runs, 0.37)) | more
            write(f"{k}.root", {"mjj": MASSES[k::2], "genWeight": np.full(300, 0.37)}, runs)
        return signal_of("*.root", generated=None).total.sum_weights / 0.37

    assert generated(500) == pytest.approx(1000)
    with pytest.warns(HepadWarning, match="each is counted as a job of its own"):
        assert generated(1000) == pytest.approx(2000)
    assert generated(1000, LHEScaleSumw=[[0.9132, 1.0871]]) == pytest.approx(1000)
    with pytest.raises(HepadError, match="parts of one file"):
        generated(600)


@pytest.mark.parametrize(
    "name", ["mcEventWeight", "weight_mc_NOSYS", "mcWeight", "EventWeight", "EventInfoAuxDyn.mcEventWeights"]
)
def test_the_usual_names_of_the_weight_are_noticed(name):
    weights = np.full(600, 40.0)
    column = ak.from_regular(np.c_[weights, 2 * weights]) if name.endswith("s") else weights
    found = signal_of({"mjj": MASSES, name: column}, generated=80_000)
    assert yields(found) == pytest.approx([0.3])


def test_weights_pass_into_a_table_of_features():
    pt = np.c_[MASSES, MASSES] / 2
    jets = {"pt": pt, "eta": 0 * pt, "phi": 0 * pt + [0, np.pi], "mass": 0 * pt}
    weights = {"mcEventWeights": ak.from_regular(pt), "weight_pileup": pt[:, 0] / 2000, "scaleFactor_BTAG": pt[:, 0]}
    write("a.root", {f"Jet_{key}": ak.from_regular(values) for key, values in jets.items()} | weights)
    written = hepad.write_features("a.root", "a.parquet", jets="Jet", jobs=1)
    assert {"mcEventWeight", "weight_pileup", "scaleFactor_BTAG"} <= set(hepad.read_table("a.parquet").fields)
    assert written.cutflow.steps["all"].sum_weights == pytest.approx(pt[:, 0].sum())


def test_a_weight_is_never_passed_over_in_silence():
    table = {"mjj": MASSES, "evtWgt_nominal": np.full(600, 0.9)}
    with pytest.raises(HepadError, match="'evtWgt_nominal' may be its weight"):
        signal_of(table)
    assert yields(signal_of(table, weight="none", generated=2000)) == pytest.approx([0.3])
    with pytest.warns(HepadWarning, match="weighted by 'genWeight', and not by evtWgt_nominal, muonSF"):
        signal_of(table | {"genWeight": np.ones(600), "muonSF": np.full(600, 0.9)})
    with pytest.warns(HepadWarning, match="'evtWgt_nominal' is not used"):
        hepad.train({"mjj": MASSES + 1}, table, features="mjj", classifier=hepad.HGBDT(members=1))


@pytest.mark.parametrize(
    ("columns", "weight"),
    [
        ({"genWeight": 250.0, "unit": 1.0}, "unit"),
        ({"genWeight": 250.0, "half": 125.0}, "half"),
        ({"genWeight": 250.0}, "sign(genWeight)"),
        ({"genWeight": 1.0}, None),  # it was overwritten by its sign
        ({"weight": 0.004}, None),
    ],
)
def test_a_weight_of_another_kind_than_the_total_is_refused(columns, weight):
    events = {"mjj": MASSES} | {name: np.full(600, value) for name, value in columns.items()}
    with pytest.raises(HepadError, match="the sum of that same weight before any cut"):
        signal_of(write("a.root", events, runs_of(np.full(2000, 250.0))), generated=None, weight=weight)


def test_a_weight_and_its_variations_are_expressions_on_the_signal_alone():
    events = {"mjj": MASSES, "genWeight": np.full(600, 250.0), "pu": np.full(600, 0.9), "shift": np.full(600, 0.05)}
    table = write("a.root", events, runs_of(np.full(2000, 250.0)))
    found = signal_of(table, generated=None, weight="genWeight * pu")
    assert yields(found) == pytest.approx([0.27])
    assert not found.flags(WINDOW)
    sides = {"down": "genWeight / (1 + shift)", "up": "genWeight * (1 + shift)"}
    by_weight = signal_of(table, generated=None, systematic=[{"name": "x", "weight": sides}])
    assert yields(by_weight) == pytest.approx([0.3, 0.3 / 1.05, 0.3 * 1.05])


def test_training_takes_an_expression_as_its_weight():
    template = {"x": MASSES, "genWeight": VARYING[:600], "puWeight": np.full(600, 0.5)}
    settings = {"features": "x", "weight": "genWeight * puWeight", "classifier": hepad.HGBDT(members=1)}
    with pytest.warns(HepadWarning, match="the data: without a column"):
        model = hepad.train({"x": MASSES + 1}, template, **settings)
    assert model.provenance["template"]["cutflow"]["all"]["sum_weights"] == pytest.approx(VARYING[:600].sum() / 2)
    with pytest.raises(HepadError, match="no column 'puWeight'"):
        hepad.train({"x": MASSES + 1, "genWeight": VARYING[:600]}, template, **settings)


NOMINAL = {
    "constant": np.full(600, 1.1),
    "varying about 1": RNG.normal(1, 0.3, 600),
    "signs": np.where(RNG.random(600) < 0.05, -1.0, 1.0),
    "large": VARYING[:600],
}


@pytest.mark.parametrize("kind", NOMINAL)
def test_a_factor_is_not_taken_for_a_whole_weight(kind):
    up = RNG.normal(1.03, 0.005, 600)
    table = {"mjj": MASSES, "weight": NOMINAL[kind]}

    def varied(down, up):
        systematic = [{"name": "x", "weight": {"down": "a", "up": "b"}}]
        return signal_of(table | {"a": down, "b": up}, generated=5000.5, systematic=systematic)

    assert varied(NOMINAL[kind] / up, NOMINAL[kind] * up).systematics == ["x"]
    for down in (1 / up, NOMINAL[kind]):
        with pytest.raises(HepadError, match="look like factors"):
            varied(down, up)


def test_a_varied_sample_of_another_size_has_its_own_total():
    ones = np.ones(600)
    write("nominal.root", {"mjj": MASSES, "genWeight": ones}, runs_of(np.ones(2000)))
    write("twice.root", {"mjj": np.r_[MASSES, MASSES], "genWeight": np.r_[ones, ones]}, runs_of(np.ones(4000)))
    found = signal_of("nominal.root", generated=None, varied={"x": {"down": "nominal.root", "up": "twice.root"}})
    assert yields(found) == pytest.approx([0.3, 0.3, 0.3])


def test_the_error_of_the_acceptance_is_the_binomial_one_and_that_of_a_bootstrap():
    share, error = signal_of({"mjj": MASSES}, generated=2000).acceptance(WINDOW)
    assert error == pytest.approx(np.sqrt(share * (1 - share) / 2000))
    weights = np.random.default_rng(1).lognormal(0, 0.7, 2000)
    table = write("a.root", {"mjj": MASSES, "genWeight": weights[:600]}, runs_of(weights))
    found = signal_of(table, generated=None)
    passes = np.r_[WINDOW.contains(MASSES), np.zeros(1400, bool)]
    draws = np.random.default_rng(2).poisson(1, (2000, 2000)) * weights
    assert found.acceptance(WINDOW)[1] == pytest.approx(np.std(draws @ passes / draws.sum(axis=1)), rel=0.1)


@pytest.mark.parametrize("heavy_row", [0, 1999])
def test_one_huge_weight_is_flagged_whether_it_passes_the_cuts_or_not(limit_of, heavy_row):
    weights = np.where(np.arange(2000) == heavy_row, 9000.0, 10.0)
    table = write("a.root", {"mjj": MASSES, "genWeight": weights[:600]}, runs_of(weights))
    assert "uncertain_acceptance" in limit_of(table, generated=None).flags
