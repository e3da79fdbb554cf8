"""Train and apply classifiers with ROOT's TMVA itself. It needs `root` on the PATH."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import uproot

from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError

_BAGGED = "UseBaggedBoost:BaggedSampleFraction=0.5:nCuts=20"
BDT = f"NTrees=850:MaxDepth=3:MinNodeSize=2.5%:BoostType=AdaBoost:AdaBoostBeta=0.5:{_BAGGED}"
BDTG = f"NTrees=1000:MaxDepth=2:MinNodeSize=1.5%:BoostType=Grad:Shrinkage=0.1:{_BAGGED}"


def _run(folder: Path, body: str) -> None:
    """Run the C++ statements `body` as a ROOT macro in `folder`."""
    (folder / "job.C").write_text(f"void job() {{\n{body}\n}}\n", encoding="utf-8")
    result = subprocess.run(["root", "-l", "-b", "-q", "job.C"], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        said = " ".join((result.stdout + result.stderr).split())[-300:]
        raise HepadError(f"ROOT failed to run TMVA ({said}); check that it was built with TMVA")


def _strings(texts: Sequence[object]) -> str:
    """Return texts as a C++ vector of string literals, in which each stays text whatever it holds."""
    return "std::vector<std::string>{" + ", ".join(json.dumps(str(text), ensure_ascii=False) for text in texts) + "}"


def train(
    folder: Path,
    X: Array,
    y: Array,
    weights: Floats,
    methods: Sequence[str],
    method: str = "BDT",
) -> list[Path]:
    """Train on all rows, with one option string a method, and return the weight files. Features are x0, x1, …"""
    columns = {f"x{k}": column.astype(np.float32) for k, column in enumerate(X.T)} | {"w": weights}
    with uproot.recreate(folder / "train.root") as file:
        for name, rows in (("signal", y == 1), ("background", y == 0)):
            file.mktree(name, {key: values[rows] for key, values in columns.items()})
            file.mktree(f"few_{name}", {key: values[rows][:20] for key, values in columns.items()})
    normalisation = "None" if method == "SVM" else "EqualNumEvents"  # the SVM balances the classes by itself
    _run(
        folder,
        f"""TFile in("train.root");
        TMVA::Factory factory("job", "Silent:!DrawProgressBar:Transformations=I:AnalysisType=Classification");
        TMVA::DataLoader loader("tmva");
        for (auto name : {_strings(list(columns)[:-1])}) loader.AddVariable(name, 'F');
        loader.AddSignalTree(in.Get<TTree>("signal"), 1, TMVA::Types::kTraining);
        loader.AddBackgroundTree(in.Get<TTree>("background"), 1, TMVA::Types::kTraining);
        loader.AddSignalTree(in.Get<TTree>("few_signal"), 1, TMVA::Types::kTesting);
        loader.AddBackgroundTree(in.Get<TTree>("few_background"), 1, TMVA::Types::kTesting);
        loader.SetWeightExpression("w");
        loader.PrepareTrainingAndTestTree("", "SplitMode=Block:NormMode={normalisation}");
        int k = 0;
        for (auto options : {_strings(methods)})
            factory.BookMethod(&loader, TMVA::Types::k{method}, Form("m%d", k++), options);
        factory.TrainAllMethods();""",
    )
    return [folder / f"tmva/weights/job_m{k}.weights.xml" for k in range(len(methods))]


def training_seconds(weight_file: Path) -> float:
    """Return the training time by TMVA's own clock, which leaves out starting ROOT and reading the rows."""
    return float(re.findall(r'"TrainingTime" value="(.*?)"', weight_file.read_text(encoding="utf-8"))[0])


def read(folder: Path, weight_files: Sequence[Path], variables: Sequence[str], X: Array) -> Floats:
    """Score the rows `X` with `TMVA::Reader` for each weight file, and return the outputs shaped (files, rows)."""
    np.ascontiguousarray(X, np.float32).tofile(folder / "rows.bin")
    _run(
        folder,
        f"""std::ofstream out("scores.bin", std::ios::binary);
        for (auto file : {_strings(weight_files)}) {{
            TMVA::Reader reader("Silent");
            float x[{len(variables)}], *next = x;
            for (auto name : {_strings(variables)}) reader.AddVariable(name, next++);
            reader.BookMVA("bdt", file);
            std::ifstream in("rows.bin", std::ios::binary);
            while (in.read((char*)x, sizeof x)) {{
                double score = reader.EvaluateMVA("bdt");
                out.write((char*)&score, sizeof score);
            }}
        }}""",
    )
    return np.fromfile(folder / "scores.bin").reshape(len(weight_files), len(X))
