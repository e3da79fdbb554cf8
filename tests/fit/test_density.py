"""Events per unit of mass are told from events per bin."""

import numpy as np
import pytest

from hepad.core.regions import Window
from hepad.fit.binning import bin_histogram
from hepad.fit.density import as_counts
from hepad.io.histogram import Histogram

UNEVEN = [5 * np.round(np.geomspace(100, 400, 51)), np.geomspace(500, 2000, 41), np.r_[500:1000:20, 1000:2001:50.0]]
EVEN = np.linspace(500, 2000, 61)


def drawn(edges, events, seed=0):
    """A falling spectrum with a large peak."""
    peak = 2 * np.exp(-(((edges[1:] - 1000) / 40) ** 2) / 2)
    return np.random.default_rng(seed).poisson(-events * np.diff(np.exp((500 - edges) / 300)) * (1 + peak)) * 1.0


def histogram(edges, values, variances=None, stated_width=None):
    variances = values if variances is None else variances
    return Histogram("data", "", edges, values, variances, [], np.ones(len(values), bool), (), stated_width)


@pytest.mark.parametrize("edges", [*UNEVEN, EVEN])
@pytest.mark.parametrize("events", [300, 1e6])
@pytest.mark.parametrize("has_errors", [True, False])
def test_a_density_gives_back_its_counts(edges, events, has_errors):
    counts, widths = drawn(edges, events), np.diff(edges)
    found = as_counts(histogram(edges, counts / widths, counts / widths**2 if has_errors else None))
    assert (found.values.tolist(), found.variances.tolist()) == (counts.tolist(), counts.tolist())
    assert "events per 1 in mass" in found.notes[0]


@pytest.mark.parametrize("edges", [*UNEVEN, EVEN])
@pytest.mark.parametrize("events", [300, 1e6])
def test_counts_and_weights_stay(edges, events):
    for seed in range(10):
        first, second = drawn(edges, events, seed), drawn(edges, events, seed + 10)
        weighted = 0.3 * first + 1.7 * second
        for values, variances in ((first, None), (weighted, None), (weighted, 0.09 * first + 2.89 * second)):
            assert as_counts(histogram(edges, values, variances)).notes == ()


@pytest.mark.parametrize("edges", [*UNEVEN, EVEN])
def test_a_wrong_heading_is_overruled(edges):
    assert as_counts(histogram(edges, drawn(edges, 1e5), stated_width=1.0)).notes == ()


def test_an_expectation_without_noise_stays():
    edges = np.geomspace(500, 5000, 301)
    assert as_counts(histogram(edges, -1e6 * np.diff((edges / 500) ** -4))).notes == ()


def test_the_heading_gives_the_width_that_the_values_are_per():
    counts = drawn(UNEVEN[1], 1e4)
    found = as_counts(histogram(UNEVEN[1], 20 * counts / np.diff(UNEVEN[1]), stated_width=20.0))
    assert found.values.tolist() == counts.tolist()


def test_a_cross_section_has_one_weight_in_all_bins():
    counts, scale = drawn(UNEVEN[0], 1e5), 1 / 137e3 / np.diff(UNEVEN[0])
    binned = bin_histogram(histogram(UNEVEN[0], scale * counts, scale**2 * counts), Window(0, np.inf), None)
    assert (binned.spectrum.counts / binned.spectrum.dispersion, binned.flags) == (pytest.approx(counts), {})


def test_errors_that_were_rounded_for_print_are_those_of_counts():
    counts = drawn(EVEN, 1e4)
    assert as_counts(histogram(EVEN, counts, np.sqrt(counts).round(1) ** 2)).variances.tolist() == counts.tolist()
