"""The examples of each page under docs/ run, in order: a tutorial's in an empty folder, others in the demo's."""

import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import warnings
from contextlib import ExitStack, chdir
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pytest
from servers import web_server
from support import (
    PROJECT,
    REFERENCE,
    optional_module,
    optional_program,
    run_in_root,
    write_pfnano,
    write_rows,
    write_tree,
)
from threadpoolctl import threadpool_limits

import hepad
from hepad.cli.main import run

BLOCK = re.compile(r"^```(bash|python|cpp|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOCS = PROJECT / "docs"
PAGES = {
    page.relative_to(DOCS).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted(DOCS.rglob("*.md"))
    if "_build" not in page.parts
}
TUTORIALS = [name for name in PAGES if name.startswith("tutorials/")]
README = (PROJECT / "README.md").read_text(encoding="utf-8")
CMS_DIMUONS = REFERENCE / "data" / "public" / "cms_dimuons.parquet"

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("demo")):
        assert run(["demo"]) == 0
    return folder / "hepad-demo"


@pytest.fixture(scope="module")
def examples(tmp_path_factory, demo, rows, events):
    with chdir(folder := tmp_path_factory.mktemp("examples")):
        shutil.copytree(demo, ".", dirs_exist_ok=True)
        write_rows("events.h5", rows)
        shutil.copy(PROJECT / "analysis" / "nanoaod" / "nano.root", ".")
        write_rows("blackbox.h5", rows[:, :-1])
        np.savetxt("blackbox.masterkey", rows[:, -1], "%.1f")
        files = [write_pfnano(f"nano_{k + 1}.root", events[k::2]) for k in range(2)]
        Path("fileset.json").write_text(json.dumps({"qcd": {"files": dict.fromkeys(files, "Events")}}))
        clusters = ak.zip({"et": events.pt * 1000, "eta": events.eta, "phi": events.phi})
        write_tree("atlas.root", {"clus": clusters}, "nominal")
    return folder


class Reader:
    """Does what a page says, in the test's own folder."""

    def __init__(self, request):
        self._request, self._cli, self._capture = request, *map(request.getfixturevalue, ("cli", "capfd"))
        self.download = b""

    def follow(self, page):
        """Run the page's blocks, and return all that they printed."""
        return "".join(self._block(*block) for block in BLOCK.findall(PAGES[page]))

    def _block(self, language, code):
        if language == "bash":
            return "".join(map(self._line, code.replace("\\\n", "").splitlines()))
        if language == "cpp":
            run_in_root(code)
            return ""
        named = re.match(r"# (\w+\.\w+)\n", code)
        name = named[1] if named else {"python": "example.py", "toml": "mine.toml"}[language]
        Path(name).write_text(code, encoding="utf-8")
        return self._script(name) if name == "example.py" else ""

    def _line(self, line):
        program, *words = shlex.split(os.path.expandvars(line))
        if line == "hepad demo":
            shutil.copytree(self._request.getfixturevalue("demo"), "hepad-demo")
        elif program == "hepad":
            outcome = self._cli(*words)
            return outcome.out + outcome.err
        elif program == "python":
            return self._script(words[0] if Path(words[0]).exists() else PROJECT / words[0], *words[1:])
        elif program == "curl":
            with web_server(self.download) as server:
                local = [re.sub(r"^https://[^/]+", server.url, word) for word in words]
                subprocess.run([optional_program("curl"), "--noproxy", "*", *local], check=True, timeout=60)
        else:
            subprocess.run([optional_program(program), *words], check=True, timeout=300)
        return ""

    def _script(self, path, *arguments):
        """Run a script in this process, which saves its imports, unless it starts Dask."""
        self._capture.readouterr()
        if re.search(r"coffea|distributed", Path(path).read_text(encoding="utf-8")):
            subprocess.run([sys.executable, path, *arguments], check=True, timeout=300)
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("default", hepad.HepadWarning)
                runpy.run_path(str(path), run_name="__main__")
        return self._capture.readouterr().out


@pytest.fixture
def reader(request, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # on examples this small, starting a worker costs more than it saves
    with threadpool_limits(1, "blas"):  # as the command's own process has it
        yield Reader(request)


def result_in(folder, name="result.json"):
    return json.loads(Path(folder, name).read_text(encoding="utf-8"))


def discoveries(folder):
    return [one for one in result_in(folder)["candidates"] if one["trusted"] and one["global_z"] > 5]


def quoted_output(page):
    """The lines of output that a page shows, up to their first decimal number."""
    blocks = re.findall(r"^```text\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    return [re.split(r"\d+\.\d", line)[0] for block in blocks for line in block.splitlines()]


def made_up_dimuons():
    """Pairs of muons back to back: a falling spectrum of any charges, and a Z of opposite ones."""
    rng = np.random.default_rng(0)
    mass = np.r_[2 + rng.exponential(25, 5000), rng.normal(91.1, 2.2, 400)]
    first, eta, phi = rng.choice([-1, 1], len(mass)), rng.uniform(-1, 1, len(mass)), rng.uniform(0, 3, len(mass))
    pt, second = mass / 2 / np.cosh(eta), np.r_[rng.choice([-1, 1], 5000), -first[5000:]]
    muons = {"pt": (pt, pt), "eta": (eta, -eta), "phi": (phi, phi - np.pi), "Q": (first, second)}
    return {f"{name}{k + 1}": pair[k] for name, pair in muons.items() for k in range(2)}


def as_playground_file(pairs):
    """The bytes of a file that lists the muons' four-vectors, as the one that the tutorial downloads does."""
    pt, eta, phi, q = (
        np.column_stack([np.asarray(pairs[f"{name}{k}"], float) for k in (1, 2)]).ravel()
        for name in ("pt", "eta", "phi", "Q")
    )
    muons = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta), "q": q}
    with h5py.File(content := io.BytesIO(), "w") as file:
        for name, values in (muons | {"e": np.hypot(pt * np.cosh(eta), 0.10566)}).items():
            file[f"muons/{name}"] = values
    return content.getvalue()


@pytest.mark.slow
def test_first_search(reader):
    printed = reader.follow(page := "tutorials/first-search.md")
    assert [line for line in quoted_output(page) if line not in printed] == []
    (found,) = discoveries("found")
    assert found["mass"] == pytest.approx(3470, abs=40)
    assert found["global_z"] == pytest.approx(9, abs=1.5)
    assert {"light_mass", "delta_mass"} <= found["region"].keys()
    assert all(Path("found", f"{name}.pdf").exists() for name in ("evidence", "peak_1", "region_1"))
    jets = re.search(r"with jets of (\d+) and (\d+) GeV", printed).groups()
    assert list(map(int, jets)) == pytest.approx([100, 500], abs=15)


@pytest.mark.slow
def test_rediscover_the_z(reader):
    """On CMS's muons if the reference samples are there, and else on made-up ones."""
    is_real = CMS_DIMUONS.exists()
    reader.download = as_playground_file(hepad.read_table(CMS_DIMUONS) if is_real else made_up_dimuons())
    printed = reader.follow(page := "tutorials/rediscover-the-z.md")
    assert [line for line in quoted_output(page) if line not in printed] == []
    masses = sorted(one["mass"] for one in discoveries("dimuons") if not 9.8 < one["mass"] < 10.2)
    assert masses == pytest.approx([3.094, 3.680, 9.448, 91.09] if is_real else [91.1], rel=0.005)
    assert float(re.search(r"([\d.]+) \+- [\d.]+ GeV, \d+ events", printed)[1]) == pytest.approx(91.1, abs=0.4)
    assert Path("z.pdf").exists()


@pytest.mark.slow
def test_from_nanoaod_to_a_limit(reader):
    printed = reader.follow(page := "tutorials/nanoaod-to-limit.md")
    assert [line for line in quoted_output(page) if line not in printed] == []
    search = result_in("search")
    assert not search["flags"]
    stack = search["stacks"][0]
    assert sum(stack["data"]) == pytest.approx(np.sum(list(stack["processes"].values())), rel=0.02)
    points = result_in("limits", "limit.json")["points"]
    assert [point["observed"] < point["theory"] for point in points[::2]] == [True, False]
    assert all(len(point["categories"]) == 4 for point in points)
    assert all(Path("limits", name).exists() for name in ("hepdata.zip", "fits/700/datacard.txt", "cutflow.tex"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Missing cross-reference", "ignore::hepad.HepadWarning")
def test_the_readmes_examples(reader, demo, rows, events):
    commands, in_coffea, search = (code for _, code in BLOCK.findall(README))
    assert search.split() in [
        line.split() for line in PAGES[TUTORIALS[0]].replace("\\\n", "").splitlines()
    ]  # run there
    shutil.copytree(demo, "hepad-demo")
    Path("data").mkdir()
    write_rows("data/events.h5", rows)  # the first events of the bundled file
    reader._block("bash", commands)
    written = hepad.read_table("scores.root").score.to_numpy()
    assert len(written) == len(rows)

    optional_module("coffea")
    write_pfnano("pfnano.root", events)
    Path("example.py").write_text(in_coffea, encoding="utf-8")
    np.testing.assert_allclose(runpy.run_path("example.py")["scores"], written, atol=0.02)


def test_every_block_of_the_tutorials_and_the_readme_is_run():
    """The tests above follow the tutorials and the README's examples, and .ci/run takes the README's other commands."""
    assert len(TUTORIALS) == 3
    for page in TUTORIALS:
        assert set(re.findall(r"^```(.*)", PAGES[page], re.MULTILINE)) <= {"", "bash", "python", "toml", "text"}, page
    assert set(re.findall(r"^```(.*)", README, re.MULTILINE)) == {"", "sh", "bash", "python"}
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", README, re.MULTILINE | re.DOTALL)).splitlines()
    patterns = re.findall(r"grep -m 1 '(.*)' README.md", (PROJECT / ".ci" / "run").read_text(encoding="utf-8"))
    assert lines == [re.search(f".*{pattern}.*", README, re.MULTILINE)[0] for pattern in patterns]


@pytest.mark.slow
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text) and name not in TUTORIALS])
def test_examples(page, examples, reader, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    with ExitStack() as stack:
        if page == "how-to/coffea.md":
            optional_module("dask_awkward")
        if "$SCHEDULER" in PAGES[page]:
            options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(optional_module("distributed").LocalCluster(**options))
            monkeypatch.setenv("SCHEDULER", cluster.scheduler_address)
        assert "Traceback" not in reader.follow(page)


def test_links_lead_somewhere():
    pages = [PROJECT / "README.md", *(DOCS / name for name in PAGES)]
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
            anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, anchor)
