"""Every generated event counts once, with a weight of the same kind as the total."""

import awkward as ak
import numpy as np
import pytest
import uproot

import hepad
from hepad import HepadError, HepadWarning
from hepad.core.regions import Window
from hepad.limits.config import LimitConfig
from hepad.limits.eras import read_point
from hepad.searches.settings import Settings
from hepad.searches.tables import load

RNG = np.random.default_rng(0)
MASSES = RNG.normal(3500, 100, 600)
WINDOW = Window(3300, 3700)
VARYING = RNG.normal(5, 1, 2000)
SIGNS = np.where(np.arange(2000) % 11 == 0, -1.0, 1.0)
ONES = np.ones(600)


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
    return read_point(config.signal, config, settings, load([search.table], "data", settings, (), None))


def yields(signal):
    """The events that 1 fb gives: nominal, and then down and up for each systematic."""
    return [view.weights.sum() for view in signal.views]


def flagged(table, cause, **signal):
    """Read a signal that must be both warned of and flagged."""
    with pytest.warns(HepadWarning, match=cause):
        found = signal_of(table, **signal)
    assert cause in found.flags(WINDOW)["normalisation"]
    return found


def by_weights(down, up):
    return [{"name": "x", "weight": {"down": down, "up": up}}]


def test_a_skim_without_events_counts():
    write("a.root", {"mjj": MASSES, "genWeight": VARYING[:600]}, runs_of(VARYING[:1500]))
    write("b.root", {"mjj": MASSES[:0], "genWeight": VARYING[:0]}, runs_of(VARYING[1500:]))
    assert signal_of("*.root", generated=None).total.sum_weights == pytest.approx(VARYING.sum())
    assert signal_of("*.root", generated=None, weight="none").total.sum_weights == 2000


@pytest.mark.parametrize("others", [[], ["LuminosityBlocks"]])
def test_a_skim_without_a_tree_of_events_counts(others):
    pt = np.c_[MASSES, MASSES] / 2
    jets = {"pt": pt, "eta": 0 * pt, "phi": 0 * pt + [0, np.pi], "mass": 0 * pt}
    events = {f"Jet_{key}": ak.from_regular(values) for key, values in jets.items()}
    write("b.root", events | {"mjj": MASSES, "genWeight": VARYING[:600]}, runs_of(VARYING[:1500]))
    with uproot.recreate("a.root") as file:
        file.mktree("Runs", {name: np.array(values) for name, values in runs_of(VARYING[1500:]).items()})
        for name in others:
            file.mktree(name, {"run": np.ones(3)})
    hepad.write_features("*.root", "both.parquet", jets="Jet", jobs=1)
    for table in ("*.root", "*.root:Events", "both.parquet"):
        assert signal_of(table, generated=None).total.sum_weights == pytest.approx(VARYING.sum())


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
    for constant in ([1.0] * 9, [0.5, 1.0, 2.0]):
        assert generated(500, LHEScaleSumw=[constant]) == pytest.approx(1000)
        with pytest.warns(HepadWarning, match="each is counted as a job of its own"):
            assert generated(1000, LHEScaleSumw=[constant]) == pytest.approx(2000)
    with pytest.raises(HepadError, match="parts of one file"):
        generated(600)


def test_equal_jobs_of_signed_weights_are_refused_unless_their_events_tell_them_apart():
    weights = 3 * SIGNS
    for k in range(2):
        write(f"part_{k}.root", {"mjj": MASSES[k::2], "genWeight": weights[k:600:2]}, runs_of(weights))
        write(f"job_{k}.root", {"mjj": MASSES[k::2], "genWeight": weights[:300]}, runs_of(weights[:400]))
    write("merged.root", {"mjj": MASSES, "genWeight": weights[:600]}, runs_of(weights, weights))
    for table in ("part_*.root", "merged.root"):
        with pytest.raises(HepadError, match=r"parts of one file.* 4908 if they are, or else 9816"):
            signal_of(table, generated=None)
        assert yields(signal_of(table, generated=4908)) == pytest.approx([weights[:600].sum() / 4908])
    assert signal_of("job_*.root", generated=None).total.sum_weights == 2 * weights[:400].sum()


@pytest.mark.parametrize("generated", [None, 10_000.5])
@pytest.mark.parametrize("parts", ["part_*.root", "part_1.root"])
def test_parts_beside_their_merged_file_are_refused(parts, generated):
    jobs = VARYING[:1000], VARYING[1000:]
    for k, job in enumerate(jobs):
        write(f"part_{k}.root", {"mjj": MASSES[k::2], "genWeight": job[:300]}, runs_of(job))
    weights = np.c_[jobs[0][:300], jobs[1][:300]].ravel()
    write("merged.root", {"mjj": MASSES, "genWeight": weights}, runs_of(*jobs))
    with pytest.raises(HepadError, match="all its events are in the sample's other files too"):
        signal_of([parts, "merged.root"], generated=generated)


def test_files_that_share_rounded_masses_are_no_copies():
    write("large.root", {"mjj": MASSES[:590].round(-1)})
    write("small.root", {"mjj": MASSES[:10].round(-1)})
    assert yields(signal_of("*.root")) == pytest.approx([0.6])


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


def test_counters_and_sums_are_no_weights():
    sums = dict.fromkeys(["sumOfWeights", "weight_sum", "Weight_size"], 9 * ONES)
    counters = dict.fromkeys(["nmcEventWeights", "nPSWeight", "n_weights", "nSFOS"], np.full(600, 9))
    assert yields(signal_of({"mjj": MASSES} | sums | counters)) == pytest.approx([0.6])
    for name in ("normWeight", "nJetWeight", "weight_nPV", "summer20Weight"):
        with pytest.raises(HepadError, match=f"'{name}' may be its weight"):
            signal_of({"mjj": MASSES, name: 9 * ONES})


def test_the_counter_of_a_list_of_weights_stays_out_of_a_table_of_features():
    pt = np.c_[MASSES, MASSES] / 2
    jets = {"pt": pt, "eta": 0 * pt, "phi": 0 * pt + [0, np.pi], "mass": 0 * pt}
    lists = {f"Jet_{key}": values for key, values in jets.items()} | {"PSWeight": pt, "pdf_weights": pt}
    write("a.root", {name: ak.from_regular(values) for name, values in lists.items()})
    hepad.write_features("a.root", "a.parquet", jets="Jet", jobs=1)
    assert not [name for name in hepad.read_table("a.parquet").fields if "weight" in name.lower()]


def test_no_product_of_two_whole_weights_is_advised():
    table = write("a.root", {"mjj": MASSES, "genWeight": 2 * ONES, "weight": 1.9 * ONES}, runs_of(np.full(2000, 2.0)))
    with pytest.warns(HepadWarning, match="and not by weight") as warned:
        signal_of(table, generated=None)
    assert "*" not in str(warned[0].message)


@pytest.mark.parametrize(
    ("columns", "weight"),
    [
        ({"genWeight": 250.0, "unit": 1.0}, "unit"),
        ({"genWeight": 250.0}, "sign(genWeight)"),
        ({"genWeight": 1.0}, None),  # it was overwritten by its sign
        ({"weight": 0.004}, None),
    ],
)
def test_a_weight_of_another_kind_than_the_total_is_refused(columns, weight):
    events = {"mjj": MASSES} | {name: np.full(600, value) for name, value in columns.items()}
    with pytest.raises(HepadError, match="before any cut and any scale factor"):
        signal_of(write("a.root", events, runs_of(np.full(2000, 250.0))), generated=None, weight=weight)


@pytest.mark.parametrize("weight", ["puWeight", "none"])
def test_a_number_that_is_the_sum_of_another_weight_is_refused_or_flagged(weight):
    events = {"mjj": MASSES, "genWeight": 250 * ONES, "puWeight": ONES}
    table = write("a.root", events, runs_of(np.full(2000, 250.0)))
    with pytest.raises(HepadError, match="the tree Runs sums"):
        signal_of(table, generated=500_000, weight=weight)
    flagged(events, "may be the sum of the generator's weight", generated=500_000, weight=weight)
    for honest in (table, events, events | {"genWeight": ONES / 250}, events | {"genWeight": 0 * ONES}):
        assert yields(signal_of(honest, generated=2000, weight=weight)) == pytest.approx([0.3])


def test_without_the_generators_weight_the_mean_in_runs_is_the_measure():
    weights = np.random.default_rng(1).lognormal(0, 1, 2000)

    def scaled(factor):
        return write("a.root", {"mjj": MASSES, "weight": factor * weights[:600]}, runs_of(weights))

    assert yields(signal_of(scaled(1), generated=None)) == pytest.approx([weights[:600].sum() / weights.sum()])
    for factor in (0.45, 2.2):
        flagged(scaled(factor), "times what the tree Runs sums", generated=None)
    with pytest.raises(HepadError, match="times what the tree Runs sums"):
        signal_of(scaled(0.1), generated=None)
    assert not signal_of(scaled(0.1), generated=0.1 * weights.sum()).flags(WINDOW)


@pytest.mark.parametrize(("weight", "factor"), [("weight", 0.75), ("genWeight * a * a", 0.36), ("both", 0.36)])
def test_large_scale_factors_lower_the_yield(weight, factor):
    events = {"mjj": MASSES, "genWeight": 250 * ONES, "weight": 187.5 * ONES, "a": 0.6 * ONES, "both": 90 * ONES}
    table = write("a.root", events, runs_of(np.full(2000, 250.0)))
    found = flagged(table, "which is right if scale factors do that", generated=None, weight=weight)
    assert yields(found) == pytest.approx([0.3 * factor])
    as_advised = signal_of(table, generated=500_000, weight=f"genWeight * {factor}")
    assert yields(as_advised) == pytest.approx([0.3 * factor])
    assert not as_advised.flags(WINDOW)


@pytest.mark.parametrize("weight", ["abs(genWeight)", "puWeight"])
def test_a_weight_must_keep_the_generators_signs(weight):
    events = {"mjj": MASSES, "genWeight": SIGNS[:600], "puWeight": ONES}
    with pytest.raises(HepadError, match="lacks the negative signs"):
        signal_of(write("a.root", events, runs_of(SIGNS)), generated=None, weight=weight)
    flagged(events, "lacks the negative signs", generated=SIGNS.sum(), weight=weight)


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


FACTORS = {
    "sf": 0.8 * ONES,
    "error": 0.03 * ONES,
    "pileup": RNG.lognormal(0, 0.4, 600),
    "top": RNG.normal(0.95, 0.04, 600),
    "sign": SIGNS[:600],
    "large": VARYING[:600],
    "one": ONES,
}


def with_sides(weight, down, up):
    table = {"mjj": MASSES} | FACTORS
    return {"table": table, "generated": 5000.5, "weight": weight, "systematic": by_weights(down, up)}


@pytest.mark.parametrize(
    ("weight", "down", "up"),
    [
        ("0.96 * one", "0.922 * one", "0.998 * one"),
        ("0.96 * one", "0.96 * one", "0.998 * one"),
        ("one * top", "one", "one * top"),
        ("one * top", "one", "one * top * top"),
        ("one * top", "one", "one"),
        ("sf", "0.78 * one", "1.05 * one"),
        ("pileup", "pileup ** 0.9", "pileup ** 1.1"),
        ("sign * large", "sign * large / 1.8", "sign * large * 1.8"),
    ],
)
def test_honest_variations_are_taken_as_they_are(weight, down, up):
    found = signal_of(**with_sides(weight, down, up))
    assert yields(found) == pytest.approx([eval(text, {}, FACTORS).sum() / 5000.5 for text in (weight, down, up)])
    assert "normalisation" not in found.flags(WINDOW)


@pytest.mark.parametrize(
    ("weight", "down", "up"),
    [
        ("large", "1 - error", "1 + error"),  # bare factors
        ("pileup", "1 - error", "1 + error"),
        ("sign", "sign", "1 + error"),
        ("large", "large * large * (1 - error)", "large * large * (1 + error)"),  # the weight twice
        ("large", "large * 0.15", "large * 0.2"),  # errors for factors
        ("large", "large * 0.15", "large * 0.15"),
        ("large * 0.6", "large * (1 - error)", "large * (1 + error)"),  # no nominal scale factor
    ],
)
def test_sides_that_cannot_be_variations_of_the_weight_are_refused(weight, down, up):
    with pytest.raises(HepadError, match="each side must be the whole weight"):
        signal_of(**with_sides(weight, down, up))


@pytest.mark.parametrize(
    ("weight", "down", "up"),
    [
        ("1.1 * one", "1 - error", "1 + error"),
        ("2 * one", "2 * one", "1 + error"),
        ("large * sf", "large * (1 - error)", "large * (1 + error)"),
        ("large * sf", "large * sf * (sf - error)", "large * sf * (sf + error)"),
    ],
)
def test_sides_that_may_be_mistakes_are_flagged(weight, down, up):
    flagged(cause="each side must be the whole weight", **with_sides(weight, down, up))


@pytest.mark.parametrize(
    ("table", "generated", "share"),
    [
        ("nominal.root", None, 0.3),
        ("nominal.root", 2000, 0.3),
        ("nominal.root", 4000, 0.15),  # as after a generator's filter
        ("bare.root", 2000, 0.3),
        ("bare.root", "nominal.root", 0.3),
    ],
)
def test_a_varied_sample_of_another_size_has_its_own_total(table, generated, share):
    write("bare.root", {"mjj": MASSES, "genWeight": ONES})
    write("nominal.root", {"mjj": MASSES, "genWeight": ONES}, runs_of(np.ones(2000)))
    write("twice.root", {"mjj": np.r_[MASSES, MASSES], "genWeight": np.r_[ONES, ONES]}, runs_of(np.ones(4000)))
    found = signal_of(table, generated=generated, varied={"x": {"down": "bare.root", "up": "twice.root"}})
    assert yields(found) == pytest.approx([share] * 3)


def test_varied_samples_of_another_size_without_a_total_are_flagged():
    fewer = {"mjj": MASSES[:400]}
    flagged({"mjj": MASSES}, "from as many generated events", varied={"x": {"down": fewer, "up": fewer}})


def test_a_varied_samples_faulty_tree_of_runs_is_not_passed_over():
    runs = {"genEventSumw": [2000.0], "genEventSumw_": [3000.0]}
    table = write("a.root", {"mjj": MASSES, "genWeight": ONES}, runs)
    flagged({"mjj": MASSES}, "contradict each other", varied={"x": {"down": table, "up": table}})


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
