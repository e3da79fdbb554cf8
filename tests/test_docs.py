"""The examples of each page under docs/ run, in order, in a copy of the demo's folder."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from support import PROJECT, optional_module, optional_program, run_in_root, write_pfnano, write_rows, write_tree

from hepad.cli.main import run

BLOCK = re.compile(r"^```(bash|python|cpp|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOCS = PROJECT / "docs"
PAGES = {page.relative_to(DOCS).as_posix(): page.read_text(encoding="utf-8") for page in sorted(DOCS.rglob("*.md"))}


@pytest.fixture(scope="module")
def examples(tmp_path_factory, rows, events):
    with chdir(folder := tmp_path_factory.mktemp("examples")):
        assert run(["demo", "--output", "."]) == 0
        write_rows("events.h5", rows)
        shutil.copy(PROJECT / "analysis" / "nanoaod" / "nano.root", ".")
        write_rows("blackbox.h5", rows[:, :-1])
        np.savetxt("blackbox.masterkey", rows[:, -1], "%.1f")
        files = [write_pfnano(f"nano_{k + 1}.root", events[k::2]) for k in range(2)]
        Path("fileset.json").write_text(json.dumps({"qcd": {"files": dict.fromkeys(files, "Events")}}))
        clusters = ak.zip({"et": events.pt * 1000, "eta": events.eta, "phi": events.phi})
        write_tree("atlas.root", {"clus": clusters}, "nominal")
    return folder


def run_line(line, cli):
    line = re.sub(r"--toys \d+", "--toys 2", line)  # each toy is a whole search, and shows no more than the last
    program, *words = shlex.split(os.path.expandvars(line))
    if program == "hepad":
        cli(*words)
    elif program == "python":
        subprocess.run([sys.executable, PROJECT / words[0], *words[1:]], check=True, timeout=300)
    else:
        subprocess.run([optional_program(program), *words], check=True, timeout=300)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_examples(page, examples, cli, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # on examples this small, starting a worker costs more than it saves
    with ExitStack() as stack:
        if page == "how-to/coffea.md":
            optional_module("dask_awkward")
        if "--tune 5" in PAGES[page]:
            optional_module("optuna")
        if "$SCHEDULER" in PAGES[page]:
            options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(optional_module("distributed").LocalCluster(**options))
            monkeypatch.setenv("SCHEDULER", cluster.scheduler_address)
        for language, code in BLOCK.findall(PAGES[page]):
            if language == "bash":
                for line in code.splitlines():
                    run_line(line, cli)
            elif language == "python":
                Path("example.py").write_text(code, encoding="utf-8")
                subprocess.run([sys.executable, "example.py"], check=True, timeout=300)
            elif language == "toml":
                Path("mine.toml").write_text(code, encoding="utf-8")
            else:
                run_in_root(code)


def test_links_lead_somewhere():
    pages = [PROJECT / "README.md", *DOCS.rglob("*.md")]
    links = [
        (page, *link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]*)#?(.*?)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 10
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page.name, anchor)
