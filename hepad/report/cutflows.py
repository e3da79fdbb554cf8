"""The cut flows of the eras and processes as tables: for the page, and in LaTeX for a paper."""

from collections.abc import Iterator, Sequence

from hepad.core.cutflow import Count, CutFlow
from hepad.report.candidates import with_error, with_signs
from hepad.searches.cutflows import DATA, ProcessCutFlow
from hepad.searches.result import ResultRecord, SearchRecord

CUTFLOW_FILE = "cutflow.tex"
_IN_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
)


def has_parts(result: ResultRecord) -> bool:
    """Tell whether there is more to show than the one cut flow of the data."""
    return len(result.cutflows) > 1 or any(flow.categories for flow in result.cutflows)


def tables_of(result: ResultRecord) -> Iterator[tuple[str | None, list[list[str]]]]:
    """Yield each era's name with its table, which has a column for each process."""
    for era in dict.fromkeys(flow.era for flow in result.cutflows):
        yield era, _rows([flow for flow in result.cutflows if flow.era == era])


def _rows(flows: Sequence[ProcessCutFlow]) -> list[list[str]]:
    rows = [["Step", *(flow.process for flow in flows)]]
    steps = dict.fromkeys(step for flow in flows for step in flow.steps)
    rows += [[step, *(_cell(flow, flow.steps.get(step)) for flow in flows)] for step in steps]
    for name in flows[0].categories:
        rows.append([f"category {name}", *(_cell(flow, flow.categories[name]) for flow in flows)])
    return rows


def _cell(flow: ProcessCutFlow, count: Count | None) -> str:
    if count is None:  # its tables have no such step, as simulation has no repeated events
        return "-"
    if flow.process == DATA and not CutFlow(flow.steps).is_weighted:
        return f"{count.events:,}"
    return with_signs(f"{with_error(count.sum_weights, count.sum_weights2**0.5)} ({count.events:,})")


def totals_of(result: SearchRecord) -> tuple[int, float, float] | None:
    """Return the selected events of the data, those that the simulated backgrounds predict, and the error of that."""
    if not result.stacks:
        return None
    whole = result.stacks[0]
    predicted = float(sum(values.sum() for values in whole.processes.values()))
    return list(result.cutflow.steps.values())[-1].events, predicted, float(whole.variance.sum() ** 0.5)


def latex_of(result: ResultRecord) -> str:
    """Return the tables in LaTeX, which needs no package. It is empty if there is only the data's cut flow."""
    lines = []
    for title, (header, *rows) in tables_of(result) if has_parts(result) else ():
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\hline"]
        lines += [_line([title or header[0], *header[1:]]), r"\hline", *map(_line, rows)]
        lines += [r"\hline", r"\end{tabular}", ""]
    return "\n".join(lines)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(_IN_LATEX) for cell in cells) + r" \\"
