"""The configs in analysis/, at a tiny size, and the documented way from the public files to them."""

import hashlib
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from servers import web_server
from support import DATA, PROJECT, lhco_rows, write_with_pandas

import hepad
from hepad.io import download

CONFIGS = sorted((PROJECT / "analysis").glob("*.toml"))
TINY = ["repeats=1", "members=1", "nn.parameters.max_iter=1", "tmva-bdt.parameters.n_trees=9"]
TINY += [f"{kind}.parameters.n_estimators=3" for kind in ("forest", "adaboost")]


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_every_config_runs(cli, config):
    if config.stem == "svm_toy":
        result = cli.json("study", config, "--output", "out", "--set", *TINY, "rows=400")
        assert all(0 < point["z"]["median"] < 5 for point in result["points"])
    else:
        tables = [f"{name}={DATA / 'all_taus.parquet'}" for name in tomllib.loads(config.read_text())["tables"]]
        result = cli.json("study", config, "--output", "out", "--jobs", 1, "--set", *TINY, "--tables", *tables)
        assert all(point["max_sic"]["median"] >= 1 for point in result["points"])
    assert result["trained"] > 1
    assert {path.name for path in Path("out").iterdir()} == {
        "points",
        *(f"{config.stem}.{form}" for form in ("json", "pdf", "png")),
    }


def public_files():
    """Simulated events under the public files' names, in their layouts."""
    rows = lhco_rows()
    is_signal, slots = rows[:, -1] == 1, [f"{axis}{k}" for k in range(700) for axis in ("px", "py", "pz")]
    jets = [f"{name}j{k}" for k in (1, 2) for name in ("px", "py", "pz", "m", "tau1", "tau2", "tau3")]
    extra = np.c_[rows[500:][~is_signal[500:], :-1], np.ones((np.sum(~is_signal[500:]), 14))]
    frames = {
        "rnd": pd.DataFrame(rows[:500]),
        "qqq": pd.DataFrame(rows[500:][is_signal[500:]]),
        "extra-qcd": pd.DataFrame(extra, columns=slots + jets),
    }
    for name, frame in frames.items():
        write_with_pandas("frame.h5", frame, mode="w", complib="blosc", complevel=1)
        yield name, Path("frame.h5").read_bytes()


@pytest.mark.slow
def test_from_download_to_a_figure(cli, monkeypatch):
    shutil.copytree(PROJECT / "analysis", "analysis", ignore=shutil.ignore_patterns("lhco"))
    page = (PROJECT / "docs" / "validation" / "papers.md").read_text("utf-8")
    fetch, *steps = map(
        shlex.split, re.findall(r"^hepad ((?:download|features) .*analysis/lhco.*)", page, re.MULTILINE)
    )
    files = dict(public_files())
    assert fetch[1:4] == list(files)
    for name, content in files.items():
        monkeypatch.setitem(download.FILES, name, download.FILES[name]._replace(md5=hashlib.md5(content).hexdigest()))
        with web_server(content) as server:
            cli("download", name, *fetch[4:], "--host", server.url)
    for step in steps:
        cli(*step, "--jobs", 1)
    assert (hepad.read_table("analysis/lhco/extra_qcd.root").heavy_tau9_b2 > 0).to_numpy().mean() > 0.9

    assert re.search(
        r"\d+ background rows .* = 734,210 are needed", cli.refuses("study", "analysis/baseline.toml", "--dry-run")
    )
    sizes = "data=30", "template=30", "test=40", "test_signal=20", "inject=20"
    for config in ("extended", "three_prong"):
        result = cli.json("study", f"analysis/{config}.toml", "--output", "out", "--jobs", 1, "--set", *TINY, *sizes)
        assert (result["scale"], len(result["points"])) == (None, 8)
        assert all(10 < point["signal_rows"]["median"] <= 20 for point in result["points"])
