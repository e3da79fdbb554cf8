"""Flags that several commands share, and the readers of their values."""

import inspect
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hepad.core.regions import SIGNAL_REGION, SignalRegion
from hepad.searches.option_types import usual_spelling_of_unit

FILES: dict[str, Any] = {"nargs": "+", "action": "extend"}
PLOT_ENDINGS = (".pdf", ".png", "_roc.pdf", "_roc.png", ".json", ".root")
"""What `hepad evaluate` writes, after the stem of its --output."""
_TAKE_COMMAS = ("keep", "observables", "jet_columns", "variations")


def at_least(least: int) -> Callable[[str], int]:
    """Return an argparse type for whole numbers of `least` or more."""

    def whole_number(text: str) -> int:
        if (value := int(text)) < least:
            raise ArgumentTypeError(f"it must be {least} or more, not {value}")
        return value

    whole_number.__name__ = "whole number"  # for argparse's message
    return whole_number


def not_negative(text: str) -> float:
    """Read a finite number of 0 or more, as an argparse type."""
    with suppress(ValueError):
        if 0 <= (value := float(text)) < math.inf:
            return value
    raise ArgumentTypeError(f"it must be a number of 0 or more, such as 0.25, not '{text}'")


def listed(words: list[str] | None) -> list[str]:
    """Return the items of an option that takes them with blanks or commas between."""
    return [item.strip() for word in words or [] for item in word.split(",") if item.strip()]


def name_and_value(text: str) -> tuple[str, str]:
    """Read NAME=VALUE, as an argparse type."""
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise ArgumentTypeError(f"'{text}' needs the form NAME=VALUE")
    return name, value


def add_seed(parser: ArgumentParser, instead: str | None = None) -> None:
    """Add `--seed`. It is 0 by default, or None if `instead` says where the seed then comes from."""
    default = None if instead else 0
    parser.add_argument(
        "--seed", type=at_least(0), default=default, help=f"of all random choices (default: {instead or 0})"
    )


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="cores to use; results do not depend on it (default: all)"
    )


def add_tree(parser: ArgumentParser) -> None:
    parser.add_argument("--tree", metavar="NAME", help="the inputs' tree or HDF5 key, if they have several")


def add_expressions(parser: ArgumentParser) -> None:
    """Add `--define` and `--cut`, which every command has that reads rows."""
    group = parser.add_argument_group("cuts and new columns, in ROOT's or NumPy's notation; both may repeat")
    group.add_argument("--define", action="append", metavar="NAME=EXPR", help='a new column, as in "r=pt2/pt1"')
    group.add_argument(
        "--cut", action="append", metavar="EXPR", help='keep the rows that pass, as in "abs(eta)<2.4", or a golden.json'
    )


def add_scheduler(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def add_window(parser: ArgumentParser, purpose: str, *, optional: bool, usual: str = "") -> None:
    """Add `--window` for this `purpose`, and `--no-window` if it is `optional`. `usual` precedes the default."""
    group = parser.add_mutually_exclusive_group()
    text = f"{purpose}, in GeV (default: {usual}{SIGNAL_REGION.low:g} {SIGNAL_REGION.high:g})"
    group.add_argument("--window", type=float, nargs=2, default=SIGNAL_REGION, metavar=("LOW", "HIGH"), help=text)
    if optional:
        group.add_argument("--no-window", dest="window", action="store_const", const=None, help="use rows of any mjj")


def window(options: Namespace) -> SignalRegion | None:
    """Return the checked window that `add_window` declared, or None after `--no-window`."""
    return None if options.window is None else SignalRegion.of(options.window)


def add_particles(parser: ArgumentParser) -> Any:
    """Add the options that say where a file's particles are, and return their group."""
    group = parser.add_argument_group("finding the particles")
    group.add_argument("--particles", metavar="NAME", help="the collection, such as PFCands for PFCands_pt, ...")
    group.add_argument(
        "--branches",
        metavar="pt=A,eta=B,phi=C",
        help="each branch of the particles, or of stored jets, by role: pt, eta, phi or px, py, pz; mass or E; weight",
    )
    group.add_argument("--no-puppi", dest="puppi", action="store_false", help="ignore the branch of PUPPI weights")
    return group


def add_streaming(parser: ArgumentParser, *, from_model: bool = False) -> None:
    """Add the options that `features` and `score` share. With `from_model`, those not given are left to the model."""
    usual = "the model's, or else " if from_model else ""
    add_tree(parser)
    parser.add_argument("--output-tree", default="Events", metavar="NAME", help="the output's tree (default: Events)")
    parser.add_argument("--keep", **FILES, metavar="COLUMN", help="more columns to pass through; wildcards work")
    parser.add_argument(
        "--labels", **FILES, metavar="FILE", help="one label a line, a file for each input of particles"
    )
    parser.add_argument(
        "--trigger", type=float, metavar="PT", help=f"of the leading jet (default: {usual}1200; 0 for stored jets)"
    )
    add_window(parser, "the range of mjj that sets in_sr for particles", optional=False, usual=usual)
    parser.add_argument(
        "--skip-bad", action="store_true", help="list bad files and leave them out, instead of stopping"
    )
    add_scheduler(parser)
    particles = add_particles(parser)
    particles.add_argument("--unit", type=usual_spelling_of_unit, help="of the momenta: GeV (default), MeV or TeV")
    add_expressions(parser)
    add_jobs(parser)
    if from_model:
        parser.set_defaults(window=None, puppi=None)


def keywords_for(function: Callable[..., Any], options: Namespace) -> dict[str, Any]:
    """Return the values of the flags that are named like the function's keyword-only arguments, but for any None."""
    keywords = {}
    for name in inspect.getfullargspec(function).kwonlyargs:
        value = getattr(options, name, None)
        if value is not None:
            keywords[name] = listed(value) if name in _TAKE_COMMAS else value
    return keywords
