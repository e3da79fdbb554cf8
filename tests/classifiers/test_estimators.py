"""What holds for every classifier."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import two_classes

from hepad import HGBDT, TMVABDT, TMVABDTG, AnomalyBDT, Ensemble, HepadError, HepadWarning, SVMHint
from hepad.classifiers.base import check_parameters

# scikit-learn's own booster is excused from this one too: repeating a row changes the bins and the random halves.
EXCUSED = {"check_sample_weight_equivalence_on_dense_data": "a weight is not a repetition"}
SMALL = HistGradientBoostingClassifier(max_iter=12, min_samples_leaf=5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:boosting ended", "ignore:no cut leaves")
@parametrize_with_checks(
    [
        HGBDT(members=3),
        AnomalyBDT(members=3),
        Ensemble(SMALL, members=2),
        TMVABDT(n_trees=30),
        TMVABDTG(n_trees=30),
        SVMHint(C=[1, 10], gamma=1),
    ],
    expected_failed_checks=lambda _: EXCUSED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


ENSEMBLES = {"hgbdt": HGBDT(), "anomaly": AnomalyBDT(), "ensemble": Ensemble(SMALL), "tmva-bdtg": TMVABDTG(n_trees=150)}


@pytest.fixture(params=ENSEMBLES)
def scores(request):
    def train_and_score(X, y, weights=None, **settings):
        return (
            clone(ENSEMBLES[request.param])
            .set_params(**{"members": 3, "random_state": 1} | settings)
            .fit(X, y, weights)
            .predict_proba(two_classes(seed=9)[0])[:, 1]
        )

    return train_and_score


def test_it_learns(scores):
    assert roc_auc_score(two_classes(seed=9)[1], scores(*two_classes())) > 0.82


def test_the_seed_decides_and_the_threads_do_not(scores):
    X, y = two_classes()
    np.testing.assert_array_equal(scores(X, y, n_jobs=1), scores(X, y, n_jobs=3))
    assert not np.array_equal(scores(X, y), scores(X, y, random_state=2))
    assert not np.allclose(scores(X, y), scores(X, y, members=1))


def test_rows_of_zero_weight_change_nothing(scores):
    X, y = two_classes()
    weights = np.random.default_rng(0).choice([0.0, 1.0, 2.5], len(X))
    np.testing.assert_array_equal(scores(X, y, weights), scores(*(a[weights > 0] for a in (X, y, weights))))


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**900])
def test_the_scale_of_weights_changes_nothing(scores, scale):
    X, y = two_classes()
    np.testing.assert_array_equal(scores(X, y, np.where(y, scale, 1.0)), scores(X, y))


def test_weights_reshape_a_class(scores):
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    y = np.arange(len(X)) % 2
    learnt = scores(X, y, np.where((y == 1) & (X[:, 0] > 0), 4.0, 1.0))
    right = two_classes(seed=9)[0][:, 0] > 0
    assert learnt[right].mean() - learnt[~right].mean() > 0.2  # in the limit, 1.6/2.6 - 0.4/1.4 = 0.33


def test_classes_are_balanced(scores, request):
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    y = np.arange(len(X)) % 5 == 0
    assert scores(X, y).mean() == pytest.approx(0.5, abs=0.02)
    if "anomaly" in request.node.name:
        return  # it has no other mode
    unbalanced = {"skip_normalization": True} if "tmva" in request.node.name else {"class_weight": None}
    assert scores(X, y, **unbalanced).mean() == pytest.approx(0.2, abs=0.02)


def test_negative_weights_follow_the_policy(scores):
    X, y = two_classes()
    weights = np.where(np.arange(len(X)) % 10 == 0, -1.0, 1.0)
    with pytest.warns(HepadWarning, match=r"400 of 4,000 rows have a negative weight \(10.0%.*leaves them out"):
        np.testing.assert_array_equal(scores(X, y, weights), scores(X[weights > 0], y[weights > 0]))
    with pytest.warns(HepadWarning, match="absolute"):
        np.testing.assert_array_equal(scores(X, y, weights, negative_weights="abs"), scores(X, y))
    with pytest.raises(HepadError, match="negative weight"):
        scores(X, y, weights, negative_weights="error")


@pytest.mark.parametrize("kind", [HGBDT, AnomalyBDT, Ensemble, TMVABDT, TMVABDTG, SVMHint])
def test_every_parameter_is_checked(kind):
    for name in kind().get_params(deep=False):
        for wrong in (object(), np.nan, np.inf, -2.5):
            with pytest.raises(HepadError, match=f"the '{name}' parameter of {kind.__name__} must be") as caught:
                check_parameters(kind(**{name: wrong}))
            assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    ("kind", "name", "good", "bad"),
    [
        (HGBDT, "members", [1, np.int8(3)], [0, 2.0, "2", None]),
        (HGBDT, "max_bins", [2, 255], [1, 256]),
        (HGBDT, "learning_rate", [1e-9, 2, np.float32(0.1)], [0]),
        (HGBDT, "validation_fraction", [0, 0.99], [1]),
        (HGBDT, "roll_back", [True, np.False_], [1, "yes"]),
        (HGBDT, "class_weight", [None, {0: 2}, "balanced"], ["equal", np.ones(2)]),
        (HGBDT, "random_state", [0, 2**32 - 1, np.random.default_rng(0), np.random.RandomState(0)], [-1, 2**32]),
        (Ensemble, "subsample", [1, 0.1, None], [0, 1.1]),
        (Ensemble, "estimator", ["nn", SMALL], ["svm"]),
        (TMVABDT, "min_node_size", [0, 49.9], [50]),
        (SVMHint, "C", [3, [1, 2], np.ones(2), None], [0, "1"]),
    ],
)
def test_the_ends_of_a_parameters_range(kind, name, good, bad):
    for value in good:
        check_parameters(kind(**{name: value}))
    for value in bad:
        with pytest.raises(HepadError, match=f"'{name}'"):
            kind(**{name: value}).fit(*two_classes(rows=20))


def test_unusable_labels_and_weights_are_refused(scores):
    X, y = two_classes()
    with pytest.raises(HepadError, match="one class only"):
        scores(X, np.ones(len(X)))
    with pytest.raises(HepadError, match="leave one class"):
        scores(X, y, y)
    with pytest.raises(HepadError, match="row 0 is not finite"):
        scores(X, y, np.full(len(X), np.nan))
