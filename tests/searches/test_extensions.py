"""A template, a statistic and a classifier from outside the package run through the whole search."""

import numpy as np
import pytest
from scipy.stats import norm
from search_calibration import background
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from support import optional_module

import hepad


class Generator(hepad.Template):
    """Stands for a flow that has learnt the background perfectly."""

    def background(self, data, window, rng):
        rows = background(30_000, rng)
        inside = window.contains(rows["mjj"])
        return data.generated(rows["mjj"][inside], np.column_stack([rows[name][inside] for name in data.names]))


class KeptGenerator(Generator):
    def settings(self):
        return {"version": 1}


class Corner(hepad.Statistic):
    def find(self, experiment):
        data, like = experiment.data.between(3300, 3700), experiment.background(3300, 3700)

        def in_corner(events):
            return (events.X[:, 0] > 250) & (events.X[:, 1] < -0.5)

        observed, expected = in_corner(data).sum(), len(data) * np.average(in_corner(like), weights=like.weights)
        p = norm.sf(hepad.asimov_significance(observed - expected, expected, systematic=0.3))
        found = hepad.Candidate(mass=3500, width=100, signal_events=observed - expected, global_p=p)
        return hepad.Findings(
            [found], {"corner": "it was chosen by eye"}, {"in_corner": 1.0 * in_corner(experiment.data)}
        )


@pytest.mark.slow
def test_a_template_with_toys_on_two_workers(table, quick, tmp_path):
    settings = quick | {"toys": 2, "output": tmp_path}
    with pytest.warns(hepad.HepadWarning, match="not kept"):
        result = hepad.search(table, template=Generator(), **settings)
    assert (result.best.low, result.provenance["settings"]["template"], list(tmp_path.iterdir())) == (3300, "own", [])
    assert max(result.toys.largest_z) < 4 < 7 < result.best.local_z
    assert hepad.search(table, template=KeptGenerator(), **settings | {"jobs": 2}).toys == result.toys
    assert len(list(tmp_path.glob("toys/*"))) == 2


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (lambda data: data.X, "use data.generated"),
        (lambda data: data.generated([1, 2], data.X[:3]), "one mass, one weight and 4 features"),
        (lambda data: data[:1], "fold without weight"),
    ],
)
def test_a_faulty_template_is_named(table, quick, made, cause):
    class Faulty(hepad.Template):
        def background(self, data, window, rng):
            return made(data)

    with pytest.raises(hepad.HepadError, match=cause):
        hepad.search(table, template=Faulty(), **quick)


@pytest.mark.slow
def test_a_statistic_gives_candidates_flags_and_columns(table, quick):
    result = hepad.search(table, statistics=[Corner()], **quick)
    (candidate,) = [one for one in result.candidates if one.statistic == "Corner"]
    assert (candidate.global_z > 5, candidate.trusted, "corner" in result.flags) == (True, True, True)
    assert candidate.signal_events == pytest.approx(150, rel=0.15)
    assert result.scores["in_corner"][-150:].mean() > 0.95
    assert candidate.global_p in [one["global_p"] for one in result.to_json()["candidates"]]
    twice = hepad.search(table, statistics=[Corner(), Corner()], **quick)
    assert min(one.log_p for one in twice.candidates if one.statistic == "Corner") > candidate.log_p + 0.4


@pytest.mark.slow
@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_other_peoples_classifiers(table, quick, library):
    classifier = {
        "sklearn": lambda: DecisionTreeClassifier(max_leaf_nodes=12, min_samples_leaf=20),
        "lightgbm": lambda: optional_module("lightgbm").LGBMClassifier(n_estimators=10, num_leaves=8, verbose=-1),
        "xgboost": lambda: optional_module("xgboost").XGBClassifier(n_estimators=10, max_depth=3),
    }[library]()
    result = hepad.search(table, **quick | {"classifier": classifier, "members": None})
    assert (result.best.low, result.best.local_z > 5) == (3300, True)


@pytest.mark.slow
def test_toys_are_not_kept_for_a_setting_that_cannot_be_recorded(table, quick, tmp_path):
    classifier = make_pipeline(FunctionTransformer(np.abs), DecisionTreeClassifier(max_depth=2))
    with pytest.warns(hepad.HepadWarning, match="not kept"):
        hepad.search(table, toys=1, output=tmp_path, **quick | {"classifier": classifier, "members": 1})
    assert not (tmp_path / "toys").exists()
