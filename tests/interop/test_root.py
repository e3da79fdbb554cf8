"""hepad's outputs in real ROOT, and ROOT's in hepad."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import DATA, assert_same_columns, optional_program, run_in_root, write_tree

import hepad
from hepad import read_table


@pytest.mark.slow
def test_scores_are_a_friend_in_draw_and_rdataframe(cli, model_file, events):
    ids = np.arange(60, dtype=np.uint64) + np.uint64(2**63 + 1)
    write_tree("events.root", {"cand": events, "event": ids, "row": np.arange(60)})
    cli("features", "--input", "events.root", "--output", "features.root")
    cli("score", "--model", model_file, "--input", "features.root", "--output", "scores.root", "--output-tree", "ad")
    cli("score", "--model", model_file, "--input", "events.root", "--output", "copy.root", "--copy-branches")
    passing = read_table("scores.root").score.to_numpy() > 0.3
    assert 5 < passing.sum() < 55
    assert run_in_root("""
        TFile file("events.root");
        auto tree = file.Get<TTree>("Events");
        tree->AddFriend("ad", "scores.root");
        put(tree->GetEntries("score > 0.3"));
        ROOT::RDataFrame frame(*tree);
        put(*frame.Filter("score > 0.3").Sum("row"));
        put(*frame.Filter("ad.event == 9223372036854775809ULL + row && ad.entry == row").Count());
        put(*ROOT::RDataFrame("Events", "copy.root").Filter("score > 0.3").Define("ht", "Sum(cand_pt)").Sum("ht"));
    """) == pytest.approx([passing.sum(), np.flatnonzero(passing).sum(), 60, np.sum(events.pt[passing])])


@pytest.mark.slow
@pytest.mark.parametrize("order", ["0 1 2", "1 0 2", "1 2 0"])
def test_hadd_joins_rows_and_sums_cut_flows_with_an_empty_output_anywhere(cli, events, model_file, order):
    weights = np.arange(60.0) - 5
    for k, rows in enumerate([slice(0, 0), slice(0, 25), slice(25, 60)]):
        write_tree(f"in{k}.root", {"cand": events[rows], "weight": weights[rows]})
        cli("features", "--input", f"in{k}.root", "--output", f"{k}.root", "--select", "sr", "--keep", "cand_pt")
    hadd = [optional_program("hadd"), "all.root", *(f"{k}.root" for k in order.split())]
    assert not re.findall("Error.*|Warning.*", subprocess.run(hadd, capture_output=True, text=True, check=True).stderr)
    whole = cli.json("features", "--input", "in?.root", "--output", "whole.root", "--select", "sr", "--keep", "cand_pt")
    merged, expected = read_table("all.root"), read_table("whole.root")
    assert_same_columns(merged, expected, [name for name in expected.fields if name not in ("source", "cand_pt")])
    assert merged.cand_pt.tolist() == expected.cand_pt.tolist()
    facts = cli.json("inspect", "all.root")
    assert (facts["cutflow"], len(facts["provenance"])) == (whole["cutflow"], 3)
    # `source` counts in each merged file's own list, so the merged file becomes the source.
    scores = cli.json("score", "--model", model_file, "--input", "all.root", "--output", "scores.root")
    assert [Path(source["path"]).name for source in scores["sources"]] == ["all.root"]
    if order != "0 1 2":  # ROOT takes seconds to start, so it reads only the file that began as the empty one
        return
    assert run_in_root("""
        TFile file("all.root");
        put(*ROOT::RDataFrame("Events", &file).Sum("weight"));
        auto flow = file.Get<TH1>("cutflow_weighted");
        for (auto step : {"all", "signal region"}) put(flow->GetBinContent(flow->GetXaxis()->FindFixBin(step)));
        put(file.Get<TObjString>("provenance")->GetString().Contains("FastJet"));
    """) == [np.sum(expected.weight), weights.sum(), np.sum(expected.weight), 1]


@pytest.mark.slow
def test_roofit_fits_the_resonance_after_a_score_cut(cli, model_file):
    cli("score", "--model", model_file, "--input", DATA / "features.parquet", "--output", "scores.root")
    cli("evaluate", "--input", "scores.root")
    table = read_table("scores.root")
    mjj = table.mjj[(table.score > 0.9) & (table.mjj >= 2000) & (table.mjj <= 5000)].to_numpy()
    entries, mean, width, signal_yield, sic = run_in_root("""
        TFile file("scores.root");
        RooRealVar mjj("mjj", "", 2000, 5000), score("score", "", 0, 1);
        RooRealVar mean("mean", "", 3400, 3000, 4000), width("width", "", 200, 10, 900);
        RooDataSet all("all", "", {mjj, score}, RooFit::Import(*file.Get<TTree>("Events")));
        std::unique_ptr<RooAbsData> passing{all.reduce("score > 0.9")};
        RooGaussian peak("peak", "", mjj, mean, width);
        peak.fitTo(*passing, RooFit::PrintLevel(-1));
        put(passing->numEntries()); put(mean.getVal()); put(width.getVal());
        TFile curves("sic.root");
        put(curves.Get<TH1>("signal")->Integral()); put(curves.Get<TH1>("sic")->GetMaximum());
    """)
    assert entries == len(mjj) > 1000
    assert (mean, width) == pytest.approx((mjj.mean(), mjj.std()), abs=0.5)
    numbers = json.loads(Path("sic.json").read_text())
    assert signal_yield == numbers["curves"]["score"]["signal_yield"] == 9648
    assert sic == pytest.approx(numbers["max_sic"], rel=0.1)


@pytest.mark.slow
def test_files_that_root_itself_wrote(cli, events, features):
    write_tree("in.root", {"cand": events})
    run_in_root("""
        auto frame = ROOT::RDataFrame("Events", "in.root")
            .Define("pt", "std::vector<float>(cand_pt.begin(), cand_pt.end())")
            .Define("eta", "cand_eta").Define("phi", "cand_phi");
        frame.Snapshot("tree", "vectors.root", {"pt", "eta", "phi"});
        ROOT::RDF::RSnapshotOptions options;
        options.fOutputFormat = ROOT::RDF::ESnapshotOutputFormat::kRNTuple;
        frame.Snapshot("ntuple", "ntuple.root", {"pt", "eta", "phi"}, options);
    """)
    for name in ("vectors", "ntuple"):
        hepad.write_features(f"{name}.root", f"{name}.h5", jobs=1)
        assert_same_columns(read_table(f"{name}.h5"), features, rtol=1e-6)
