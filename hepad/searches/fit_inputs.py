"""One count of a search as a pyhf workspace and as a Combine datacard. The signal strength is in events."""

from hepad.core.provenance import Record
from hepad.searches.scan import WindowResult


def workspace(window: WindowResult) -> Record:
    """The likelihood that gave the local significance: the whole error is one Poisson constraint."""
    point = window.best_point
    assert point.observed is not None
    most = 10.0 * (point.observed + point.expected + point.error + 10)
    uncertainty = {"name": "background_error", "type": "shapesys", "data": [point.error]}
    samples = [
        {"name": "signal", "data": [1.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
        {"name": "background", "data": [point.expected], "modifiers": [uncertainty]},
    ]
    parameters = [
        {"name": "mu", "bounds": [[0.0, most]], "inits": [max(point.observed - point.expected, 1.0)]},
        {"name": "background_error", "bounds": [[1e-10, most / point.expected]]},
    ]
    return {
        "channels": [{"name": "window", "samples": samples}],
        "observations": [{"name": "window", "data": [point.observed]}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": parameters}}],
        "version": "1.0.0",
    }


def datacard(window: WindowResult) -> str:
    """The template's size is a gmN, as Combine advises for a count from a control region, and the non-closure a lnN."""
    point = window.best_point
    events = max(1, round((point.expected / point.statistical_error) ** 2))
    rows = [
        ["bin", "", "window", "window"],
        ["process", "", "signal", "background"],
        ["process", "", "0", "1"],
        ["rate", "", "1", f"{point.expected:.9g}"],
        [],
        ["template_size", f"gmN {events}", "-", f"{point.expected / events:.9g}"],
        *([["nonclosure", "lnN", "-", f"{1 + point.nonclosure:.9g}"]] if point.nonclosure else []),
    ]
    rule = "-" * 56
    lines = [
        f"# Window {window.low:g} to {window.high:g}, efficiency {point.efficiency:g}. r is in events after the cut.",
        f"# Give Combine the range --rMax {3 * max(point.observed or 0, point.expected + point.error) + 20:.0f}",
        "imax 1",
        "jmax 1",
        f"kmax {len(rows) - 5}",
        rule,
        "bin window",
        f"observation {point.observed}",
        rule,
        *("".join(f"{cell:<15}" for cell in row).rstrip() or rule for row in rows),
    ]
    return "\n".join(lines) + "\n"
