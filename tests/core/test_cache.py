"""The cached map, with the store of JSON files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hepad
from hepad.core.cache import CachedMap
from hepad.io.checkpoints import Checkpoints


def squares(numbers):
    for number in numbers:
        yield {"square": np.int64(number) ** 2}


def work_in(folder, numbers, setting="a"):
    return CachedMap(numbers, [(setting, number) for number in numbers], Checkpoints(folder))


def test_only_missing_pieces_are_computed_and_the_order_is_kept(tmp_path):
    work_in(tmp_path, [3, 1]).run(squares)
    work, done = work_in(tmp_path, [0, 1, 2, 3]), []
    assert (work.missing, work.reused) == ([0, 2], 2)
    assert work.run(squares, done.append) == [{"square": square} for square in (0, 1, 4, 9)]
    assert done == [3, 4]
    assert work_in(tmp_path, [2]).run(lambda _: pytest.fail("nothing is missing")) == [{"square": 4}]
    assert work_in(tmp_path, [2], setting="b").missing == [2]


def test_a_result_has_the_same_types_whether_it_is_fresh_resumed_or_not_kept(tmp_path):
    results = [work_in(folder, [2]).run(squares)[0] for folder in (tmp_path, tmp_path, None)]
    assert [type(result["square"]) for result in results] == [int, int, int]


def test_an_interruption_ends_the_computation_and_keeps_what_is_done(tmp_path):
    ended = []

    def compute(numbers):
        try:
            yield from squares(numbers)
        finally:
            ended.append(True)

    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:  # its traceback keeps the generator alive
        work_in(tmp_path, range(4)).run(compute, interrupt)
    assert interruption.traceback
    assert (ended, work_in(tmp_path, range(4)).missing) == ([True], [2, 3])


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: text.replace(b'"square": 49', b'"square": 48'),
        lambda text: text.replace(b"check", b"chick"),
        lambda text: b"",
        lambda text: b"[]",
        lambda text: b"\xff" * 99,
        lambda text: b"[" * 100_000,
    ],
)
def test_a_damaged_checkpoint_is_computed_again(tmp_path, damage):
    work_in(tmp_path, [7]).run(squares)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    work = work_in(tmp_path, [7])
    assert (work.missing, work.run(squares)) == ([7], [{"square": 49}])
    assert work_in(tmp_path, [7]).missing == []


def test_another_pieces_checkpoint_is_not_taken_under_this_ones_name(tmp_path):
    work_in(tmp_path, [1, 2]).run(squares)
    first, second = tmp_path.iterdir()
    shutil.copy(first, second)
    assert len(work_in(tmp_path, [1, 2]).missing) == 1


@pytest.mark.slow
def test_work_resumes_with_a_copy_of_the_source_but_not_after_any_change_to_it(tmp_path):
    """Toys of a weaker method would make the data of a stronger one look significant."""
    script = (
        "from pathlib import Path; from hepad.core.cache import CachedMap; from hepad.io.checkpoints import Checkpoints"
        "\nprint(CachedMap([7], [('a', 7)], Checkpoints(Path('toys'))).missing)"
    )

    def missing_for_the_copy():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))

    work_in(tmp_path / "toys", [7]).run(squares)
    shutil.copytree(Path(hepad.__file__).parent, tmp_path / "hepad", ignore=shutil.ignore_patterns("__pycache__"))
    assert missing_for_the_copy() == []
    with (tmp_path / "hepad/learners/trees/loss.py").open("a") as source:
        source.write("CHANGED = True\n")
    assert missing_for_the_copy() == [7]
