"""The mistakes that physicists make in the tables of a search."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mishaps import mishaps, part, scaled, spiked
from search_calibration import FEATURES, background
from support import write_rows, write_tree

import hepad
from hepad import HepadError, HepadWarning
from hepad.searches.inputs import read_inputs
from hepad.searches.settings import Settings

QUICK = {"features": FEATURES, "windows": [(3300, 3700)], "folds": 3, "jobs": 1}
QUICK["classifier"] = hepad.HGBDT(members=1, max_iter=20)
DATA, TEMPLATE = background(10_000, 0), background(20_000, 1)


def checks(table, **more):
    """The checks of a search, without the search."""
    config = hepad.SearchConfig(table=table, **QUICK | more)
    return read_inputs(config, Settings(config)).checks


def candidate(region, mass=3500, events=30):
    return hepad.Candidate(mass=mass, width=100, signal_events=events, global_p=1e-9, region=region)


def smeared(events, copies, seed):
    rng = np.random.default_rng(seed)
    rows = background(events, seed).items()
    table = {name: values.repeat(copies) * rng.normal(1, 0.002, events * copies) for name, values in rows}
    return table | {"event": np.arange(events).repeat(copies)}


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def test_a_real_signal_and_a_true_template_raise_no_doubt(table, signal):
    found = checks(table, template=TEMPLATE, signal=signal, toy_sample=background(30_000, 2))
    assert found.flags == {}
    assert found.judged(candidate({"a": (270, 330)}, events=150)).trusted


def test_a_signal_in_mev(signal):
    with pytest.warns(HepadWarning, match="the signal: the scale of 'a' is about 1000 times larger than in the data"):
        found = checks(DATA, signal=scaled(signal, ["a"], 1e3))
    assert list(found.flags) == ["different_scales"]
    assert found.judged(candidate({"a": (270, 330)})).trusted  # only the limit depends on the signal


@pytest.mark.parametrize(("role", "name"), [("template", "template"), ("toy_sample", "sample for toys")])
@pytest.mark.parametrize("column", ["a", "mjj"])
def test_a_background_in_tev_is_refused(role, name, column):
    with pytest.raises(HepadError, match=f"the {name}: the scale of '{column}' is about 1000 times smaller than in"):
        checks(DATA, toys=1, **{role: scaled(TEMPLATE, [column], 1e-3)})


def test_an_input_in_mev_is_named(cli):
    files = [write_tree("gev.root", DATA), write_tree("mev.root", scaled(TEMPLATE, ["mjj", "a"], 1e3))]
    with pytest.warns(HepadWarning) as caught:
        checks(files)
    unit, empty = (str(warning.message) for warning in caught)
    assert unit.startswith("mev.root: 4,")
    assert "rows have a mass 1000 times too large" in unit
    assert empty.startswith("mev.root: it gives no usable row, as none passes the cut 'mjj near 3300 to 3700'")
    with pytest.warns(HepadWarning, match=r"gev\.root: the scale of 'mjj' is about 1000 times smaller than in mev"):
        found = checks(files, features="none", windows=None)
    assert not found.judged(candidate({})).trusted


def test_an_input_without_a_selected_row_is_named(cli):
    files = [write_tree(f"{k}.root", DATA | {"selected": np.full(10_000, k)}) for k in (0, 1)]
    with pytest.warns(HepadWarning, match=r"0\.root: it gives no usable row, as none passes the cut 'selected'"):
        checks(files)
    with pytest.raises(HepadError, match="the data: row 3 has 'selected' = -999; it must be 0 or 1"):
        checks(spiked(DATA | {"selected": np.ones(10_000)}, "selected", -999))


@pytest.mark.parametrize("template", ["morph", TEMPLATE], ids=["morph", "table"])
def test_a_sentinel_flags_the_candidates_that_hold_it(template):
    with pytest.warns(HepadWarning, match=r"the data: 'a' is exactly -999 in [01].*likely a sentinel"):
        found = checks(spiked(DATA, "a", -999), template=template)
    assert "'a' is exactly -999" in found.flags["sentinel"]
    regions = [{"a": (None, 20)}, {"b": (-9, None)}, {"a": (270, 330)}, {"b": (-1.1, -0.9)}, {}]
    assert [list(found.judged(candidate(region)).flags) for region in regions] == [["sentinel"]] * 2 + [[]] * 3


def test_a_sentinel_that_the_template_shares_is_background():
    assert checks(spiked(DATA, "a", -999), template=spiked(TEMPLATE, "a", -999)).flags == {}


def test_a_sentinel_behind_a_derived_feature():
    table = {"mjj": DATA["mjj"], "light_mass": DATA["a"], "heavy_mass": DATA["a"] + 100 * DATA["d"]}
    with pytest.warns(HepadWarning, match="'heavy_mass' is exactly -999"):
        found = checks(spiked(table, "heavy_mass", -999), features="light_mass,delta_mass")
    assert not found.judged(candidate({"delta_mass": (None, -500)})).trusted
    assert found.judged(candidate({"delta_mass": (300, 500)})).trusted


def test_a_sentinel_in_the_mass():
    with pytest.warns(HepadWarning, match="'mjj' is exactly 9999 in 1%"):
        found = checks(spiked(DATA, "mjj", 9999), features="none", windows=None)
    assert [found.judged(candidate({}, mass)).trusted for mass in (3500, 9990)] == [True, False]
    with pytest.warns(HepadWarning, match="'mjj' is exactly -999 in 1%"):
        assert checks(spiked(DATA, "mjj", -999)).flags == {}  # those rows are only lost


@pytest.mark.parametrize("smear", [0, 0.002])
def test_a_few_copies_flag_only_the_candidate_that_they_make(smear):
    factors = np.random.default_rng(0).normal(1, smear, (5, 30))
    clones = dict(zip(DATA, np.array([[3500.5], [300.5], [0.5], [0.5], [0.5]]) * factors, strict=True))
    found = checks(joined(DATA | {"event": np.arange(10_000)}, clones | {"event": np.full(30, -1)}))
    assert found.flags == {}
    assert list(found.judged(candidate({"a": (270, 330)})).flags) == ["duplicate_rows"]
    assert found.judged(candidate({"a": (270, 330)}, mass=3000)).trusted


@pytest.mark.parametrize("more", [{}, {"features": "none", "windows": None}])
def test_data_that_are_given_twice(more):
    found = checks(joined(DATA, DATA), **more)
    assert found.flags["duplicate_rows"].startswith("10,0")  # a few masses agree by chance
    assert not found.judged(candidate({})).trusted
    assert checks({name: values.round(1) for name, values in DATA.items()}, **more).flags == {}


@pytest.mark.slow
def test_smeared_copies_in_the_template_widen_the_errors():
    settings = QUICK | {"range": (3450, 3550)}
    results = [hepad.search(background(20_000, k), template=smeared(1000, 50, 9 + k), **settings) for k in range(6)]
    assert all(result.flags["duplicate_rows"].startswith("49,000 rows of the template") for result in results)
    z = np.array([point.local_z for result in results for point in result.best.working_points])
    assert z.max() < 3
    assert np.sqrt(np.mean(z**2)) < 1.6


def test_distinct_events_may_reuse_an_id():
    unique, reused = (TEMPLATE | {"event": np.arange(20_000) // each} for each in (1, 50))
    results = [hepad.search(DATA, template=template, **QUICK) for template in (unique, reused)]
    assert "duplicate_rows" not in results[1].flags
    points = [result.best.working_points[0] for result in results]
    assert points[1].statistical_error == pytest.approx(points[0].statistical_error, rel=0.1)


@pytest.mark.parametrize("weight", [1e4, 1e9])
def test_one_heavy_row_of_the_template(weight):
    rows = background(140_000, 1)
    template = part(rows, np.flatnonzero((rows["mjj"] > 3300) & (rows["mjj"] < 3700))[:30_000])
    template["w"] = np.where(np.arange(30_000) == 7, weight, 1.0)
    result = hepad.search(background(30_000, 2), template=template, weight="w", **QUICK)
    point = result.best.working_points[0]
    assert point.statistical_error > 0.25 * point.expected
    assert result.best.local_z < 2.5
    assert "the 30,000 rows of the template worth 1" in result.flags["heavy_weights"]
    assert result.flags["heavy_weights"].endswith(f"check the weight {weight:.3g} of row 7")


def test_weights_flag_the_candidates_near_the_heavy_row_and_may_follow_the_mass():
    steep = TEMPLATE | {"w": np.exp(-TEMPLATE["mjj"] / 30)}
    assert checks(DATA, template=steep, weight="w", range=(2700, 4300)).flags == {}
    steep["w"][np.abs(steep["mjj"] - 4000).argmin()] *= 1e4
    found = checks(DATA, template=steep, weight="w", range=(2700, 4300))
    assert [found.judged(candidate({"a": (0, 9)}, mass)).trusted for mass in (3000, 4000)] == [True, False]


@pytest.mark.slow
def test_a_template_that_was_made_otherwise_is_refused(cli, rows):
    def made(name, events, **options):
        hepad.write_features(write_rows(Path(f"{name}.h5"), events), f"{name}.root", n=[1, 2], beta=1, **options)
        return f"{name}.root"

    words = ["search", "--input", made("data", rows[:30], jobs=1), "--output", "out", "--template"]
    said = cli.refuses(*words, made("trigger", rows[30:], trigger=1400, jobs=1))
    assert "trigger.root: it is made with --trigger 1400, but data.root with 1200" in said
    said = cli.refuses(*words, made("skim", rows[30:], select="sr", window=(3300, 9000), jobs=1))
    assert "skim.root: it was skimmed to 3300 < mjj < 9000, but data.root has masses from" in said


@pytest.mark.slow
@settings(max_examples=40)
@given(mishaps(FEATURES), st.sampled_from(["table", "template", "signal", "toy_sample"]))
def test_no_mishap_changes_what_a_search_reads_in_silence(signal, mishap, role):
    tables = {"table": DATA, "template": TEMPLATE, "signal": signal, "toy_sample": background(12_000, 2)}
    tables = {key: own | {"w": np.ones(len(own["a"])), "label": np.zeros(len(own["a"]))} for key, own in tables.items()}

    def read(tables):
        config = hepad.SearchConfig(**tables, **QUICK | {"windows": [(2900, 3500), (3500, 4100)]}, weight="w")
        inputs = read_inputs(config, Settings(config))
        return inputs.flags, [np.c_[t.events.mass, t.events.X, t.events.weights] for t in inputs.tables.values()]

    expected = read(tables)  # in which a warning would be an error
    assert expected[0] == {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HepadWarning)
        try:
            flags, found = read(tables | {role: mishap(tables[role])})
        except HepadError:
            return
    if not (caught or flags):
        np.testing.assert_equal(found, expected[1])
