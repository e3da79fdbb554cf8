import os
import signal
import socket
from pathlib import Path

import pytest
from support import lhco_rows, optional_module, write_rows

import hepad

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")


@pytest.fixture(scope="module")
def client():
    distributed = optional_module("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def files(cli):
    rows = lhco_rows()
    return [write_rows(Path(f"{k}.h5"), rows[100 * k : 100 * k + 100]) for k in range(10)]


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(client, files):
    victims = list(client.run(os.getpid).values())[:1]

    def kill_one(done, total):
        if done and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    hepad.write_features(files, "dask.parquet", scheduler=client, progress=kill_one)
    hepad.write_features(files, "serial.parquet", jobs=1)
    assert not victims
    assert Path("dask.parquet").read_bytes() == Path("serial.parquet").read_bytes()


@pytest.mark.slow
def test_the_command_line_with_a_bad_file(cli, client, files, model_file):
    files[1].write_text("broken")
    command = "score", "--model", model_file, "--input", *files[:3]
    assert "1.h5: " in cli.refuses(*command, "--output", "no.root", "--scheduler", client.scheduler.address)
    assert (
        "skipped" in cli(*command, "--output", "dask.root", "--skip-bad", "--scheduler", client.scheduler.address).err
    )
    cli(*command, "--output", "serial.root", "--skip-bad", "--jobs", 1)
    assert hepad.read_table("dask.root").tolist() == hepad.read_table("serial.root").tolist()


@pytest.mark.slow
def test_no_scheduler_gets_one_line(cli, files, monkeypatch):
    optional_module("distributed")
    monkeypatch.setattr("hepad.core.parallel._CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, so that nothing else listens there
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "no Dask scheduler" in cli.refuses("features", "--input", files[0], "--scheduler", address)
