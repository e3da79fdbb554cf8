"""URLs, against servers on the loopback interface."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from servers import web_server
from support import assert_same_columns, optional_module, optional_program, write_tree

from hepad import __version__, read_table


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
