import awkward as ak
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_columns, jagged, lhco_rows, reference

from hepad import HepadError, dijet_features
from hepad.jets.particles import MAX_PARTICLES


def event(*particles):
    return ak.Array([[dict(zip(("pt", "eta", "phi"), map(float, p), strict=True)) for p in particles]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "values", "read"),
    [
        ("public/lhco_events_750.h5", "public/lhco_events_750.expected.csv", pd.read_csv),
        ("sim/events.h5", "sim/events.features.parquet", pd.read_parquet),
    ],
)
def test_reference_samples(sample, values, read):
    table, expected = dijet_features(jagged(lhco_rows(reference(f"data/{sample}")))), read(reference(f"data/{values}"))
    close = []
    for jet, is_first in (("light", expected.mj1 <= expected.mj2), ("heavy", expected.mj1 > expected.mj2)):

        def of(pattern, is_first=is_first):
            return np.where(is_first, expected[pattern.format(1)], expected[pattern.format(2)])

        pt, eta, phi, mass = (ak.to_numpy(table[f"{jet}_{name}"]) for name in ("pt", "eta", "phi", "mass"))
        ours = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), mass]
        np.testing.assert_allclose(ours, [of(name + "j{}") for name in ("px", "py", "pz", "m")], rtol=0, atol=1e-5)
        for beta, suffix in (("0p5", 5), ("1", 1), ("2", 2)):
            for n in range(1, 10):
                close.append(np.isclose(table[f"{jet}_tau{n}_b{beta}"], of(f"tau{n}j{{}}_{suffix}"), rtol=1e-4, atol=0))
    assert np.mean(close) >= 0.999
    if "mjj" in expected:
        np.testing.assert_allclose(table.mjj, expected.mjj, rtol=0, atol=1e-5)
        np.testing.assert_array_equal(table.light_n + table.heavy_n, expected.nj1 + expected.nj2)


def test_closed_form():
    (row,) = dijet_features(event((900, 0.2, 0), (900, -0.2, 0), (1700, 0, np.pi), (100, 3, 1.5)), beta=2)
    assert row.mjj == pytest.approx(np.sqrt((1800 * np.cosh(0.2) + 1700) ** 2 - 100**2))
    assert row.heavy_mass == row.delta_mass == pytest.approx(1800 * np.sinh(0.2))
    assert (row.light_mass, row.light_n, row.heavy_n, row.light_tau1_b2, row.heavy_tau2_b2) == (0, 1, 2, 0, 0)
    assert row.heavy_tau1_b2 == pytest.approx(1800 * 0.2**2)
    assert (row.delta_r, row.delta_eta, row.light_pt) == pytest.approx((np.pi, 0, 1700))
    assert (row.selected, row.in_sr) == (True, True)


def test_radius_trigger_and_window_are_options():
    particles = event((900, 0.2, 0), (900, -0.2, 0), (1700, 0, np.pi))
    assert dijet_features(particles, radius=0.3).heavy_n[0] == 1
    assert dijet_features(particles, trigger=1801)[["selected", "in_sr"]].tolist() == [
        {"selected": False, "in_sr": False}
    ]
    assert dijet_features(particles, window=(1000, 3000))[["selected", "in_sr"]].tolist() == [
        {"selected": True, "in_sr": False}
    ]
    taus = [name for name in dijet_features(particles, n=[2], beta=[1.5]).fields if "tau" in name]
    assert taus == ["light_tau2_b1p5", "heavy_tau2_b1p5"]


@pytest.mark.parametrize("axes", ["one-pass", "kt"])
def test_events_without_two_jets_keep_their_rows(events, axes):
    odd = [events[:1, :0], event((2000, 0, 0), (5, 0, 3)), ak.mask(events[:1], [False])]
    table = dijet_features(ak.concatenate([events[:1], *odd, events[1:2]]), axes=axes)
    assert_same_columns(table[[0, 4]], dijet_features(events[:2], axes=axes))
    for name in table.fields:
        values = ak.to_numpy(table[name][1:4])
        assert np.isnan(values).all() if values.dtype.kind == "f" else not values.any(), name
    assert dijet_features(events[:0], axes=axes).type.content == table.type.content


@given(st.floats(-np.pi, np.pi), st.floats(-1, 1))
def test_rotations_and_boosts_change_no_mass_and_no_tau(events, features, angle, boost):
    moved = ak.zip({"pt": events.pt, "eta": events.eta + boost, "phi": events.phi + angle})[:4, ::-1]
    names = [name for name in features.fields if "tau" in name or "mass" in name or name == "mjj"]
    assert_same_columns(dijet_features(moved), features[:4], names, rtol=1e-4)


def test_single_precision_input_is_clustered_in_double(events, features):
    assert_same_columns(dijet_features(ak.values_astype(events, np.float32)), features)


def test_slices_and_selections(events, features):
    assert_same_columns(dijet_features(events[50:10:-3]), features[50:10:-3])


def test_a_heavy_ion_event_and_the_limit():
    rng = np.random.default_rng(0)

    def soft(count):
        columns = rng.exponential(0.1, count), rng.uniform(-5, 5, count), rng.uniform(-np.pi, np.pi, count)
        return ak.zip(dict(zip(("pt", "eta", "phi"), columns, strict=True)))[None]

    (row,) = dijet_features(ak.concatenate([soft(20_000), event((1700, 0, 0), (1700, 0, np.pi))], axis=1))
    assert row.light_n == pytest.approx(1000, rel=0.1)  # the area of a jet is a twentieth of the whole
    assert row.light_pt == pytest.approx(1790, abs=20)
    with pytest.raises(HepadError, match="event 0 has 50,001 particles; the limit is 50,000"):
        dijet_features(soft(MAX_PARTICLES + 1))


@pytest.mark.parametrize(
    ("particle", "cause"),
    [((np.nan, 0, 0), "pt = nan"), ((1, 0, np.inf), "phi = inf"), ((-1, 0, 0), "negative"), ((1, 800, 0), "eta = 800")],
)
def test_bad_particles_never_reach_fastjet(events, particle, cause):
    with pytest.raises(HepadError, match=f"event 2 .*{cause}"):
        dijet_features(ak.concatenate([events[:2], event((5, 0, 0), particle)]))
