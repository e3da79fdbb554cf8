import numpy as np
import pytest
from scipy.special import logsumexp

from hepad.core.events import Events
from hepad.core.regions import Window
from hepad.learners.bumps.fine_shapes import SHAPES, levels
from hepad.learners.bumps.members import binned, framed, shell_counts
from hepad.learners.trees.binning import edges_at
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import PeakModel
from hepad.searches.evidence.sampler import Walk, estimate, shares_of
from hepad.searches.evidence.sites import sites_for


def test_the_estimate_is_the_sum_over_all_regions():
    rng = np.random.default_rng(0)
    mass, x = np.r_[rng.uniform(70, 130, 4000), rng.normal(100, 3, 110)], np.r_[rng.random(4000), rng.random(110) / 20]
    events = Events(*[np.empty(0)] * 5, ("x",)).generated(mass, x[:, None])
    site = sites_for(Window(99, 101), (), 0.03)[0]
    cells, X = Cells.of(site, events), events.between(*site.used).X
    bins = binned(X, edges_at(X, levels(), rng))
    model, data = PeakModel(cells), framed(bins[None], cells.cell, np.ones(len(X), bool))
    walk, regions = Walk(model, data, np.ones(1), rng), np.arange(1, len(SHAPES))[:, None]
    factors = model.log_factors(shell_counts(data, regions, cells.count))
    exact = logsumexp(factors + walk.log_prior(regions)[:, None]) - np.log(factors.shape[1])
    assert exact > 10
    assert estimate(walk, walk).log_e == pytest.approx(exact, abs=0.4)


def test_a_walk_that_remembers_has_the_chances_of_a_fresh_one():
    rng = np.random.default_rng(0)
    events = Events(*[np.empty(0)] * 5, tuple("xyz")).generated(rng.uniform(70, 130, 20_000), rng.random((20_000, 3)))
    site = sites_for(Window(99, 101), (), 0.03)[0]
    cells, X = Cells.of(site, events), events.between(*site.used).X
    data = framed(binned(X, edges_at(X, levels(), rng))[None], cells.cell, np.ones(len(X), bool))
    used, fresh = (Walk(PeakModel(cells), data, np.full(3, 1 / 3), rng) for _ in range(2))
    regions = rng.choice([0, 0, 200, 310], (30, 3))
    used.step(regions.copy(), 1.3, is_exploring=True)
    used.chances(regions[:, ::-1].copy())
    np.testing.assert_array_equal(used.chances(regions)[-1:], fresh.chances(regions[-1:]))


def test_copies_of_a_feature_share_its_part_of_the_prior():
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    np.testing.assert_allclose(shares_of(np.c_[x, np.exp(x), -x, y]), [1 / 6, 1 / 6, 1 / 6, 1 / 2], atol=1e-3)


@pytest.mark.parametrize(("resolution", "span"), [(None, (2, 110)), (0.01, (80, 100)), (None, (-5, 5))])
def test_the_sites_share_one_prior(resolution, span):
    sites = sites_for(Window(*span), (), resolution)
    assert sum(site.share for site in sites) == pytest.approx(1)
    assert all(span[0] < site.mass < span[1] for site in sites)


def test_the_thinning_of_a_wide_site_empties_no_cell():
    mass = 2500 * (1 + np.random.default_rng(0).pareto(12, 200_000))
    events = Events(*[np.empty(0)] * 5, ("x",)).generated(mass, mass[:, None])
    cells = Cells.of(next(site for site in sites_for(Window(2900, 4100), (), None) if site.is_wide), events)
    thinned = cells.subset(cells.thinning())
    assert cells.totals.min() < 5
    assert thinned.totals.min() > 0
    assert thinned.totals.sum() < 30_000
