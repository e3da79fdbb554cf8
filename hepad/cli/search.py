"""The command `hepad search`."""

from argparse import Namespace

from hepad.api.search import search
from hepad.cli.demo_note import NOTE, is_the_demos
from hepad.cli.report import Report, aligned
from hepad.core.errors import HepadError, warn_of
from hepad.core.forks import assistant, prepare_aside
from hepad.core.progress import progress_bar
from hepad.io.outputs import check_free, claimed
from hepad.report.candidates import candidate_doubts, candidate_rows, masses_text, verdict
from hepad.report.channels import channel_rows, shown_candidates
from hepad.report.folder import possible_files, prepare_drawing, write_search
from hepad.report.peak_fits import bias_rows, shown_fits
from hepad.report.sentences import sentences, window_rows
from hepad.searches.candidate import Candidate
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import files_read, keywords_of
from hepad.searches.result import SearchRecord


def run(options: Namespace) -> Report:
    config = config_of(options)
    if (folder := config.output) is None:
        raise HepadError("a search needs a folder for its results; give --output")
    read = files_read(config)
    if options.config:
        read.append(options.config)
    with assistant(config.jobs), claimed(folder), progress_bar("steps") as progress:
        prepare_aside(prepare_drawing)
        replaces_demo = is_the_demos(folder)
        force = options.force or replaces_demo
        check_free(possible_files(folder), read, force=force)
        result = search(config, progress=progress)
        write_search(result, folder, force=force)
        if replaces_demo:
            (folder / NOTE).unlink()
    warn_of(result.warnings)
    paragraphs = [
        [verdict(result)],
        aligned(candidate_rows(result)),
        list(candidate_doubts(result)),
        _bias_lines(result),
        *(_channel_lines(result, candidate) for _, candidate in shown_candidates(result)[:1]),
        ["Cut flow:", str(result.cutflow)],
        aligned(window_rows(result)),
        [*sentences(result), f"See {folder / 'report.html'}"],
    ]
    return Report(result.to_json(), "\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def _channel_lines(result: SearchRecord, candidate: Candidate) -> list[str]:
    return [f"The peak at {masses_text(result, candidate.mass)}:", *aligned(channel_rows(result, candidate, "+-"))]


def _bias_lines(result: SearchRecord) -> list[str]:
    for _, candidate, fit in shown_fits(result):
        if fit.biases:
            return [f"Bias test at {masses_text(result, candidate.mass)}:", *aligned(bias_rows(fit))]
    return []


def config_of(options: Namespace) -> SearchConfig:
    """Return the config of the TOML file, if one is given, with the flags in place of its values."""
    if options.config is None and not options.table:
        raise HepadError("a search needs data; give --input, or a TOML file before the flags")
    flags = {name: value for name, value in vars(options).items() if name in SearchConfig.model_fields}
    keywords = keywords_of(flags)
    return SearchConfig.read(options.config, **keywords) if options.config else SearchConfig(**keywords)
