"""The command `hepad study`."""

import tomllib
from argparse import Namespace
from pathlib import Path
from typing import Any

from hepad.cli.report import Report
from hepad.core import provenance
from hepad.core.errors import HepadError
from hepad.core.progress import progress_bar
from hepad.io.outputs import atomic, check_free
from hepad.report.studies import study_figure
from hepad.report.style import save
from hepad.studies.run import Study


def run(options: Namespace) -> Report:
    if options.output is None and not options.dry_run:
        raise HepadError("a study needs a folder for its results; give --output")
    tables: dict[str, list[str]] = {}
    for name, path in options.tables or []:
        tables.setdefault(name, []).append(path)
    settings = {key: _value(text) for key, text in options.set or []}
    for key in ("cut", "define", "seed"):
        if getattr(options, key) is not None:
            settings[key] = getattr(options, key)
    study = Study(options.config, options.output, tables, settings)
    scaled = [] if study.plan.scale is None else [f"The background's sizes are scaled by {study.plan.scale:.4g}"]
    if options.dry_run:
        plan = study.estimate(options.jobs)
        counts = f"{plan.points} points need {plan.fits:,} fits, of which {plan.stored:,} are stored"
        cost = f"The rest have {plan.members:,} members, and take roughly {plan.seconds / 60:.1f} min"
        return Report.of(plan.to_json(), *scaled, counts, cost)

    outputs = [options.output / f"{options.config.stem}.{form}" for form in ("json", "pdf", "png")]
    force = options.force or _is_from(outputs[0], options.config)
    check_free(outputs, [options.config, *study.plan.paths], force=force)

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


def _value(text: str) -> Any:
    """Read the value of `--set` as TOML, and as plain text if it is not valid TOML."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
