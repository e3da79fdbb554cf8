"""The description of a peak in one region."""

import numpy as np
import pytest
from hepad.searches.evidence.fit import fit_peak

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.learners.bumps.fine_shapes import SHELLS
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import PeakModel
from hepad.searches.evidence.sites import sites_for


def test_signal_just_outside_the_region_counts_in_the_error_of_the_yield():
    rng = np.random.default_rng(0)
    mass = np.r_[rng.uniform(2500, 4500, 20_000), rng.normal(3500, 140, 300)]
    feature = np.r_[rng.uniform(0, 1, 20_000), rng.uniform(0, 0.02, 300)]
    data = Events(*[np.empty(0)] * 5, ("x",)).generated(mass, feature[:, None])
    site = min(sites_for(Window(3250, 3750), [], 0.04), key=lambda one: abs(one.mass - 3500))
    cells = Cells.of(site, data, None)
    half, whole = ((cells.X[:, 0] < limit).astype(float) for limit in (0.01, 0.02))

    alone, with_rim = (fit_peak(PeakModel(cells), half, widened) for widened in (half, whole))

    assert with_rim.events == alone.events == pytest.approx(150, abs=40)
    assert alone.events_error < 25
    assert with_rim.events_error == pytest.approx(150, abs=40)


def test_a_region_without_rows_has_a_peak_without_events():
    mass = np.random.default_rng(0).uniform(2500, 4500, 2000)
    data = Events(*[np.empty(0)] * 5, ("x",)).generated(mass, mass[:, None])
    cells = Cells.of(min(sites_for(Window(3250, 3750), [], 0.04), key=lambda one: abs(one.mass - 3500)), data, None)
    model, nothing = PeakModel(cells), np.zeros(len(cells.X))
    model.shells = lambda _: [np.zeros((3, cells.count))] * SHELLS  # as with a template that has no rows there either

    peak = fit_peak(model, nothing, nothing)

    assert (peak.events, peak.mean) == (0, peak.position)
