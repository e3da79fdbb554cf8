import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import optional_module, two_classes

import hepad
from hepad.classifiers.tuning import tuned


def tables(rows):
    X, y = two_classes(rows)
    return [dict(zip("abc", X[y == label].T, strict=True)) for label in (1, 0)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:boosting ended")
@pytest.mark.parametrize(
    "classifier",
    [
        *(hepad.Ensemble(kind, members=1) for kind in ("sklearn-hgb", "forest", "adaboost", "nn")),
        hepad.AnomalyBDT(members=2),
        *(hepad.HGBDT(members=2), hepad.TMVABDT("NTrees=20"), hepad.TMVABDTG(), hepad.SVMHint(gamma=1)),
    ],
    ids=lambda classifier: getattr(classifier, "estimator", type(classifier).__name__),
)
def test_every_kind_can_be_tuned_and_saved(classifier, tmp_path, capfd):
    optional_module("optuna")
    hepad.train(*tables(400), features="a,b,c", classifier=classifier.set_params(random_state=0), tune=2).save(
        tmp_path / "m"
    )
    trials = hepad.load_model(tmp_path / "m").provenance["tuning"]
    assert [bool(trial["settings"]) for trial in trials] == [False, True, True]
    assert len({trial["loss"] for trial in trials}) == 3
    assert capfd.readouterr() == ("", "")


def test_tuning_mends_bad_settings_and_repeats():
    optional_module("optuna")
    bad = hepad.HGBDT(members=2, learning_rate=1e-4, random_state=0)
    first, second = (hepad.train(*tables(3000), features="a,b,c", classifier=bad, tune=5).provenance for _ in range(2))
    losses = [trial["loss"] for trial in first["tuning"]]
    assert min(losses) < losses[0] - 0.1
    assert first["classifier"]["settings"].items() >= first["tuning"][np.argmin(losses)]["settings"].items()
    assert first == second


def test_an_svms_test_rows_do_not_tune():
    optional_module("optuna")
    (X, y), svm = two_classes(400), hepad.SVMHint(C=1, gamma=1, random_state=0)
    spoilt = np.where(svm._parts(y == 1, np.ones(400))[:, None] == 2, -X, X)
    first, second = (tuned(svm, rows, y == 1, np.ones(400), trials=2)[1] for rows in (X, spoilt))
    assert first == second


def test_an_unknown_kind_is_not_tuned_in_silence():
    optional_module("optuna")
    with pytest.raises(hepad.HepadError, match="no settings to tune for this LogisticRegression"):
        hepad.train(*tables(400), features="a", classifier=LogisticRegression(), tune=2)
