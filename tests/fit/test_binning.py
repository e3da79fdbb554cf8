"""From masses or a histogram to the spectrum that is fitted."""

import numpy as np
import pytest
from support import reference

from hepad.core.regions import Window
from hepad.fit.binning import bin_histogram, bin_masses, fitted_window
from hepad.fit.scatter import scatter_of
from hepad.io.histogram import Histogram

EVERYTHING = Window(0, np.inf)
EDGES = np.linspace(200, 600, 41)


def of_masses(mass, *masks, window=EVERYTHING):
    return bin_masses(np.sort(mass), window, None, [Window(*mask) for mask in masks])


def of_bins(values, edges=EDGES, variances=None, masks=(), window=EVERYTHING):
    values = np.array(values, float)
    variances = values if variances is None else np.array(variances, float)
    histogram = Histogram("data", "", np.array(edges, float), values, variances, [], np.ones(len(values), bool))
    return bin_histogram(histogram, window, None, [Window(*mask) for mask in masks])


def falling(events, edges=EDGES, length=120):
    return -events * np.diff(np.exp((edges[0] - edges) / length))


def says(binned, words):
    return any(words in note for note in binned.notes)


def pulls(spectrum, events, start, length):
    """Of the used bins that expect 10 events or more, against the exponential that the masses were drawn from."""
    expected = -events * np.diff(np.exp((start - spectrum.edges) / length))
    return ((spectrum.counts - expected) / np.sqrt(expected))[spectrum.is_used & (expected > 10)]


def test_the_sidebands_grow_with_a_wide_peak():
    assert fitted_window(Window(100, 200), None) == pytest.approx((70.5, 283.8), abs=0.1)
    assert fitted_window(Window(100, 200), 0.1).high == pytest.approx(402.8, abs=0.1)


def test_plain_masses_get_fine_bins_and_no_note():
    spectrum, notes, flags = of_masses(100 + np.random.default_rng(0).exponential(35, 20_000))
    assert (notes, flags, spectrum.counts.sum()) == ([], {}, 19_999)
    assert np.diff(spectrum.log_edges) == pytest.approx(0.002, rel=0.01)


@pytest.mark.parametrize("mass", [[], np.arange(1.0, 9), np.full(100, 5.0), -np.arange(100.0), np.arange(99) % 5 + 1.0])
def test_too_few_masses_are_no_spectrum(mass):
    spectrum, _, flags = of_masses(mass)
    assert (spectrum, list(flags)) == (None, ["no_spectrum"])


def test_stray_masses_are_left_out_with_a_note():
    binned = of_masses(np.r_[-1, 0, 1e-3, np.random.default_rng(0).uniform(100, 200, 1000), 1e4, 1e30])
    assert binned.spectrum.edges[[0, -1]] == pytest.approx([100, 200], abs=1)
    assert says(binned, "0 or less: 2")
    assert says(binned, "beyond all others: 3")


@pytest.mark.parametrize("rounded", [np.asarray, np.round, lambda m: (m / 2.5).round() * 2.5, np.float16, np.float32])
def test_rounding_makes_no_comb_even_beside_a_mask(rounded):
    mass = rounded(100 + np.random.default_rng(0).exponential(35, 200_000)).astype(float)
    binned = of_masses(mass[(mass < 140) | (mass >= 150)], (140, 150))
    assert (says(binned, "calibrated"), binned.flags) == (False, {})
    assert np.abs(pulls(binned.spectrum, 200_000, 100, 35)).max() < 4.5


@pytest.mark.parametrize("events", [3000, 120_000, 1_000_000])
@pytest.mark.parametrize("factors", [[0.985, 1.012], [0.97, 1, 1, 1, 1.004, 1.02, 1.031]])
@pytest.mark.parametrize(
    ("rounded", "stored"),
    [(np.float16, np.float64), (np.float16, np.float32), (np.float16, lambda m: m.round(3)), (np.round, np.float64)],
)
def test_masses_that_were_rounded_and_then_calibrated_make_no_comb(events, factors, rounded, stored):
    rng = np.random.default_rng(1)
    mass = stored(rounded(40 + rng.exponential(50, events)).astype(float) * rng.choice(factors, events))
    binned = of_masses(mass.astype(float), window=Window(50, 280))
    assert (says(binned, "calibrated"), says(binned, "copies"), binned.flags) == (True, False, {})
    scatter = scatter_of(binned.spectrum)
    assert scatter.ratio < 1 + 3 * scatter.relative_error


def test_smearing_keeps_a_peak_as_high_as_it_was():
    rng = np.random.default_rng(2)
    mass = np.r_[40 + rng.exponential(50, 120_000), rng.normal(125, 2.5, 1200)]
    stored = mass.astype(np.float16) * rng.choice([0.985, 1.012], len(mass))
    spectrum = of_masses(stored).spectrum
    first, last = np.searchsorted(spectrum.edges, [121, 129])
    unsmeared = Window(*spectrum.edges[[first, last]]).contains(stored).sum()
    assert spectrum.counts[first:last].sum() == pytest.approx(unsmeared, abs=30)


def test_copies_are_taken_out():
    mass = 100 + np.random.default_rng(0).exponential(35, 5000)
    assert says(of_masses(np.r_[mass, np.full(300, 131.2345678)]), "copies of others: 299")
    assert of_masses(np.r_[mass, mass]).spectrum.counts.tolist() == of_masses(mass).spectrum.counts.tolist()


def test_copies_that_rounding_hides_enlarge_the_errors():
    mass = np.random.default_rng(0).normal(100, 8, 30_000).round(3)
    binned = of_masses(np.r_[mass, mass])
    assert says(binned, "variance is ×")
    assert binned.spectrum.dispersion.min() >= 2


def test_a_mask_gets_edges_of_its_own():
    mass = np.random.default_rng(0).uniform(50, 150, 5000)
    binned = of_masses(mass, (85.3, 97.1), (140, 1000), (3000, 4000))
    spectrum = binned.spectrum
    unused = np.flatnonzero(~spectrum.is_used)
    assert spectrum.edges[[unused[0], unused[-1] + 1, -1]].tolist() == [85.3, 97.1, 140]
    assert np.diff(spectrum.log_edges).min() > 0.0009
    assert says(binned, "3000 to 4000 lies outside")
    assert of_masses(mass, (0, 1000)).spectrum is None


def test_bins_that_touch_a_mask_are_unused():
    spectrum = of_bins(falling(1e4).round(), masks=[(300, 315)]).spectrum
    assert spectrum.edges[:-1][~spectrum.is_used].tolist() == [300, 310]


def test_fine_bins_are_joined_but_not_across_a_mask():
    edges = np.linspace(200, 600, 40_001)
    counts = np.random.default_rng(0).poisson(falling(1e6, edges))
    spectrum = of_bins(counts, edges, masks=[(300, 315)]).spectrum
    assert len(spectrum.counts) < 4100
    assert spectrum.counts[spectrum.is_used].sum() == counts.sum() - counts[10_000:11_500].sum()


def test_bins_at_0_or_below_are_left_out():
    binned = of_bins(np.full(40, 50), np.arange(-2, 39))
    assert (binned.spectrum.edges[0], says(binned, "0 or below: 150")) == (1, True)


@pytest.mark.parametrize("events", [1000, 1e7])
def test_overflow_and_underflow_in_the_end_bins_are_left_out(events):
    counts = np.random.default_rng(0).poisson(falling(events))
    assert of_bins(counts).notes == []
    counts[0] += events / 3
    counts[-1] += events * np.exp(-400 / 120)
    binned = of_bins(counts)
    assert binned.spectrum.edges[[0, -1]].tolist() == [210, 590]
    assert (says(binned, "underflow"), says(binned, "overflow")) == (True, True)


@pytest.mark.parametrize("bins", [100, 2000])
@pytest.mark.parametrize("signal", [0, 30])
def test_an_empty_tail_stays(bins, signal):
    edges = np.linspace(200, 2200, bins + 1)
    kept = 0
    for rng in map(np.random.default_rng, range(20)):
        mass = np.r_[200 + rng.exponential(80, 20_000), rng.normal(1500, 40, signal)]
        kept += of_bins(np.histogram(mass, edges)[0], edges).spectrum.edges[-1] == 2200
    assert kept >= 19


@pytest.mark.parametrize("events", [600, 1e6])
def test_empty_bins_beyond_a_cut_go(events):
    mass = 100.5 + np.random.default_rng(0).exponential(80, int(events))
    binned = of_bins(*np.histogram(mass[mass < 160.01], 299, (1, 300)))
    assert binned.spectrum.edges[[0, -1]] == pytest.approx([101, 160], abs=2)
    assert says(binned, "as at a cut")


def weighted(rng, events=30_000):
    mass, weights = 200 + rng.exponential(120, events), rng.choice([10.0, 30.0], events)
    return np.histogram(mass, EDGES, weights=weights)[0], np.histogram(mass, EDGES, weights=weights**2)[0]


def test_weights_give_a_smooth_dispersion():
    values, variances = weighted(np.random.default_rng(0), 3000)
    spectrum, _, flags = of_bins(values, variances=variances)
    assert (flags, spectrum.offset.any()) == ({}, False)
    assert spectrum.dispersion == pytest.approx(25, rel=0.06)


def test_one_huge_weight_is_not_many_events():
    values, variances = falling(1e4), 1.01 * falling(1e4)
    values[20] += 1000
    variances[20] += 1000**2
    spectrum = of_bins(values, variances=variances).spectrum
    assert spectrum.counts[20] / spectrum.dispersion[20] < 3


def test_weights_without_errors_are_told_by_their_scatter():
    found = [of_bins(weighted(np.random.default_rng(seed))[0]) for seed in range(30)]
    assert all("overdispersed" in binned.flags for binned in found)
    assert 25 < np.median([binned.spectrum.dispersion[0] for binned in found]) < 40


@pytest.mark.parametrize(("events", "signal"), [(300, 0), (1e4, 0), (1e4, 1000), (1e8, 1e6)])
def test_honest_counts_keep_their_errors(events, signal):
    rng = np.random.default_rng(0)
    expected = falling(events) + np.histogram(rng.normal(350, 8, int(signal)), EDGES)[0]
    assert sum(bool(of_bins(rng.poisson(expected)).flags) for _ in range(200)) <= (5 if signal else 1)


@pytest.mark.parametrize("scale", [1, 1e-3])
@pytest.mark.parametrize("events", [300, 1e6])
def test_a_subtracted_background_comes_back_as_the_offset(events, scale):
    background = falling(events)
    counts = np.random.default_rng(0).poisson(background)
    binned = of_bins(scale * (counts - background), variances=scale**2 * counts)
    spectrum = binned.spectrum
    assert (says(binned, "negative"), binned.flags) == (True, {})
    assert spectrum.counts - spectrum.offset == pytest.approx(scale * (counts - background))
    assert np.median(spectrum.offset / (scale * background)) == pytest.approx(1, rel=0.3)
    assert np.median(spectrum.dispersion * spectrum.offset / (scale**2 * background)) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize(
    "name",
    "atlas_750 atlas_dijet_37fb atlas_hgg_2012 cms_dimuon_2012 cms_fourjet cms_trijet lhcb_dijpsi lhcb_pc_all".split(),  # noqa: SIM905
)
def test_published_spectra_keep_their_errors_and_their_last_bin(name):
    low, high, counts, *errors = np.loadtxt(reference(f"data/published/{name}.csv"), delimiter=",", skiprows=1).T
    binned = of_bins(counts, np.r_[low, high[-1]], errors[0] ** 2 if errors else None)
    assert (binned.flags, binned.spectrum.edges[-1], says(binned, "flow")) == ({}, high[-1], False)
