from pathlib import Path

import numpy as np
import pytest
from search_calibration import FEATURES, background
from support import optional_module

import hepad
from hepad.io.memory import MemorySource


def test_it_finds_the_signal_and_says_what_it_is(found):
    assert (found.best.low, found.best.high) == (3300, 3700)
    assert found.best.local_z > 7 > 3 > max(found.windows[0].local_z, found.windows[2].local_z)
    assert (found.global_p, found.toys.is_bound, list(found.flags)) == (1 / 5, True, ["too_few_toys"])
    medians = {feature.name: feature.median for feature in found.features[:2]}
    assert medians == {"a": pytest.approx(300, abs=10), "b": pytest.approx(-1, abs=0.1)}
    assert np.mean([event["event"] - 2**63 >= 20_000 for event in found.most_anomalous]) > 0.8
    assert found.spectrum.fit.z > 3


@pytest.mark.slow
def test_background_alone_shows_nothing(quick):
    results = [hepad.search(background(20_000, seed), **quick | {"range": (3450, 3550)}) for seed in range(6)]
    z = [window.working_points[0].local_z for result in results for window in result.windows]
    assert abs(np.mean(z)) < 0.7 < np.std(z) < 1.5
    assert results[0].global_p is None


def test_the_label_is_never_read(table, quick, found, monkeypatch):
    read, names = MemorySource._read, set()

    def spy(self, wanted, start, stop):
        names.update(wanted)
        return read(self, wanted, start, stop)

    monkeypatch.setattr(MemorySource, "_read", spy)
    labelled = table | {"label": np.arange(20_150) >= 20_000}
    assert hepad.search(labelled, **quick).to_json()["windows"] == found.to_json()["windows"]
    assert names == set(table)
    with pytest.raises(hepad.HepadError, match="never reads"):
        hepad.search(labelled, **quick | {"features": ["a", "Label"]})


def test_no_row_is_scored_by_a_model_that_saw_it_or_a_copy(table, quick, monkeypatch):
    """The first 3000 rows come twice: half with the same id and other values, half with the same values."""
    copies = {name: values[:3000].copy() for name, values in table.items()}
    copies["a"][:1500] *= 1.01
    copies["event"][1500:] += np.uint64(10**6)
    doubled = {name: np.r_[table[name], copies[name]] for name in table}
    fit, probability, overlaps = hepad.HGBDT.fit, hepad.HGBDT._probability, []

    def remember(self, X, *more):
        self.seen = X[:, 2]
        return fit(self, X, *more)

    def check(self, X):
        overlaps.append(np.isin(X[:, 2], self.seen).sum())
        return probability(self, X)

    monkeypatch.setattr(hepad.HGBDT, "fit", remember)
    monkeypatch.setattr(hepad.HGBDT, "_probability", check)
    monkeypatch.setattr("hepad.searches.windows.statistic.feature_excesses", lambda *_: ())
    result = hepad.search(doubled, template="sidebands", **quick)
    assert len(overlaps) >= 18
    assert sum(overlaps) == 0
    np.testing.assert_array_equal(result.scores["fold"][:3000], result.scores["fold"][-3000:])
    assert "duplicate_rows" in result.flags


def test_the_order_of_rows_changes_nothing(table, quick, found):
    order = np.random.default_rng(0).permutation(20_150)
    shuffled = hepad.search({name: values[order] for name, values in table.items()}, **quick)
    for name in ("fold", "score"):
        np.testing.assert_array_equal(shuffled.scores[name], found.scores[name][order])
    assert np.bincount(found.scores["fold"]) == pytest.approx(20_150 / 3, rel=0.04)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")
def test_workers_change_nothing(table, quick, found):
    assert hepad.search(table, toys=4, **quick | {"jobs": 2}).to_json() == found.to_json()
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with optional_module("distributed").LocalCluster(**options) as cluster:
        assert hepad.search(table, toys=4, scheduler=cluster.scheduler_address, **quick).toys == found.toys


@pytest.mark.slow
def test_toys_resume_but_not_for_other_settings(table, quick, found, tmp_path):
    def stored(**settings):
        result = hepad.search(table, output=tmp_path, **quick | settings)
        return result, {path: path.stat().st_mtime_ns for path in Path(tmp_path, "toys").iterdir()}

    _, first = stored(toys=2)
    result, second = stored(toys=4)
    assert (result.toys, len(second)) == (found.toys, 4)
    assert second.items() > first.items()
    assert len(stored(toys=1, members=2)[1]) == 5


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("exchanged rows", {"template": background(40_000, 5)}),
        ("background sample", {"toy_sample": background(40_000, 6)}),
    ],
)
@pytest.mark.slow
def test_other_kinds_of_toys_hold_no_signal(table, quick, method, more):
    result = hepad.search(table, toys=3, **quick | more)
    assert (result.toys.method, result.best.low) == (method, 3300)
    assert max(result.toys.largest_z) < 4 < 7 < result.best.local_z
    assert ("overlapping_toys" in result.flags) == ("toy_sample" in more)


@pytest.mark.slow
def test_a_weighted_template(quick):
    """A template with the wrong shape fails to close, and its weights mend it."""
    rows = background(90_000, 7)
    chance = np.where(rows["d"] > 2, 0.4, 1)
    kept = np.random.default_rng(0).random(90_000) < chance
    template = {name: values[kept] for name, values in (rows | {"w": 1 / chance}).items()}
    plain, weighted = (hepad.search(background(30_000, 8), template=template, weight=w, **quick) for w in (None, "w"))
    assert "no_closure" in plain.flags
    assert "no_closure" not in weighted.flags
    assert max(plain.best.local_z, weighted.best.local_z) < 3


def test_negative_weights_of_a_template_follow_the_policy(quick):
    template = background(20_000, 7) | {"w": np.where(np.arange(20_000) % 20, 1.0, -1.0)}

    def scores(policy):
        settings = quick | {"classifier": hepad.HGBDT(negative_weights=policy), "template": template, "weight": "w"}
        return hepad.search(background(10_000, 8), **settings).scores["score_3300_3700"]

    with pytest.warns(hepad.HepadWarning, match="1,000 of 20,000 rows have a negative weight") as said:
        assert not np.array_equal(scores("drop"), scores("abs"))
    assert len(said) == 2
    with pytest.raises(hepad.HepadError, match="choose the policy"):
        scores("error")


def test_a_resampled_template_keeps_its_copies_together_and_is_flagged(quick):
    rows = {name: np.tile(values, 5) for name, values in background(10_000, 7).items()}
    rows["mjj"] += np.random.default_rng(0).normal(size=50_000)
    result = hepad.search(background(20_000, 8), template=rows, **quick)
    assert result.flags["duplicate_rows"].startswith("40,000 rows of the template")
    loosest = [window.working_points[0] for window in result.windows]
    assert sum(p.observed for p in loosest) == pytest.approx(sum(w.events for w in result.windows) / 100, rel=0.5)


@pytest.mark.slow
def test_argos_picks_the_features_that_hold_the_signal(table, quick):
    result = hepad.search(table, toys=1, **quick | {"features": [["c", "d"], ["a", "b"]]})
    assert (result.best.candidate, len(result.best.argos)) == ("a,b with hgbdt", 2)


def test_a_blind_search_hides_the_signal(table, quick, found):
    blind = hepad.search(table, blind=True, toys=2, **quick)
    assert (blind.best, blind.scores, blind.global_p, blind.spectrum.after, blind.most_anomalous) == (
        None,
        None,
        None,
        None,
        (),
    )
    points = [point for window in blind.to_json()["windows"] for point in window["working_points"]]
    assert {(point["observed"], point["local_z"], point["local_p"]) for point in points} == {(None, None, None)}
    assert points[3]["expected"] == pytest.approx(found.best.working_points[0].expected, rel=0.15)
    assert all(point["excess_for_5_sigma"] > 5 * np.sqrt(point["expected"]) for point in points)
    with pytest.raises(hepad.HepadError, match="blind"):
        blind.workspace()


@pytest.mark.slow
def test_injections_and_limits(table, signal, quick):
    more = {"signal": signal, "strengths": [0.3, 1, 2.5, 6], "repeats": 3}
    empty, full = (hepad.search(own, **quick | more).injection for own in (background(20_000, 0), table))
    assert np.median(empty.local_z[0]) < 4 < 8 < np.median(empty.local_z[-1])
    assert 0.3 < empty.strength_for_5_sigma < 2
    assert list(empty.limit.expected) == sorted(empty.limit.expected)
    assert empty.limit.observed < 90
    assert 130 < full.limit.observed < 300  # it holds 150


def test_flags_name_a_turn_on_and_thin_sidebands(quick):
    rows = background(30_000, 3)
    chance = np.clip((rows["mjj"] - 2700) / 300, 0, 1) * np.where(rows["mjj"] > 4100, 0.3, 1)
    kept = np.random.default_rng(0).random(30_000) < chance
    flags = hepad.search({name: values[kept] for name, values in rows.items()}, **quick).flags
    assert "2900 to 3300" in flags["trigger_turn_on"]
    assert "3700 to 4100" in flags["thin_sidebands"]


def test_a_window_without_rows_is_flagged_and_the_scan_goes_on(table, quick, found):
    result = hepad.search(table, **quick | {"windows": [*quick["windows"], (5000, 5400)]})
    assert "5000 to 5400" in result.flags["windows_skipped"]
    assert [own.working_points for own in result.windows] == [own.working_points for own in found.windows]
    assert "5400" in result.config


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"windows": [(5000, 5400)]}, "mjj runs from"),
        ({"features": [*FEATURES, "mjj"]}, "alone would tell"),
        ({"template": "morf"}, "choose from: morph, sidebands"),
        ({"efficiencies": [1]}, "efficiencies"),
        ({"classifier": "svm"}, "known signal"),
        ({"folds": 1}, "folds"),
        ({"toys": -1}, "toys"),
        ({"weight": "a"}, "weight"),
        ({"toy_sample": background(100, 0), "toys": 1}, "give a larger one"),
        ({"toy_sample": background(100, 0)}, "no use without toys"),
        (
            {"toy_sample": background(30_000, 1) | {"mjj": np.full(30_000, 3500)}, "toys": 1},
            "sample for toys: the window",
        ),
        ({"folds": 2.5}, "folds = 2.5 is not valid"),
        ({"features": 3}, "names no features"),
        ({"classifier": 3}, "no classifier"),
        ({"template": hepad.Template}, "give an instance"),
        ({"statistics": [print]}, "no statistic"),
        (dict.fromkeys(("toy_sample", "template"), background(30_000, 1)) | {"toys": 1}, "events of the sample"),
        ({"signal": background(100, 0)}, "give more signal"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_refused(table, quick, settings, cause):
    with pytest.raises(hepad.HepadError, match=cause):
        hepad.search(table, **quick | settings)


def test_the_data_are_no_template(table, quick):
    with pytest.raises(hepad.HepadError, match="events of the data"):
        hepad.search(table, template=table, **quick)
