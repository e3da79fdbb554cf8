"""Against TMVA itself: its training, its weight files in hepad, and hepad's in its Reader."""

import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import optional_program

import hepad
from hepad import HepadError
from hepad.studies import root_tmva
from hepad.studies.toy import toy

NAMES = ["x0", "x1", "x2", "x3"]
TRAINED_ALIKE = {
    root_tmva.BDT: hepad.TMVABDT(),
    root_tmva.BDTG: hepad.TMVABDTG(),
    "NTrees=200": hepad.TMVABDT("NTrees=200"),
    "NTrees=100:UseYesNoLeaf=False": hepad.TMVABDT("NTrees=100:UseYesNoLeaf=False"),
    "NTrees=50:BoostType=RealAdaBoost:MaxDepth=5": hepad.TMVABDT("NTrees=50:BoostType=RealAdaBoost:MaxDepth=5"),
    "NTrees=30:BoostType=Grad:Shrinkage=0.2": hepad.TMVABDTG("NTrees=30:BoostType=Grad:Shrinkage=0.2"),
}
ONLY_READ = ["NTrees=20:BoostType=Bagging:UseRandomisedTrees", "NTrees=20:BoostType=AdaCost"]
REFUSED = {
    "NTrees=3:VarTransform=Decorrelate": "transformation Decorrelation",
    "NTrees=9:UseFisherCuts:MinLinCorrForFisher=0": "UseFisherCuts",
    "NTrees=3:DoPreselection": "DoPreselection",
}


@pytest.fixture(scope="module")
def tmva(tmp_path_factory):
    """The training rows, test rows with their truth, and for each option string its file and its scores of them."""
    optional_program("root")
    folder, (X, y, weights), (test, truth, _) = tmp_path_factory.mktemp("tmva"), toy(12_000), toy(40_000, seed=1)
    training, methods = (X, y, weights * (1 + X[:, 0] / 2)), [*TRAINED_ALIKE, *ONLY_READ, *REFUSED]
    files = dict(zip(methods, root_tmva.train(folder, *training, methods), strict=True))
    cuts = re.findall(r'IVar="(\d)" Cut="(.*?)"', files[root_tmva.BDT].read_text())[:300]
    for row, (feature, cut) in enumerate(cuts):  # on a cut, and where rounding to single precision decides
        test[3 * row : 3 * row + 3, int(feature)] = float(cut) * np.array([1, 1 - 1e-8, 1 - 7e-8])
    readable = [method for method in methods if method not in REFUSED]
    scores = root_tmva.read(folder, [files[method] for method in readable], NAMES, test)
    return training, (test, truth), files, dict(zip(readable, scores, strict=True))


@pytest.mark.slow
def test_the_same_options_give_tmvas_quality_and_nearly_its_scores(tmva):
    training, (test, truth), _, outputs = tmva
    for options, bdt in TRAINED_ALIKE.items():
        ours, theirs = bdt.set_params(random_state=0).fit(*training).predict_proba(test)[:, 1], outputs[options]
        theirs = theirs if "Real" in options or "YesNo" in options else (theirs + 1) / 2
        assert roc_auc_score(truth, ours) == pytest.approx(roc_auc_score(truth, theirs), abs=0.003), options
        assert np.corrcoef(ours, theirs)[0, 1] > 0.95, options
        assert (ours.mean(), ours.std()) == pytest.approx((theirs.mean(), theirs.std()), rel=0.1), options


@pytest.mark.slow
def test_weight_files_score_as_the_reader_does(tmva, tmp_path):
    _, (test, _), files, outputs = tmva
    table = ak.zip(dict(zip(NAMES, test.T, strict=True)))
    for options, expected in outputs.items():
        np.testing.assert_allclose(hepad.load_model(files[options]).score(table), expected, atol=1e-7, err_msg=options)
    hepad.load_model(files[root_tmva.BDTG]).save(tmp_path / "saved")
    jets = ak.unflatten(ak.with_field(table[:3], [np.nan, *test[1:3, 0]], "x0"), [2, 1])
    scores = hepad.load_model(tmp_path / "saved").score(jets)
    np.testing.assert_allclose(ak.flatten(scores), [np.nan, *outputs[root_tmva.BDTG][1:3]], atol=1e-7)


@pytest.mark.slow
def test_what_cannot_be_applied_is_refused_by_name(tmva, tmp_path):
    files = tmva[2]
    for options, cause in REFUSED.items():
        with pytest.raises(HepadError, match=cause):
            hepad.load_model(files[options])
    text = files["NTrees=200"].read_text()
    for changed, cause in (
        (text.replace('Expression="x1"', 'Expression="x1+x2"'), r"the formula 'x1\+x2'"),
        (text.replace('"BDT::', '"MLP::'), "the method MLP"),
        (text.replace('value="Classification"', 'value="Regression"'), "Regression"),
        (text.replace('IVar="3"', 'IVar="4"'), "damaged"),
        (text.replace('pos="l"', 'pos="x"', 1), "damaged"),
        (text[: len(text) // 2], "truncated"),
        (text.replace("<MethodSetup", '<!DOCTYPE a [<!ENTITY b "c">]><MethodSetup'), "DOCTYPE"),
    ):
        (tmp_path / "changed.xml").write_text(changed)
        with pytest.raises(HepadError, match=cause):
            hepad.load_model(tmp_path / "changed.xml")


@pytest.mark.slow
@pytest.mark.parametrize(
    "classifier",
    [
        hepad.HGBDT(members=3),
        hepad.TMVABDT(n_trees=50, members=2),
        hepad.Ensemble("forest", members=1),
        hepad.Ensemble("adaboost", members=1),
    ],
    ids=["hgbdt", "tmva-bdt", "forest", "adaboost"],
)
@pytest.mark.filterwarnings("ignore:.*likely a sentinel")  # many rows are put right on the trees' cuts
def test_the_reader_gives_our_scores(cli, tmp_path, classifier):
    optional_program("root")
    names, (X, y, _) = ['a<b & "c"', "τ21 [GeV]", "it's", "x"], toy(3000)
    data, template = (dict(zip(names, X[rows].T, strict=True)) for rows in (y, ~y))
    model = hepad.train(data, template, features=names, classifier=classifier.set_params(random_state=0))
    model.save("m.hepad")
    forest, test = model._classifier, toy(3000, seed=1)[0].astype(np.float32)
    assert len(set(forest.tree_counts)) > 1 or not isinstance(classifier, hepad.HGBDT)
    for row, (feature, cut) in enumerate(zip(forest.feature[:900], forest.threshold.astype(np.float32), strict=False)):
        test[3 * row : 3 * row + 3, feature] = np.nextafter(cut, np.float32([-np.inf, cut, np.inf]))
    files = [
        Path(path).absolute()
        for path in cli.json("export", "--model", "m.hepad", "--to", "tmva", "--output", "out")["outputs"]
    ]
    outputs = root_tmva.read(tmp_path, files, names, test)
    np.testing.assert_allclose(
        (outputs.mean(axis=0) + 1) / 2, model.score(dict(zip(names, test.T, strict=True))), atol=1e-6
    )
