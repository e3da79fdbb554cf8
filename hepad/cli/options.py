"""Options that mean the same for every verb."""

import math
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hepad.core.regions import SIGNAL_REGION, SignalRegion

if TYPE_CHECKING:
    from hepad.features.preparation import Preparation

FILES: dict[str, Any] = {"nargs": "+", "action": "extend"}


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


def add_common(parser: ArgumentParser) -> None:
    """Add the options that every command has."""
    group = parser.add_argument_group("common options")
    group.add_argument(
        "--seed", type=at_least(0), default=0, help="of all random choices (default: 0, or a study's own)"
    )
    group.add_argument("--jobs", type=int, metavar="N", help="cores to use; results do not depend on it (default: all)")
    add_json(group)
    add_force(group)


def add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_force(parser: Any) -> None:
    parser.add_argument("--force", action="store_true", help="replace outputs that exist; inputs never are")


def hide(parser: ArgumentParser, *flags: str) -> None:
    """Leave flags out of the help of a command that ignores them. They stay accepted, for scripts that pass them."""
    for flag in flags:
        parser._option_string_actions[flag].help = SUPPRESS  # noqa: SLF001 (argparse has no public way to find one)


def add_tree(parser: ArgumentParser) -> None:
    parser.add_argument("--tree", metavar="NAME", help="the inputs' tree or HDF5 key, if they have several")


def add_expressions(parser: ArgumentParser) -> None:
    """Add `--define` and `--cut`, which every command has that reads rows."""
    group = parser.add_argument_group("cuts and new columns, in ROOT's or NumPy's notation; both may repeat")
    group.add_argument("--define", action="append", metavar="NAME=EXPR", help='a new column, as in "r=pt2/pt1"')
    group.add_argument(
        "--cut", action="append", metavar="EXPR", help='keep the rows that pass, as in "abs(eta)<2.4", or a golden.json'
    )


def preparation(options: Namespace) -> "Preparation":
    """Return the parsed expressions that `add_expressions` declared."""
    from hepad.features.preparation import Preparation

    return Preparation.of(options.cut, options.define)


def add_scheduler(parser: Any) -> None:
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


def add_particles(parser: ArgumentParser) -> None:
    """Add the options that say where a file's particles are, and how to read them."""
    group = parser.add_argument_group("finding the particles")
    group.add_argument("--particles", metavar="NAME", help="the collection, such as PFCands for PFCands_pt, ...")
    group.add_argument(
        "--branches",
        type=_branches,
        metavar="pt=A,eta=B,phi=C",
        help="each branch by its role: pt, eta, phi or px, py, pz; optionally mass or E, and weight",
    )
    add_unit(group)
    group.add_argument("--no-puppi", dest="puppi", action="store_false", help="ignore the branch of PUPPI weights")


def add_jets(parser: ArgumentParser) -> Any:
    """Add the options that take an experiment's own jets, and return their group."""
    group = parser.add_argument_group("the experiment's own jets, in place of clustered particles")
    group.add_argument("--jets", metavar="NAME", help="their collection, such as FatJet for FatJet_pt, ...")
    group.add_argument("--jet-mass", metavar="BRANCH", help="orders the two, such as msoftdrop (default: their mass)")
    group.add_argument(
        "--jet-cut", action="append", metavar="EXPR", help='before the hardest are taken, as in "pt>300 && jetId>=2"'
    )
    return group


def add_unit(group: Any) -> None:
    group.add_argument("--unit", type=_unit, help="of the momenta: GeV (default), MeV or TeV")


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
    add_particles(parser)
    add_expressions(parser)
    add_common(parser)
    hide(parser, "--seed")
    if from_model:
        parser.set_defaults(window=None, puppi=None)


def streaming(options: Namespace) -> dict[str, Any]:
    """Return the options that `add_streaming` declared, as keywords of `write_features` and `write_scores`."""
    same = [
        "tree",
        "output_tree",
        "trigger",
        "window",
        "skip_bad",
        "scheduler",
        "particles",
        "branches",
        "unit",
        "puppi",
        "jobs",
        "force",
    ]
    return {name: getattr(options, name) for name in same} | {
        "keep": listed(options.keep),
        "labels": options.labels or (),
        "cut": options.cut or (),
        "define": options.define or (),
    }


def _branches(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in listed([text])]
    if not all(branch for _, _, branch in pairs):
        raise ArgumentTypeError("give each as role=branch, such as pt=cand_pt,eta=cand_eta,phi=cand_phi")
    roles = [role.strip().lower() for role, _, _ in pairs]
    return {"E" if role == "e" else role: branch.strip() for role, (_, _, branch) in zip(roles, pairs, strict=True)}


def _unit(text: str) -> str:
    return {"gev": "GeV", "mev": "MeV", "tev": "TeV"}.get(text.lower(), text)
