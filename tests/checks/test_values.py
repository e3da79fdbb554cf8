import json
from itertools import combinations

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import reference

import hepad
from hepad.checks.summary import summaries_from_json, summaries_to_json, summarise
from hepad.checks.values import compare_tables, compare_with, lone_sentinels
from hepad.features.sets import TAU_SETS
from hepad.tables.copies import exact_copies

KINDS = {
    "mass": lambda rng, rows: rng.gamma(3, 40, rows),
    "ratio": lambda rng, rows: rng.beta(4, 3, rows).astype(np.float32),
    "eta": lambda rng, rows: rng.normal(0, 1, rows),
    "rounded": lambda rng, rows: rng.gamma(3, 40, rows).round(1),
    "half": lambda rng, rows: rng.gamma(3, 40, rows).astype(np.float16).astype(np.float32),
    "count": lambda rng, rows: rng.poisson(40, rows),
}


def column(kind, seed, rows=5000):
    return KINDS[kind](np.random.default_rng(seed), rows)


def table(name, values, key="x"):
    return name, summarise({key: np.asarray(values)})


def doubts(ours, theirs, key="x", *, alike=False):
    pair = [table("ours", ours, key), table("theirs", theirs, key)]
    return doubts_of_alike(*pair) if alike else compare_tables(pair)


def doubts_of_alike(first, second):
    return compare_with(first, second, alike=True) + compare_with(second, first, alike=True)


def with_spike(values, value, step=100):
    return np.where(np.arange(len(values)) % step == 7, value, values)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("factor", "words"), [(1e3, "1000 times larger"), (1e-3, "1000 times smaller"), (100, "100 times")]
)
def test_another_unit(kind, factor, words):
    (doubt,) = doubts(column(kind, 0, 200) * factor, column(kind, 1))
    assert doubt[:3] == ("scale", "ours", ("x",))
    assert f"ours: the scale of 'x' is about {words}" in doubt.message


@pytest.mark.parametrize(("factor", "step"), [(1e3, 50), (1e3, 2), (1e-3, 5), (1e-3, 2)])
@pytest.mark.parametrize("rows", [2000, 9000])
def test_another_unit_in_a_part_of_the_rows(factor, step, rows):
    mixed = column("mass", 0, rows) * np.where(np.arange(rows) % step, 1, factor)
    assert [doubt[:2] for doubt in doubts(mixed, column("mass", 1))] == [("scale", "ours")]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [-999, -99, -1, 9999, -99968, 0, np.nan, np.inf, -3.4e38])
def test_a_sentinel_in_one_table_but_not_in_both(kind, value):
    spiked = with_spike(column(kind, 0), value)
    for rows in (3000, 20_000):  # the table at fault may be the larger or the smaller
        (doubt,) = doubts(spiked, column(kind, 1, rows))
        assert doubt[:3] == ("sentinel", "ours", ("x",))
        assert " in 1% of the rows, but in " in doubt.message
    assert doubts(spiked, with_spike(column(kind, 1), value)) == []


def test_rare_and_unusual_sentinels():
    mass, other = column("mass", 0), column("mass", 1)
    for spiked in (
        with_spike(mass, -999, 1000),
        with_spike(mass, mass.mean()),
        mass.clip(0, 300),
        np.full(99, -999),
        0 * mass,
    ):
        assert [doubt[:2] for doubt in doubts(spiked, other)] == [("sentinel", "ours")]
    assert [doubt.table for doubt in doubts(with_spike(mass, -999, 20), with_spike(other, -999))] == ["ours"]


def test_a_sample_of_a_long_table_finds_a_regular_spike():
    assert len(lone_sentinels(table("long", with_spike(column("mass", 0, 100 << 12), -999)))) == 1


@pytest.mark.parametrize(
    ("kind", "value", "is_found"),
    [
        *((kind, value, True) for kind in KINDS for value in (-999, -99, 9999)),
        *((kind, -1, kind != "eta") for kind in KINDS),
        ("mass", 999, True),
        ("mass", 0, False),
        ("mass", np.nan, False),
    ],
)
def test_a_sentinel_in_a_lone_table(kind, value, is_found):
    assert lone_sentinels(table("clean", column(kind, 0))) == []
    found = lone_sentinels(table("data", with_spike(column(kind, 0), value)))
    assert [f"data: 'x' is exactly {value} in 1%" in doubt.message for doubt in found] == [True] * is_found


def test_what_a_real_signal_may_do():
    rng = np.random.default_rng(0)
    pairs = {
        "tagger": (rng.beta(8, 0.3, 3000).astype(np.float16), rng.beta(0.1, 3, 9000)),
        "saturated": (with_spike(rng.random(3000), 1, 5), rng.random(9000) ** 4),
        "flag": (np.ones(3000, bool), rng.random(9000) < 0.01),
        "veto": (np.zeros(3000), rng.integers(1, 4, 9000)),
        "charge": (rng.choice([-1, 1], 3000), np.ones(9000)),
        "charges": (rng.integers(-1, 2, 3000), rng.integers(0, 2, 9000)),
        "leptons": (rng.poisson(0.1, 3000), rng.poisson(3, 9000)),
        "pdg": (rng.choice([11, -13, 2212], 3000), rng.choice([1, 21, -211], 9000)),
        "bits": (np.full(3000, 1024), rng.choice([1, 2], 9000)),
        "peak": (rng.normal(500, 1, 3000), rng.exponential(30, 9000)),
        "efp": (rng.random(3000) ** 1.1, 10 ** rng.uniform(-3.7, 0.2, 9000)),
        "light_tau9_b1": (with_spike(rng.gamma(3, 9, 3000), 0, 10), rng.gamma(3, 20, 9000)),
    }
    for name, pair in pairs.items():
        assert doubts(*pair, key=name) == [], name
        assert [lone_sentinels(table(name, values, name)) for values in pair] == [[], []], name
    assert len(doubts(*pairs["light_tau9_b1"], key="light_tau9_b1", alike=True)) == 1


@given(st.sampled_from(list(KINDS)), st.integers(0, 2**32), st.integers(0, 400), st.integers(0, 4000), st.booleans())
def test_samples_of_one_distribution_agree(kind, seed, rows, other_rows, alike):
    assert doubts(column(kind, seed, rows), column(kind, seed + 1, other_rows), alike=alike) == []


@given(arrays.arrays(st.sampled_from(["f2", "f4", "f8", "i1", "i8", "u8", "?"]), st.integers(0, 60)), st.integers(1, 9))
def test_any_column_agrees_with_itself_after_a_trip_through_json(values, copies):
    name, summaries = table("a", values.repeat(copies))
    stored = summaries_from_json(json.loads(json.dumps(summaries_to_json(summaries), allow_nan=False)), "m")
    assert repr(stored) == repr(summaries)
    assert not [doubt for doubt in compare_tables([(name, summaries), ("b", stored)]) if doubt.kind == "sentinel"]


@pytest.mark.parametrize(
    "damage", [{"sizes": [1]}, {"sizes": [0] * 6}, {"rows": -1}, {"spikes": [["x", 1, 1]]}, {"low": None}]
)
def test_a_damaged_summary_is_refused(damage):
    stored = summaries_to_json(table("a", column("mass", 0))[1])
    with pytest.raises(hepad.HepadError, match="m: its summary of the features is damaged"):
        summaries_from_json({"x": stored["x"] | damage}, "m")


@pytest.mark.slow
def test_the_simulated_samples_raise_no_doubt():
    names, tables = list({name: 0 for features in TAU_SETS.values() for name in features}), []
    for name in ("qcd", "qcd_sr", "signal_qq", "signal_qqq", "signal_heavy"):
        rows = hepad.read_table(reference(f"data/sim/{name}.parquet"), columns=names)
        columns = {key: ak.to_numpy(rows[key]) for key in names}
        tables.append((name, summarise(columns)))
        assert lone_sentinels(tables[-1]) == []
        assert np.all(exact_copies([columns[key] for key in TAU_SETS["baseline"]]) == np.arange(len(rows)))
    assert [doubt for pair in combinations(tables, 2) for doubt in compare_tables(pair)] == []
    assert doubts_of_alike(*tables[:2]) == []
