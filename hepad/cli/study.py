"""Run an experiment on labelled simulation from a TOML file, and draw it."""

import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from hepad.cli.options import FILES, add_common, add_expressions, add_scheduler
from hepad.cli.report import Report, progress_bar
from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.io.outputs import atomic, check_free


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="STUDY.toml")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the plot, its numbers and the finished fits")
    parser.add_argument(
        "--tables",
        **FILES,
        type=_pair,
        metavar="NAME=TABLE",
        help="other tables, to whose background the sizes scale at equal S/sqrt(B); a name may repeat",
    )
    parser.add_argument(
        "--set",
        **FILES,
        type=_pair,
        metavar="KEY=VALUE",
        help="change a setting everywhere, or as in nn.members=5 for one kind of classifier",
    )
    parser.add_argument("--title", help="text above the plot, in place of the config's")
    parser.add_argument(
        "--dry-run", action="store_true", help="check config and data, count the fits, estimate the time"
    )
    add_expressions(parser)
    add_scheduler(parser)
    add_common(parser)
    parser.set_defaults(seed=None)


def run(options: Namespace) -> Report:
    if options.output is None and not options.dry_run:
        raise HepadError("a study needs a folder for its results; give --output")
    from hepad.studies.run import Study

    tables: dict[str, list[str]] = {}
    for name, path in options.tables or []:
        tables.setdefault(name, []).append(path)
    settings = {key: _value(text) for key, text in options.set or []}
    settings |= {key: given for key in ("cut", "define") if (given := getattr(options, key))}
    study = Study(
        options.config, options.output, tables, settings | ({} if options.seed is None else {"seed": options.seed})
    )
    scaled = [] if study.plan.scale is None else [f"The background's sizes are scaled by {study.plan.scale:.4g}"]
    if options.dry_run:
        plan = study.estimate(options.jobs)
        counts = f"{plan.points} points need {plan.fits:,} fits, of which {plan.stored:,} are stored"
        cost = f"The rest have {plan.members:,} members, and take roughly {plan.seconds / 60:.1f} min"
        return Report.of(plan.to_json(), *scaled, counts, cost)

    outputs = [options.output / f"{options.config.stem}.{form}" for form in ("json", "pdf", "png")]
    force = options.force or _is_from(outputs[0], options.config)
    check_free(outputs, [options.config, *study.plan.paths], force=force)

    from hepad.report.studies import study_figure
    from hepad.report.style import save

    with atomic(outputs, force=force) as (numbers, pdf, png), progress_bar("fits") as progress:
        result = study.run(options.jobs, options.scheduler, progress)
        numbers.write_text(provenance.to_json(result.to_json()) + "\n", encoding="utf-8")
        save(study_figure(result, options.title), pdf, png)
    wrote = f"Trained {result.trained:,} fits, and wrote {', '.join(map(str, outputs))}"
    return Report.of(result.to_json() | {"trained": result.trained, "outputs": outputs}, *scaled, result, wrote)


def _is_from(numbers: Path, config: Path) -> bool:
    """Return whether the file `numbers` is an earlier result of this config.

    A study redraws its own results without --force: all their fits stay stored, so nothing is lost.
    """
    record = numbers.is_file() and provenance.parse(numbers.read_bytes(), str(numbers))
    return bool(record and (record.get("kind"), record.get("config")) == ("study", config.name))


def _pair(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise ArgumentTypeError(f"'{text}' needs the form NAME=VALUE")
    return name, value


def _value(text: str) -> Any:
    """Read the value of `--set` as TOML, and as plain text if it is not valid TOML."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
