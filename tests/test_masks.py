"""Every public function honours a mask, whichever library made it. The hidden values would change each result."""

import inspect

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import hepad
from hepad import HepadError, HepadWarning

ROWS = 600
RNG = np.random.default_rng(0)
HIDDEN = np.arange(ROWS) % 5 == 0
X = RNG.normal(size=(ROWS, 2))
Y = X[:, 0] + RNG.normal(size=ROWS) > 0
WEIGHTS = RNG.uniform(1, 2, ROWS)
SECOND = np.array([False, True, False])


def in_numpy(values, hidden):
    return np.ma.array(values, mask=np.broadcast_to(hidden, np.shape(values)[::-1]).T)


def in_pandas(values, hidden):
    if np.ndim(values) == 2:
        return pd.DataFrame({k: in_pandas(column, hidden) for k, column in enumerate(values.T)})
    return pd.Series(pd.array(np.asarray(values))).mask(hidden)


def in_arrow(values, hidden):
    return pa.array(np.asarray(values).tolist(), mask=hidden)


@pytest.fixture(params=[in_numpy, ak.mask, in_pandas, in_arrow], ids=lambda function: function.__name__)
def hide(request):
    if request.param is ak.mask:
        return lambda values, hidden=HIDDEN: ak.mask(values, ~hidden)
    return lambda values, hidden=HIDDEN: request.param(values, hidden)


def left_out():
    return pytest.warns(HepadWarning, match="120 of its 600 rows are masked or missing")


CLASSIFIERS = [
    hepad.HGBDT(members=1),
    hepad.AnomalyBDT(members=1),
    hepad.TMVABDT(n_trees=5),
    hepad.TMVABDTG(n_trees=5),
    hepad.SVMHint(C=1, gamma=1),
    hepad.Ensemble(DecisionTreeClassifier(max_depth=3), members=2),
]
TESTED = {
    *(type(classifier).__name__ for classifier in CLASSIFIERS),
    *("sic_curve", "asimov_significance", "dijet_features", "jet_features", "nsubjettiness", "train", "search"),
}
# These take files, results or settings. A `SearchConfig`, `confirm` and `limit` read tables in memory as `search` does.
WITHOUT_ARRAYS = {
    "load_folds",
    "load_model",
    "load_result",
    "read_table",
    "study",
    "write_features",
    "write_scores",
    "limit",
    "confirm",
}


def test_no_public_function_is_left_out():
    public = {name: getattr(hepad, name) for name in hepad.__all__}
    callables = {name for name, thing in public.items() if inspect.isfunction(thing) or hasattr(thing, "fit")}
    assert callables == TESTED | WITHOUT_ARRAYS


@pytest.mark.parametrize("which", ["scores", "weights"])
def test_sic_curve(hide, which):
    scores, weights = (hide(X[:, 0]), WEIGHTS) if which == "scores" else (X[:, 0], hide(WEIGHTS))
    with left_out():
        curve = hepad.sic_curve(scores, scores, signal_weights=weights, background_weights=weights)
    kept, factors = X[~HIDDEN, 0], WEIGHTS[~HIDDEN]
    assert curve.to_json() == hepad.sic_curve(kept, kept, signal_weights=factors, background_weights=factors).to_json()
    assert np.isnan(curve.at(signal_efficiency=hide([0.3, 0.4, 0.5], SECOND))).tolist() == SECOND.tolist()
    with pytest.raises(HepadError, match="differ in length"):
        hepad.sic_curve(hide(X[:, 0]), kept, signal_weights=factors)


def test_asimov_significance(hide):
    z = hepad.asimov_significance(5, hide([10, -1, 30], SECOND))
    assert z.tolist() == [hepad.asimov_significance(5, 10), None, hepad.asimov_significance(5, 30)]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_classifiers_leave_out_hidden_rows(hide, classifier):
    classifier.set_params(random_state=0, n_jobs=1)
    visible = X[~HIDDEN], Y[~HIDDEN], WEIGHTS[~HIDDEN]
    expected, accuracy = classifier.fit(*visible).predict_proba(X), classifier.score(*visible)
    for given in [(hide(X), Y, WEIGHTS), (X, hide(Y), WEIGHTS), (X, Y, hide(WEIGHTS))]:
        with left_out():
            np.testing.assert_array_equal(classifier.fit(*given).predict_proba(X), expected)
        with left_out():
            assert classifier.score(*given) == accuracy
        assert classifier.classes_.dtype == bool


def test_a_hidden_feature_is_a_missing_one(hide):
    cells, with_nan = np.ma.masked_greater(X, [1, np.inf]), np.where([1, np.inf] < X, np.nan, X)
    fitted, expected = (hepad.HGBDT(members=1, random_state=0).fit(features, Y) for features in (cells, with_nan))
    np.testing.assert_array_equal(fitted.decision_function(cells), expected.decision_function(with_nan))
    np.testing.assert_array_equal(fitted.predict(hide(X)), fitted.predict(np.where(HIDDEN[:, None], np.nan, X)))
    with pytest.raises(HepadError, match="120 rows have a feature that is NaN"):
        hepad.SVMHint(C=1, gamma=1).fit(X, Y).predict(hide(X))


@pytest.mark.parametrize("dtype", ["string", "category", object])
def test_hidden_labels_of_text_and_the_names_of_columns(dtype):
    labels = pd.Series(np.where(Y, "signal", "background"), dtype=dtype).mask(HIDDEN, pd.NA)
    frame = pd.DataFrame(X, columns=["a", "b"], dtype="Float64").mask(X > 2.5)
    with left_out():
        fitted = hepad.HGBDT(members=1).fit(frame, labels)
    assert fitted.classes_.tolist() == ["background", "signal"]
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[["b", "a"]])


def test_generated_events(hide):
    events = hepad.Events(np.zeros(0), np.zeros((0, 2)), np.zeros(0), np.zeros(0), np.zeros(0), ("a", "b"))
    with left_out():
        generated = events.generated(hide(np.arange(ROWS)), X, WEIGHTS)
    assert (generated.X.tolist(), generated.weights.tolist()) == (X[~HIDDEN].tolist(), WEIGHTS[~HIDDEN].tolist())


def test_bins_cannot_be_hidden(hide):
    counts = [10, 20, 30]
    masked, model = hide(counts, SECOND), hepad.BinnedModel(counts, counts, counts, counts)
    for call in (
        lambda: hepad.BinnedModel(masked, counts, counts, counts),
        lambda: hepad.BinnedModel(counts, counts, counts, counts, free_shares=[hide([1, 1, 1], SECOND)]),
        lambda: hepad.Systematic("scale", signal=(counts, masked)),
        lambda: model.cls(masked),
        lambda: model.expected_cls(masked),
        lambda: hepad.search((masked, np.arange(4.0)), jobs=1),
    ):
        with pytest.raises(HepadError, match="cannot have masked or missing values"):
            call()
    assert hepad.BinnedModel(hide(counts, np.zeros(3, bool)), counts, counts, counts).limit() == model.limit()


def test_a_setting_cannot_be_hidden():
    with pytest.raises(HepadError, match="range"):
        hepad.SearchConfig(table={"mjj": X[:, 0]}, range=np.ma.masked_equal([1.0, 5.0], 5))


def trained(data, **options):
    classifier = hepad.HGBDT(members=1, random_state=0)
    template = {"a": X[:, 1], "b": X[:, 0], "charge": np.ones(ROWS), "trigger": np.ones(ROWS, bool), "w": WEIGHTS}
    return hepad.train(data, template, features=["a", "b"], classifier=classifier, **options)


@pytest.mark.parametrize("cut", ["charge != 0", "!(charge < 0)", "trigger", "~~trigger", "is_charged"])
def test_a_hidden_value_passes_no_cut(hide, cut):
    table = {"a": X[:, 0] + 1, "b": X[:, 1], "charge": np.ones(ROWS, int), "trigger": np.ones(ROWS, bool)}
    masked = table | {name: hide(table[name]) for name in ("charge", "trigger")}
    expected = trained({name: values[~HIDDEN] for name, values in table.items()})
    model, others = trained(masked, cut=cut, define="is_charged = charge != 0"), {"a": X[:, 1], "b": X[:, 1]}
    np.testing.assert_array_equal(model.score(others), expected.score(others))


def test_features_and_weights_in_tables(hide):
    model = trained({"a": X[:, 0] + 1, "b": X[:, 1]})
    with pytest.warns(HepadWarning, match="'a' is NaN in 20% of the rows"):
        scores = [model.score({"a": a, "b": X[:, 1]}) for a in (hide(X[:, 1]), np.where(HIDDEN, np.nan, X[:, 1]))]
    np.testing.assert_array_equal(*scores)
    with pytest.raises(HepadError, match="row 0 has the weight nan"):
        trained({"a": X[:, 0] + 1, "b": X[:, 1], "w": hide(WEIGHTS)}, weight="w")


@pytest.mark.slow
def test_a_hidden_peak_is_not_found(hide):
    rng = np.random.default_rng(1)
    mass = np.r_[rng.normal(2400, 40, 500), 1500 + rng.exponential(300, 8000)]
    result = hepad.search({"mjj": hide(mass, np.arange(8500) < 500)}, features="none", range=(1600, 3500), jobs=1)
    assert result.cutflow.steps["with a finite mjj"].events == 8000
    assert all(candidate.global_z < 3 for candidate in result.candidates)


def as_masked_records(fields):
    records = np.ma.zeros((1, 4), [(name, float) for name in fields])
    for name, values in fields.items():
        records[name] = values
    return records


@pytest.mark.parametrize("convert", [dict, as_masked_records, ak.zip])
def test_hidden_particles_and_jets_are_left_out(convert):
    parts = {"pt": [900.0, 5000, 800, 1700], "eta": [0.2, 0, -0.2, 0], "phi": [0.0, 0.1, 0, 3.1], "mass": [9.0] * 4}
    hidden = [[False, True, False, False]]
    masked = {name: np.array([values]) for name, values in parts.items()}
    masked = convert(masked | {"pt": np.ma.array(masked["pt"], mask=hidden)})
    visible = ak.zip({name: [values[:1] + values[2:]] for name, values in parts.items()})
    assert hepad.nsubjettiness(masked, n=[1, 2]).tolist() == hepad.nsubjettiness(visible, n=[1, 2]).tolist()
    assert hepad.dijet_features(masked).mjj.tolist() == hepad.dijet_features(visible).mjj.tolist()
    jets = ak.zip({name: masked[name] for name in parts})
    assert hepad.jet_features(jets).mjj.tolist() == hepad.jet_features(visible).mjj.tolist()
