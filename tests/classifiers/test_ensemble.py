import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import two_classes

from hepad import Ensemble, HepadError


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LogisticRegression(class_weight="balanced"),
        make_pipeline(StandardScaler(), LinearSVC()),
        KNeighborsClassifier(25),
    ],
    ids=["weights", "balances itself", "no probabilities", "no weights"],
)
def test_any_classifier_is_balanced_once(estimator):
    X = np.random.default_rng(0).normal(size=(4000, 2))
    ensemble = Ensemble(estimator, members=4, random_state=0).fit(X, np.arange(len(X)) % 5 == 0)
    assert ensemble.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_members_of_a_classifier_without_randomness_differ():
    first, second = Ensemble(LogisticRegression(), members=2, random_state=0).fit(*two_classes()).estimators_
    assert not np.allclose(first.coef_, second.coef_)


def test_weights_are_never_ignored():
    X, y = two_classes()
    with pytest.raises(HepadError, match="KNeighborsClassifier takes no weights"):
        Ensemble(KNeighborsClassifier()).fit(X, y, np.arange(len(X)) + 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator", ["sklearn-hgb", "forest", "adaboost", "nn", make_pipeline(StandardScaler(), MLPClassifier(max_iter=5))]
)
def test_the_flat_form_scores_as_scikit_learn_does(estimator):
    X, y = two_classes(2000)
    X = X * [1, 100, 0.01] + [0, 500, 0]
    if estimator in ("sklearn-hgb", "forest"):
        X[::7, 0] = np.nan
    ensemble = Ensemble(estimator, members=2, random_state=0).fit(X, y)
    if hasattr(ensemble._flat, "threshold"):  # values on the thresholds, and next to them
        first = ensemble._flat.threshold[ensemble._flat.feature == 1][:500]
        X[: 2 * len(first), 1] = np.r_[first, np.nextafter(first, np.inf)]
    expected = np.mean([member.predict_proba(X)[:, 1] for member in ensemble.estimators_], axis=0)
    np.testing.assert_allclose(ensemble._flat.score(X), expected, atol=1e-9)


def test_the_network_is_kept_at_its_least_validation_loss():
    (member,) = Ensemble("nn", members=1, random_state=0).fit(*two_classes(1000)).estimators_
    losses, network = member.validation_loss_, member.pipeline_[1]
    assert len(network.loss_curve_) == np.argmin(losses) + 1 == len(losses) - 10
    assert [weights.shape for weights in network.coefs_] == [(3, 64), (64, 64), (64, 64), (64, 1)]


@pytest.mark.parametrize(("kind", "value"), [("nn", np.nan), ("adaboost", np.nan), ("forest", np.inf)])
def test_values_that_a_kind_cannot_take_get_one_line(kind, value):
    X, y = two_classes()
    X[:9, 0] = value
    with pytest.raises(HepadError, match=r"NaN or inf|infinity") as refusal:
        Ensemble(kind, members=1, random_state=0).fit(X, y)
    assert "\n" not in str(refusal.value)
