"""A command takes only the flags that it reads, and its help lists them all."""

import re
from argparse import Namespace

import pytest
from support import DATA, write_rows, write_tree

from hepad.classifiers.kinds import KINDS
from hepad.cli.commands import run_command
from hepad.cli.flags import COMMANDS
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


@pytest.mark.parametrize("command", IDLE, ids=lambda command: command.split()[0])
def test_a_command_reads_all_its_flags_and_refuses_others(cli, monkeypatch, rows, model, command):
    write_rows("events.h5", rows[:5])
    write_tree("scores.root", {"score": rows[:, 0], "label": rows[:, -1]})
    model.save("model.hepad")
    monkeypatch.setattr("hepad.cli.download.fetch", lambda *_, **__: "events.h5")
    read = {"help", "json"}  # argparse and `main` act on these

    class Watched(Namespace):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    verb, options = command.split()[0], parser().parse_args(command.split())
    run_command(Watched(**vars(options)))
    assert {action.dest for action in parser_of(verb)._actions} <= read
    for flag in re.findall(r"--\w+(?: \w+)?", IDLE[command]):
        assert f"unrecognized arguments: {flag}" in cli.refuses(*command.split(), *flag.split())


@pytest.mark.parametrize("verb", [command.__name__ for command in COMMANDS])
def test_the_help_lists_every_flag(verb):
    listed = re.findall(r"--?[a-z][a-z-]*", parser_of(verb).format_help())
    assert set(parser_of(verb)._option_string_actions) <= set(listed)


def test_the_help_lists_every_kind_of_classifier():
    kinds = parser_of("train")._option_string_actions["--classifier"].help
    assert set(re.findall(r"[\w-]+", kinds)) - {"default", "or"} == set(KINDS)
