"""URLs, against servers on the loopback interface."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from servers import web_server
from support import assert_same_columns, optional_module, optional_program, write_tree

from hepad import HepadError, __version__, read_table

MASSES = np.random.default_rng(0).uniform(1000, 5000, 50_000)


def test_http(cli, events, features):
    with web_server(write_tree(Path("local.root"), {"cand": events}).read_bytes()) as server:
        result = cli.json("features", "--input", f"{server.url}/store/remote.root")
    assert result["sources"][0]["path"] == f"{server.url}/store/remote.root"
    assert server.agents == {f"hepad/{__version__}"}
    assert_same_columns(read_table("remote.features.root"), features, rtol=1e-6)


@pytest.mark.parametrize(("content", "script"), [(b"", [404] * 9), (b"<html>" * 999, [])], ids=["missing", "web page"])
def test_a_bad_url_gets_one_line(cli, content, script):
    with web_server(content, script) as server:
        assert "check the URL" in cli.refuses("features", "--input", f"{server.url}/a.root")


@pytest.fixture
def waits(monkeypatch):
    """The pauses for a busy server, none of which is taken."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr("hepad.io.retries.asyncio", SimpleNamespace(sleep=note))
    monkeypatch.setattr(time, "time", lambda: 1e9)
    return asked


@pytest.fixture
def content(tmp_path):
    """A file whose baskets take requests of their own."""
    return write_tree(tmp_path / "local.root", {"mjj": MASSES}).read_bytes()


def requests_to_read(content):
    with web_server(content) as server:
        read_table(f"{server.url}/a.root")
    return len(server.requests)


@pytest.mark.parametrize(
    ("retry_after", "expected"),
    [("3600", [3600] * 3), (formatdate(1e9 + 900, usegmt=True), [900] * 3), ("soon", [0, 2, 4])],
)
def test_a_busy_server_is_waited_for_at_any_request(content, waits, retry_after, expected):
    for served in range(requests_to_read(content)):
        waits.clear()
        with web_server(content, ["serve"] * served + [429, 503, 429], retry_after) as server:
            assert np.array_equal(read_table(f"{server.url}/a.root").mjj, MASSES)
        assert waits == expected


@pytest.mark.parametrize(
    ("retry_after", "cause"), [("3601", "the server asks to wait over"), ("1", "6 attempts failed")]
)
def test_a_server_that_stays_busy_gets_one_line(content, waits, retry_after, cause):
    for served in range(requests_to_read(content)):
        with web_server(content, ["serve"] * served + [429] * 99, retry_after) as server:
            with pytest.raises(HepadError) as refusal:
                read_table(f"{server.url}/a.root")
            assert str(refusal.value).startswith(f"{server.url}/a.root: {cause}")


def test_a_pause_does_not_count_as_silence(content, monkeypatch):
    monkeypatch.setattr("hepad.io.root._TIMEOUT", 1.5)
    with web_server(content, [429], "2") as server:
        assert len(read_table(f"{server.url}/a.root")) == len(MASSES)


@pytest.mark.slow
def test_workers_wait_for_a_busy_server(cli, events, features):
    content = write_tree(Path("local.root"), {"cand": events}).read_bytes()
    with web_server(content, [429, "serve", "serve", 503, "serve", "serve"] * 99) as server:
        urls = [f"{server.url}/{name}.root" for name in "ab"]
        cli.json("features", "--input", *urls, "--output", "out.root", "--jobs", "2")
    assert_same_columns(read_table("out.root")[: len(features)], features, rtol=1e-6)
    assert len(read_table("out.root")) == 2 * len(features)


@pytest.fixture
def xrootd():
    """A served folder, and its URL."""
    optional_module("fsspec_xrootd")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        command = [optional_program("xrootd"), "-p", str(port), "-a", folder, folder]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, **user) as server:
            for _ in range(200):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield Path(folder), f"root://127.0.0.1:{port}/{folder}"
            server.kill()


@pytest.mark.slow
def test_xrootd(xrootd, events, features, tmp_path):
    folder, url = xrootd
    write_tree(folder / "remote.root", {"cand": events})
    command = [sys.executable, "-m", "hepad", "features", "--output", tmp_path / "out.root", "--input"]
    missing = subprocess.run([*command, f"{url}/absent.root"], capture_output=True, text=True, timeout=120)
    assert (missing.returncode, missing.stderr.count("\n")) == (2, 1), missing.stderr
    subprocess.run([*command, f"{url}/remote.root"], check=True, timeout=120)
    assert_same_columns(read_table(tmp_path / "out.root"), features, rtol=1e-6)
