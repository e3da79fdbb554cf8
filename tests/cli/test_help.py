"""A command's help lists the flags that it reads. The others stay accepted."""

import re
from argparse import Namespace

import pytest
from support import DATA, write_rows, write_tree

from hepad.cli.parser import parser

TABLE = DATA / "all_taus.parquet"
IDLE = {
    "download rnd": "--seed 3 --jobs 2",
    "inspect events.h5": "--seed 3 --jobs 2 --force --unit MeV",
    "features --input events.h5 --jobs 1": "--seed 3",
    f"split --input {TABLE} --inject 100 --output .": "--jobs 2",
    "score --model model.hepad --input events.h5 --output out.root --jobs 1": "--seed 3",
    "evaluate --input scores.root --no-window": "--seed 3 --jobs 2",
    "export --model model.hepad --to cpp --output .": "--seed 3 --jobs 2",
}


def parser_of(verb):
    return parser()._actions[-1].choices[verb]


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def left_out_of_help(verb):
    own = parser_of(verb)
    return flags_in(" ".join(own._option_string_actions)) - flags_in(own.format_help())


@pytest.mark.parametrize("command", IDLE, ids=lambda command: command.split()[0])
def test_the_help_leaves_out_just_what_a_run_never_reads(cli, monkeypatch, rows, model, command):
    write_rows("events.h5", rows[:5])
    write_tree("scores.root", {"score": rows[:, 0], "label": rows[:, -1]})
    model.save("model.hepad")
    monkeypatch.setattr("hepad.cli.download.fetch", lambda *_, **__: "events.h5")
    read = {"help", "json"}  # argparse and `main` act on these

    class Watched(Namespace):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    verb, options = command.split()[0], parser().parse_args(f"{command} {IDLE[command]}".split())
    options.run(Watched(**vars(options)))
    unread = {flag for flag, action in parser_of(verb)._option_string_actions.items() if action.dest not in read}
    assert unread == left_out_of_help(verb) == flags_in(IDLE[command])


@pytest.mark.parametrize("verb", ["demo", "train", "study", "search", "limit"])
def test_the_other_commands_list_every_flag(verb):
    assert not left_out_of_help(verb)
