"""Limits in several eras and categories."""

import numpy as np
import pytest
from channel_samples import MASS, categorised, split_in_eras, with_feature
from support import optional_module

import hepad

NARROW = {"range": (3200, 3800), "features": "none"}
TWO = {"tagged": "nb >= 2", "untagged": "nb < 2"}


def sample(tagged_share, seed=0, rows=4000):
    rng = np.random.default_rng(seed)
    table = {"mjj": rng.normal(MASS, 105, rows), "nb": 2 * (np.arange(rows) < tagged_share * rows)}
    return {"table": table, "mass": MASS, "generated": rows}


def point_of(signals, systematic=(), luminosity=None, **search):
    config = hepad.SearchConfig(**NARROW | search)
    return hepad.limit(search=config, luminosity=luminosity, signal=signals, systematic=systematic, jobs=1).points[0]


def signal_by_era(point, name=None, side=1):
    """The events of 1 fb in each era, with a systematic up."""
    signal = (
        point.model.signal if name is None else next(s for s in point.model.systematics if s.name == name).signal[side]
    )
    eras = np.repeat([fit.era for fit in point.categories], [len(fit.low) for fit in point.categories])
    return {era: signal[eras == era].sum() for era in dict.fromkeys(eras)}


@pytest.fixture(scope="module")
def table():
    return categorised(0, events=20_000)


@pytest.fixture(scope="module")
def eras(table):
    return split_in_eras(table, 0, (40, 60))


@pytest.fixture(scope="module")
def whole(eras):
    rates = [{"name": "lumi", "rate": 0.1, "era": 2016}, {"name": "lumi", "rate": 0.2, "era": "2017"}]
    rates.append({"name": "prefire", "rate": 0.05, "era": "2017"})
    return point_of([sample(0.5)], rates, era=eras, category=TWO)


def test_eras_of_one_sample_give_its_limit(table, eras):
    split, unsplit = point_of([sample(0)], era=eras), point_of([sample(0)], luminosity=100, table=table)
    assert split.expected == pytest.approx(unsplit.expected, rel=0.1)
    assert (split.acceptance, split.acceptance_error) == pytest.approx(
        (unsplit.acceptance, unsplit.acceptance_error), rel=0.05
    )
    generic = [{"mass": MASS, "width": 0.03}]
    assert point_of(generic, era=eras).expected[2] == pytest.approx(unsplit.expected[2], rel=0.1)


def test_categories_are_at_least_as_strong_as_the_best_of_them(table, whole):
    alone = point_of([sample(0.5)], luminosity=100, table=table, cut=TWO["tagged"])
    assert 0.85 < whole.expected[2] / alone.expected[2] < 1.15
    assert whole.expected[2] < point_of([sample(0.5)], luminosity=100, table=table).expected[2] / 2


def test_a_systematic_moves_the_eras_that_name_it_together(whole):
    assert signal_by_era(whole) == pytest.approx({"2016": 40, "2017": 60}, rel=1e-3)
    assert signal_by_era(whole, "lumi") == pytest.approx({"2016": 44, "2017": 72}, rel=1e-3)
    assert signal_by_era(whole, "prefire") == pytest.approx({"2016": 40, "2017": 63}, rel=1e-3)


def test_samples_of_several_eras_are_one_point(eras):
    early, late = sample(0, 1) | {"era": "2016", "generated": 8000}, sample(0, 2, 1000) | {"era": "2017"}
    point = point_of([early, late], era=eras)
    assert signal_by_era(point) == pytest.approx({"2016": 20, "2017": 60}, rel=1e-3)
    assert (point.generated, point.cutflow["all"]) == pytest.approx((9000, 0.8))
    assert "'2017' had no signal" in point_of([early], era=eras).flags["channels_left_out"]
    with pytest.raises(hepad.HepadError, match="two signals have the mass 3500"):
        point_of([early, sample(0)], era=eras)
    with pytest.raises(hepad.HepadError, match="the era '2018' is unknown"):
        point_of([early | {"era": 2018}], era=eras)


@pytest.mark.filterwarnings("ignore:.*it gives no usable row")
def test_an_era_that_ends_above_a_signal_adds_nothing_to_its_limit(eras):
    signals = [sample(0), {"Mass": [MASS], "Width": 0.03}]

    def expected(own):
        search = hepad.SearchConfig(era=own, **NARROW)
        return [point.expected[2] for point in hepad.limit(search=search, signal=signals, jobs=1).points]

    assert expected([eras[0], eras[1] | {"cut": "mjj > 4200"}]) == pytest.approx(expected(eras[:1]), rel=1e-3)


def test_a_spurious_signal_of_one_era_has_the_size_of_that_eras_error(eras):
    def events(own):
        point = point_of([sample(0)], [{"name": "bias", "spurious": 1, "era": "2016"}], era=own)
        return np.sum(point.model.systematics[-1].background[1] - point.model.background)

    assert events(eras) == pytest.approx(events(eras[:1]), rel=0.02)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of pyhf's own imports
def test_pyhf_finds_the_limit_of_the_exported_eras_and_categories(whole):
    pyhf = optional_module("pyhf")
    model = (space := pyhf.Workspace(whole.workspace())).model()
    cls = [pyhf.infer.hypotest(whole.fixed_efficiency["observed"] * k, space.data(model), model) for k in (0.99, 1.01)]
    assert cls[0] > 0.05 > cls[1]


def test_a_tagger_has_cuts_in_each_category_that_is_large_enough():
    table, signal = with_feature(0, 0, 12_000)
    rng = np.random.default_rng(0)
    table["nb"], signal["table"]["nb"] = 2 * (rng.random(12_000) < 0.02), 2 * (rng.random(5000) < 0.02)
    keywords = {"features": "x", "members": 1, "folds": 3}
    plain = point_of([signal], luminosity=100, table=table, **keywords)
    point = point_of([signal], era=split_in_eras(table, 0, (40, 60)), category=TWO, **keywords)
    assert [fit.tails for fit in point.categories if fit.category == "tagged"] == [(0, 1)] * 2
    assert sum(fit.signal.sum() for fit in point.categories) == pytest.approx(100, rel=0.01)
    assert point.expected[2] == pytest.approx(plain.expected[2], rel=0.15)
    assert point.expected[2] < point.inclusive_expected / 3
