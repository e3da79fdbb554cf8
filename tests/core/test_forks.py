import subprocess
import sys

import pytest

# The forks are for a process that runs nothing else, which that of the tests is not.
START = """
import os, sys, warnings
from functools import partial
from hepad.core.forks import allow_forks, assistant, prepare_aside, shared_out, start_aside
own = os.getpid()

def dying(home=own):
    if os.getpid() != home:
        os._exit(1)
    return "done here"

def share():
    home = os.getpid()
    return shared_out(lambda number: (number, os.getpid()), range(7)), shared_out(lambda _: dying(home), range(4))

def has_loaded():
    return "colorsys" in sys.modules
"""
CHECKS = """
with assistant(2):
    assert start_aside(os.getpid)() == own
allow_forks()
with assistant(1):
    assert start_aside(os.getpid)() == own

with assistant(2):
    assert start_aside(os.getpid)() != own
    prepare_aside(partial(__import__, "colorsys"))
    assert start_aside(has_loaded)() and not has_loaded()
    with warnings.catch_warnings(record=True) as caught:
        start_aside(partial(warnings.warn, "doubt"))()
    assert [str(one.message) for one in caught] == ["doubt"]
    assert [start_aside(dying)(), start_aside(os.getpid)()] == ["done here", own]

with assistant(2):
    try:
        start_aside(partial(int, "no number"))()
    except ValueError as error:
        print(error)

with assistant(3):
    pairs, texts = start_aside(share)()
numbers, processes = zip(*pairs)
assert (numbers, len(set(processes)), texts) == (tuple(range(7)), 3, ["done here"] * 4)
assert share()[0] == [(number, own) for number in range(7)]
try:
    os.wait()
except ChildProcessError:
    print("no copy is left")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has forks")
def test_copies_do_the_work_and_the_caller_does_what_they_fail_at():
    ended = subprocess.run([sys.executable, "-c", START + CHECKS], capture_output=True, text=True, timeout=60)
    assert ended.stderr == ""
    assert ended.stdout.splitlines() == ["invalid literal for int() with base 10: 'no number'", "no copy is left"]
