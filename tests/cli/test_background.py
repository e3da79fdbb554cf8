import psutil
import pytest
from support import DATA

import hepad
from hepad.cli.background import in_background

pytestmark = pytest.mark.slow


def test_it_prints_what_the_command_prints_and_ignores_a_package_in_the_working_folder(cli, tmp_path):
    (tmp_path / "hepad.py").write_text("raise SystemExit(9)")
    with in_background(["--version"]) as printed:
        assert printed() == f"hepad {hepad.__version__}"


def test_an_error_comes_back_as_one_line(cli):
    with in_background(["search"]) as printed, pytest.raises(hepad.HepadError, match=r"^a search needs .*--input"):
        printed()


def test_a_killed_command_is_reported(cli):
    before = set(psutil.Process().children())
    with in_background(["inspect", str(DATA / "events.h5")]) as printed:
        (child,) = set(psutil.Process().children()) - before
        child.kill()
        with pytest.raises(hepad.HepadError, match="'hepad inspect' died with status -9"):
            printed()


def test_leaving_the_block_ends_the_command(cli, tmp_path):
    before = set(psutil.Process().children())
    with in_background(["search", "--input", str(DATA / "spectrum.parquet"), "--toys", "9999", "--output", "out"]):
        (child,) = set(psutil.Process().children()) - before
    assert (child.is_running(), list(tmp_path.iterdir())) == (False, [])
