import hashlib
import time
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
from servers import web_server

import hepad
from hepad import HepadError
from hepad.io.download import FILES, PublicFile, fetch

CONTENT = np.random.default_rng(0).bytes(1 << 24)
FILE = PublicFile(7, "events.h5", hashlib.md5(CONTENT).hexdigest())


def download(server, folder, **options):
    return fetch(FILE, folder, host=server.url, timeout=0.5, first_wait=0, **options)


@pytest.mark.parametrize(
    "script", [[], ["cut"] * 7, ["stall"], [429, 429, 503], ["cut", "ignore range"], ["corrupt"]], ids=str
)
def test_it_arrives_whole_and_then_comes_from_the_cache(tmp_path, script):
    seen = []
    with web_server(CONTENT, script) as server:
        path = download(server, tmp_path, progress=lambda *counts: seen.append(counts))
        assert (list(tmp_path.iterdir()), path.read_bytes() == CONTENT, seen[-1]) == ([path], True, (1 << 24, 1 << 24))
        assert server.requests[0] == ("/records/7/files/events.h5?download=1", None)
        asked = len(server.requests)
        assert (download(server, tmp_path), len(server.requests)) == (path, asked)


@pytest.fixture
def waits(monkeypatch):
    """The pauses that are asked for, none of which is taken."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    return asked


@pytest.mark.parametrize(
    ("retry_after", "expected"),
    [("3600", [3600] * 3), (formatdate(1e9 + 900, usegmt=True), [900] * 3), ("soon", [0, 2, 4])],
)
def test_it_waits_as_long_as_the_server_asks(tmp_path, waits, retry_after, expected):
    with web_server(CONTENT, [429, 503, 429], retry_after) as server:
        assert fetch(FILE, tmp_path, host=server.url).read_bytes() == CONTENT
    assert waits == expected


def test_it_stops_if_the_server_asks_for_over_an_hour(tmp_path, waits):
    with web_server(CONTENT, [503], "3601") as server, pytest.raises(HepadError, match="wait over an hour"):
        download(server, tmp_path)
    assert (waits, len(server.requests)) == ([], 1)


def test_a_later_run_resumes(tmp_path):
    with web_server(CONTENT, ["cut", *[429] * 5]) as server:
        with pytest.raises(HepadError, match=r"6 attempts failed \(HTTP 429\)"):
            download(server, tmp_path)
        assert not (tmp_path / FILE.name).exists()
        assert download(server, tmp_path).read_bytes() == CONTENT
        assert server.requests[-1][1] == f"bytes={1 << 23}-"


@pytest.mark.parametrize(("script", "cause"), [([404], "HTTP 404"), (["corrupt"] * 2, "checksum")])
def test_a_failure_leaves_nothing(tmp_path, script, cause):
    with web_server(CONTENT, script) as server, pytest.raises(HepadError, match=cause):
        download(server, tmp_path)
    assert (list(tmp_path.iterdir()), len(server.requests)) == ([], len(script))


def test_a_users_own_file_of_that_name_is_kept(tmp_path):
    (tmp_path / FILE.name).write_text("mine")
    with web_server(CONTENT) as server:
        with pytest.raises(HepadError, match="`force=True`"):
            download(server, tmp_path)
        assert download(server, tmp_path, force=True).read_bytes() == CONTENT


def test_it_names_itself_to_the_server(tmp_path):
    with web_server(CONTENT, ["cut"]) as server:
        download(server, tmp_path)
    assert server.agents == {f"hepad/{hepad.__version__}"}


def test_a_second_download_of_the_file_is_refused_while_the_first_runs(tmp_path):
    refusals = []

    def download_again(done, total):
        if not refusals:
            with pytest.raises(HepadError) as refusal:
                download(server, tmp_path)
            refusals.append(refusal)

    with web_server(CONTENT) as server:
        assert download(server, tmp_path, progress=download_again).read_bytes() == CONTENT
    assert refusals[0].match("another run is writing it")


def test_the_command(cli, monkeypatch):
    monkeypatch.setitem(FILES, "rnd", FILE)
    monkeypatch.setenv("HEPAD_CACHE", "cache")
    with web_server(CONTENT) as server:
        assert "did you mean 'blackbox1'" in cli.refuses("download", "rnd", "black-box1", "--host", server.url)
        assert Path(cli("download", "RND", "--host", server.url).out.strip()).read_bytes() == CONTENT
