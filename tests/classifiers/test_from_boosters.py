import subprocess
import sys

import numpy as np
import pytest
from support import optional_module, two_classes

import hepad
from hepad.classifiers.from_boosters import booster_forest

X, Y = two_classes(2000)
X[:, 1] = np.where((X[:, 1] > 1) & (Y == 1), np.nan, X[:, 1])
X[:, 2] = X[:, 2].round(1)


def booster(kind, **settings):
    library = optional_module("lightgbm" if kind == "LGBM" else "xgboost")
    quiet = {"verbose": -1} if kind == "LGBM" else {}
    return getattr(library, f"{kind}Classifier")(n_estimators=12, n_jobs=1, **quiet, **settings)


@pytest.mark.filterwarnings("ignore:.*(deprecated|valid feature names)")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("XGB", {}),
        ("XGB", {"tree_method": "exact", "gamma": 4, "base_score": 0.3}),
        ("XGB", {"booster": "dart", "rate_drop": 0.5}),
        ("XGB", {"grow_policy": "lossguide", "max_depth": 0, "min_child_weight": 0, "num_parallel_tree": 2}),
        ("XGB", {"gamma": 1e9}),
        ("XGBRF", {}),
        ("LGBM", {}),
        ("LGBM", {"sigmoid": 0.7, "boosting_type": "dart"}),
        ("LGBM", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
        ("LGBM", {"min_child_samples": 5000}),
    ],
)
def test_the_forest_scores_as_the_library_does(kind, settings):
    fitted = booster(kind, **settings).fit(X, Y)
    forest, rng = booster_forest(fitted), np.random.default_rng(0)
    # Rows that lie on the thresholds or just beside them, and NaN also where the training had none.
    edges = np.r_[np.nan, 0, forest.threshold[np.isfinite(forest.threshold)]]
    near = rng.choice(edges, (3000, 3)) * rng.choice([1, 1 + 1e-15, 1 - 1e-15, 1 + 1e-7, 1 - 1e-7], (3000, 3))
    rows = np.r_[X, np.where(rng.random((3000, 3)) < 0.05, np.nan, near)]
    np.testing.assert_allclose(forest.score(rows), fitted.predict_proba(rows)[:, 1], atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*(valid feature names|categorical_feature)")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("XGB", {"booster": "gblinear"}),
        ("XGB", {"objective": "binary:hinge"}),
        ("XGB", {"missing": 0.0}),
        ("XGB", {"feature_types": ["q", "q", "c"], "enable_categorical": True}),
        ("LGBM", {"linear_tree": True}),
        ("LGBM", {"zero_as_missing": True}),
        ("LGBM", {"categorical_feature": [2]}),
    ],
)
def test_what_is_no_plain_forest_is_not_saved_as_one(kind, settings, tmp_path):
    columns = {"a": X[:, 0], "b": X[::-1, 0], "c": np.abs(X[:, 2] * 3).round()}
    data, template = ({name: values[rows] for name, values in columns.items()} for rows in (Y == 1, Y == 0))
    model = hepad.train(data, template, features="a,b,c", classifier=booster(kind, **settings))
    with pytest.raises(hepad.HepadError, match="cannot be saved without pickle"):
        model.save(tmp_path / "m")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*valid feature names")
def test_a_saved_model_scores_without_the_libraries(labelled, tmp_path):
    seen, expected = labelled[::2], []
    row = {"light_mass": [100.0], "delta_mass": [400.0], "light_tau21_b1": [0.3], "heavy_tau21_b1": [0.2]}
    for kind in ("XGB", "LGBM"):
        classifier = hepad.Ensemble(booster(kind), members=2, random_state=0)
        model = hepad.train(seen[seen.label == 1], seen[seen.label == 0], classifier=classifier)
        model.save(tmp_path / kind)
        assert hepad.sic_curve(*(model.score(labelled[1::2][labelled.label[1::2] == k]) for k in (1, 0))).auc > 0.9
        expected.append(model.score(row).item())
    code = f"""import sys; sys.modules["xgboost"] = sys.modules["lightgbm"] = None; import hepad
for model in map(hepad.load_model, ("XGB", "LGBM")): print(model.score({row}).item())"""
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert list(map(float, printed.stdout.split())) == expected
