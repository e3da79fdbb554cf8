"""Published spectra give the published answers, all with the same default settings."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import reference

import hepad

# For each file: its particles as (mass, least local Z, whether it must be trusted), and other known masses.
PARTICLES = {
    "lhcb_pc_weighted.hepdata": ([(4311.9, 6, True), (4440.3, 4, False), (4457.3, 4, False)], []),
    "lhcb_dijpsi": ([(6.905, 4.5, True)], [6.5]),
    "lhcb_tcc.hepdata": ([(3.8748, 5, False)], []),
    "cms_h4l": ([(91.19, 5, False)], [125]),
    "cms_dimuon_2012": ([(mass, 10, True) for mass in (0.548, 0.783, 1.019, 3.097, 3.686)], []),
    "atlas_hgg_2012": ([(126.5, 3, False)], []),
    "atlas_750": ([(750, 3, False)], []),
    "atlas_dijet_37fb": ([], []),
    "cms_trijet": ([], []),
    "cms_fourjet": ([], []),
}


def searched(name):
    path = reference(f"data/published/{name}.csv")
    header = path.read_text().splitlines()[0]
    if header.startswith("low,high"):
        return hepad.search(path, bins=header)
    return hepad.search(path) if "hepdata" in name else hepad.search(path, mass="M")


@pytest.mark.slow
@pytest.mark.parametrize("name", PARTICLES)
def test_the_published_particles_are_found_and_no_others(name):
    particles, others = PARTICLES[name]
    result = searched(name)
    candidates, fit = result.candidates, result.spectrum_fit
    if name.startswith("lhcb_pc"):  # its narrow peaks stand on a wide one, which the whole fit must count once
        pulls = (fit.counts - fit.expected) / np.sqrt(fit.dispersion * fit.expected.clip(1))
        assert np.abs(pulls[(fit.edges[1:] > 4250) & (fit.edges[1:] < 4600)]).max() < 4.5
    matched = []
    for mass, least_z, must_be_trusted in particles:
        found = min(candidates, key=lambda one: abs(one.mass - mass))
        assert abs(found.mass - mass) < found.width
        assert found.local_z >= least_z
        assert found.trusted or not must_be_trusted
        matched.append(found)
    assert not particles or candidates[0] in matched or others
    for one in candidates:
        is_known = one in matched or any(abs(one.mass - mass) < 2 * one.width for mass in others)
        assert is_known or not one.trusted or one.global_z < 3


@pytest.mark.slow
@pytest.mark.parametrize(("width", "events"), [(0.05, 892), (0.1, 1576)])
def test_a_wide_peak_on_real_dijets_keeps_its_significance(width, events):
    """A plain fit of the dijet formula gives about 21σ for each."""
    bins = pd.read_csv(reference("data/published/atlas_dijet_37fb.csv"))
    edges = np.r_[bins.low, bins.high.iloc[-1]].astype(float)
    counts = bins["count"].to_numpy() + (events * np.diff(ndtr((edges / 4500 - 1) / width))).round()
    smooth, formula = (hepad.search((counts, edges), fit=fit).candidates[0] for fit in ("auto", "dijet"))
    assert (smooth.trusted, formula.trusted) == (True, True)
    assert smooth.local_z > 15
    assert formula.local_z == pytest.approx(21, rel=0.1)
