"""Each long command, when it is killed and when the disk is full."""

import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from search_calibration import background
from support import DATA, write_rows

TABLE = DATA / "all_taus.parquet"
SEARCH = "search --input toy.parquet --features a,b --scan 3100 3900 400 400 --members 2 --folds 2 --output out"
SEARCH += " --range 3450 3550"
STUDY = f"study study.toml --output out --tables background={TABLE} signal={TABLE}"


@pytest.fixture(autouse=True)
def inputs(cli, model, rows):
    pq.write_table(pa.table(background(10_000, 0)), "toy.parquet")
    pq.write_table(pa.table(background(10_000, 1)), "like.parquet")
    Path("study.toml").write_text("[settings]\nmembers = 2\nrepeats = 2")
    write_rows("events.h5", rows)
    model.save("model.hepad")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "features --input events.h5 --output out/f.root",
        f"split --input {TABLE} --inject 100 --output out",
        "train --data toy.parquet --template like.parquet --features a,b --members 9 --output out/m",
        "score --model model.hepad --input events.h5 --output out/s.root",
        "export --model model.hepad --to cpp --output out",
        SEARCH,
        STUDY,
    ],
    ids=lambda command: command.split()[0],
)
def test_a_full_disk_leaves_what_was_there(cli, command):
    words = [*command.split(), "--force"]
    if words[0] not in ("split", "export"):
        words += ["--jobs", 1]
    cli(*words)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        assert "cannot be written" in cli.refuses(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "long", "short"),
    [(SEARCH, "--toys 9999", "--toys 3"), (STUDY, "--set repeats=9999", "--set repeats=3")],
    ids=["search", "study"],
)
def test_a_killed_run_leaves_no_result_and_resumes(cli, command, long, short):
    with subprocess.Popen([sys.executable, "-m", "hepad", *f"{command} {long} --jobs 1".split()]) as process:
        deadline = time.monotonic() + 200
        while len(kept := list(Path().glob("out/*/[!.]*.json"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        process.kill()
    assert (process.returncode, list(Path().glob("out/[!.]*.*"))) == (-signal.SIGKILL, [])
    times = [path.stat().st_mtime_ns for path in kept]
    resumed, whole = (cli.json(*f"{command} {short} --jobs 1 --output {out}".split()) for out in ("out", "new"))
    assert [path.stat().st_mtime_ns for path in kept] == times
    if "toys" in whole:
        assert resumed == whole
    else:
        assert resumed["trained"] < whole["trained"]
        assert resumed["points"][0]["max_sic"] == whole["points"][0]["max_sic"]
