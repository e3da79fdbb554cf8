"""What shows only in a real process: signals, terminals and places that cannot be written."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import DATA, PROJECT, lhco_rows, write_rows

pytestmark = pytest.mark.slow

HEPAD = [sys.executable, "-m", "hepad"]


@pytest.fixture(scope="module")
def many_events(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("many") / "events.h5", np.tile(lhco_rows().astype(np.float32), (20, 1)))


def start(folder, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*HEPAD, *map(str, words)], cwd=folder, start_new_session=True, **pipes)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def workers_of(process):
    children = psutil.Process(process.pid).children()
    try:
        workers = [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
    except psutil.NoSuchProcess:  # a library's short-lived helper
        return None
    return workers if len(workers) == 2 else None


def has_ended(worker):
    try:
        return worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("number", "delay"), [(signal.SIGINT, 0), (signal.SIGINT, 2), (signal.SIGTERM, 0.5)])
def test_interrupting_features(many_events, tmp_path, number, delay):
    process = start(tmp_path, "features", "--input", many_events, "--output", "out/f.root", "--jobs", 2)
    workers = wait_for(lambda: workers_of(process))
    time.sleep(delay)
    os.killpg(process.pid, number)  # as a terminal or a batch system does
    assert process.communicate(timeout=60) == ("", "hepad: interrupted; no unfinished output was written\n")
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [])
    assert all(map(has_ended, workers))


def test_interrupting_training(cli, tmp_path):
    cli("split", "--input", DATA / "all_taus.parquet", "--inject", 300, "--output", ".")
    process = start(
        tmp_path, "train", "--data", "data.root", "--template", "template.root", "--members", 99_999, "--output", "m"
    )
    wait_for(lambda: list(tmp_path.glob(".m.*")))
    time.sleep(2)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == ("", "hepad: interrupted; no unfinished output was written\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.root", "template.root", "test.root"]


def test_a_killed_worker_ends_the_run(many_events, tmp_path):
    process = start(tmp_path, "features", "--input", many_events, "--output", "f.root", "--jobs", 2)
    wait_for(lambda: workers_of(process))[0].kill()
    _, err = process.communicate(timeout=60)
    assert (process.returncode, err.count("\n"), "worker process died" in err, list(tmp_path.iterdir())) == (
        2,
        1,
        True,
        [],
    )


def test_workers_end_with_a_killed_parent(many_events, tmp_path):
    process = start(tmp_path, "features", "--input", many_events, "--output", "f.root", "--jobs", 2)
    workers = wait_for(lambda: workers_of(process))
    process.kill()
    process.communicate(timeout=60)
    wait_for(lambda: all(map(has_ended, workers)))
    assert not (tmp_path / "f.root").exists()


@pytest.fixture
def small_search(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.c_[100 + rng.exponential(40, 4000), rng.random(4000)]
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="m,x", comments="")
    return "search", "--input", "rows.csv", "--mass", "m", "--features", "x", "--range", 120, 150, "--resolution", 0.05


def test_a_search_with_an_assistant_writes_what_one_core_does(small_search, tmp_path, cli, monkeypatch):
    assert start(tmp_path, *small_search, "--jobs", 2, "--output", "two").communicate(timeout=200)[1] == ""
    monkeypatch.chdir(tmp_path)
    cli(*small_search, "--jobs", 1, "--output", "one")

    def contents(folder):
        result = json.loads((folder / "result.json").read_bytes())
        return result["candidates"], result["evidence"], {pdf.name: pdf.read_bytes() for pdf in folder.glob("*.pdf")}

    assert contents(tmp_path / "two") == contents(tmp_path / "one")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has an assistant")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_assistant_ends_with_its_search(small_search, tmp_path, number):
    process = start(tmp_path, *small_search, "--jobs", 2, "--output", "found")
    wait_for((tmp_path / "found").exists)
    assistants = psutil.Process(process.pid).children()
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert wait_for(lambda: assistants and all(map(has_ended, assistants)))


def test_a_terminal_gets_a_progress_bar(rows, tmp_path):
    ours, theirs = pty.openpty()
    command = [*HEPAD, "features", "--input", write_rows(tmp_path / "e.h5", rows), "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        shown = b""
        os.set_blocking(ours, False)
        while process.poll() is None or not shown:
            time.sleep(0.05)
            with suppress(BlockingIOError):
                shown += os.read(ours, 1 << 16)
        assert json.load(process.stdout)["rows"] == 60
    os.close(ours)
    os.close(theirs)
    assert b"60/60" in shown


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    shutil.copytree(PROJECT / "hepad", tmp_path / "hepad", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but a file in place of each folder does.
    for blocker in (tmp_path / "hepad/learners/trees/__pycache__", home := tmp_path / "home"):
        blocker.touch()
    code = "import numpy, hepad.learners.trees.binning as b; bins = b.bin_columns(numpy.eye(1), b.edge_table([[0]]))"
    code += "; print(b.__file__, bins[0, 0])"
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name} | {"HOME": str(home)}
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout.split() == [str(tmp_path / "hepad/learners/trees/binning.py"), "1"], result.stderr
    assert not list(Path(tmp_path).rglob("*.nbi"))
