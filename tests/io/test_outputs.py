"""Runs that meet in one output, and what killed runs leave."""

import errno
import fcntl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import write_rows

from hepad import HepadError
from hepad.io.checkpoints import Checkpoints
from hepad.io.outputs import atomic, claimed


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def another_run(manager):
    """A process that stays inside `manager`, and is killed when the block ends."""
    code = f"from pathlib import Path\nfrom hepad.io.outputs import *\nwith {manager}: input('inside\\n')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"inside\n"
            yield
        finally:
            process.kill()


def write(name, text="", **options):
    with atomic([Path(name)], **options) as (draft,):
        draft.write_text(text)


def left():
    return sorted(str(path) for path in Path().rglob("*"))


def test_a_claimed_folder_is_refused_until_its_run_is_killed():
    with another_run("claimed(Path('new/out'))"):
        with pytest.raises(HepadError, match="new/out: another run is writing it"), claimed(Path("new/out")):
            pass
        with claimed(Path("new/other")):
            pass
    with claimed(Path("new/out")):
        write("new/out/result.json")
    assert left() == ["new", "new/out", "new/out/result.json"]


def test_a_claim_leaves_nothing_and_hides_no_error():
    with pytest.raises(FileNotFoundError), claimed(Path("a/b/c")):
        Path("absent").read_text()
    assert left() == []
    Path("file").touch()
    with pytest.raises(HepadError, match="cannot be written"), claimed(Path("file")):
        pass


def test_drafts_stay_while_their_run_lives_and_go_once_it_is_killed():
    Path(".mine.part").touch()
    for output in ("a", "other"):
        with another_run("atomic([Path('a'), Path('b')])"):
            live = left()
            with pytest.raises(HepadError, match="a: another run is writing it"):
                write("a")
            write("other")
            assert (sum(name.endswith(".part") for name in live), set(left())) == (3, {*live, "other"})
        write(output)
        assert left() == [".mine.part", "a", "other"]


def test_another_machines_draft_goes_only_when_its_own_output_is_written(monkeypatch):
    with another_run("atomic([Path('a')])"):
        drafts = left()
    monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
    write("other")
    assert left() == [*drafts, "other"]
    write("a")
    assert left() == ["a", "other"]


def test_a_killed_checkpoint_is_cleared_by_the_next_run():
    with another_run("atomic([Path('toys/1.json')], shared=True)"):
        assert len(left()) == 3
    Checkpoints(Path("toys"))
    assert left() == ["toys"]


def test_runs_may_store_one_checkpoint_together():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Checkpoints(Path("toys")).save("key", 7), range(20)))
    assert (Checkpoints(Path("toys")).load("key"), left()) == (7, ["toys", "toys/key.json"])


def test_a_result_that_appears_during_the_work_is_not_replaced():
    with pytest.raises(HepadError, match="b: it exists"), atomic([Path("a"), Path("b")], force=False):
        write("b", "theirs")
    assert (left(), Path("b").read_text()) == (["b"], "theirs")


def test_long_names_that_start_alike_are_kept_apart():
    names = ["é" * 100 + ending for ending in (".pdf", ".png")]
    with atomic([Path(name) for name in names]) as drafts:
        for draft, name in zip(drafts, names, strict=True):
            draft.write_text(name[-3:])
    assert [Path(name).read_text() for name in names] == ["pdf", "png"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_it_writes_and_removes_no_draft(monkeypatch, number):
    def flock(*_):
        raise OSError(number, "no locks")

    monkeypatch.setattr(fcntl, "flock", flock)
    with claimed(Path()), atomic([Path("a")]) as (draft,):
        write("a")
        draft.write_text("last")
    assert (left(), Path("a").read_text()) == (["a"], "last")


def test_a_command_is_refused_while_another_writes_its_output(cli, rows):
    write_rows("events.h5", rows[:2])
    with atomic([Path("f.root")]):
        message = cli.refuses("features", "--input", "events.h5", "--output", "f.root", "--force")
    assert "another run is writing it; wait for that, or choose another --output" in message
