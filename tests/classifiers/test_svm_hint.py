import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import two_classes

import hepad
from hepad import HepadError, HepadWarning, SVMHint
from hepad.classifiers import svm_hint
from hepad.studies.toy import toy


@pytest.fixture(scope="module")
def tuned():
    return SVMHint(random_state=0).fit(*toy(6000))


@pytest.mark.slow
def test_it_learns_the_papers_toy_with_calibrated_probabilities(tuned):
    X, y, _ = toy(40_000, seed=1)
    probability, balanced = tuned.predict_proba(X)[:, 1], np.where(y, 7, 1)
    assert roc_auc_score(y, probability) > 0.83
    middle = (probability > 0.2) & (probability < 0.8)
    assert np.average(y[middle], weights=balanced[middle]) == pytest.approx(
        np.average(probability[middle], weights=balanced[middle]), abs=0.04
    )


def test_the_quoted_yields_are_those_of_new_events():
    (X, y), (new, truth) = two_classes(8000), two_classes(100_000, seed=1)
    result = (svm := SVMHint(C=1, gamma=5, systematic=0.02, random_state=0).fit(X, y, np.where(y, 0.05, 0.5))).result_
    passing = svm.predict_proba(new)[:, 1] >= result.cut.threshold
    assert result.cut.s == pytest.approx(0.05 * y.sum() * passing[truth == 1].mean(), rel=0.12)
    assert result.cut.b == pytest.approx(0.5 * (1 - y).sum() * passing[truth == 0].mean(), abs=3 * result.cut.b_error)
    assert result.cut.z == hepad.asimov_significance(result.cut.s, result.cut.b, systematic=0.02)


def test_the_test_rows_decide_nothing_but_the_quoted_numbers(monkeypatch):
    X, y, weights = toy(2000)
    part = svm_hint._deal(y, weights > 0, np.random.default_rng(0))
    monkeypatch.setattr(svm_hint, "_deal", lambda *_: part)
    first, second = (
        SVMHint(search="grid", gamma=[1, 10]).fit(rows, y, weights)
        for rows in (X, np.where(part[:, None] == 2, X[::-1] * 3, X))
    )
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert first.result_.cut.threshold == second.result_.cut.threshold
    assert first.result_.cut.s != second.result_.cut.s


@pytest.mark.slow
def test_threads_zero_weights_and_units_change_nothing():
    X, y, weights = toy(2000)
    weights[::9] = 0
    one = SVMHint(random_state=0, n_jobs=1).fit(X, y, weights)
    other = SVMHint(random_state=0, n_jobs=3).fit(
        X[weights > 0] * [1, 1024, 1, 1], y[weights > 0], weights[weights > 0]
    )
    assert one.result_.points == other.result_.points
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X * [1, 1024, 1, 1]))


def test_negative_weights_stay_signed_in_the_yields():
    X, y = np.zeros((4000, 1)), np.arange(4000) % 2
    with pytest.warns(HepadWarning, match="negative weight"):
        cut = (
            SVMHint(C=1, gamma=1, random_state=0).fit(X, y, np.where(np.arange(4000) % 10 == 0, -1.0, 1.0)).result_.cut
        )
    assert (cut.s, cut.b) == pytest.approx((2000, 1200))


def test_no_cut_is_quoted_for_fewer_than_five_signal_events():
    X, y, weights = toy(800)
    with pytest.warns(HepadWarning, match="C and gamma are arbitrary"):
        assert SVMHint(C=[1, 2], gamma=1).fit(X, y, weights * 0.19).result_.cut is None


def test_probabilities_keep_their_range_at_small_C():
    X, y = two_classes(1200)
    svm = SVMHint(C=1e-4, gamma=1, random_state=0).fit(X, y, np.random.default_rng(0).uniform(0.2, 1.8, len(X)))
    assert np.ptp(svm.predict_proba(X)[:, 1]) > 0.8


def test_too_many_rows_are_refused_with_the_remedy():
    with pytest.raises(HepadError, match=r"limit of 200,000; .*subsample"):
        SVMHint().fit(*toy(200_001))


def test_its_plots(tuned):
    result = tuned.result_
    points = hepad.plot.svm_search(tuned).axes[0].collections[0]
    np.testing.assert_array_equal(points.get_offsets(), [(point.gamma, point.C) for point in result.points])
    np.testing.assert_array_equal(points.get_array(), [point.merit for point in result.points])
    tuning, _, star = hepad.plot.svm_significance(tuned).axes[0].lines
    assert tuning.get_xdata()[np.argmax(tuning.get_ydata())] == star.get_xdata()[0] == result.cut.threshold
    for filled in hepad.plot.overtraining(tuned).axes[0].patches:
        assert filled.get_data().values @ np.diff(filled.get_data().edges) == pytest.approx(1)
