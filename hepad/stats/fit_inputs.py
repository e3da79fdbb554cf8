"""A model of one count as a pyhf workspace and as a Combine datacard."""

from hepad.core.provenance import Record
from hepad.stats.binned import BinnedModel


def workspace(model: BinnedModel) -> Record:
    """Return the model as the JSON of a pyhf workspace."""
    (observed,), (signal,), (background,), (error,) = _lists(model)
    most = 10.0 * (observed + background + error + 10)
    uncertainty = {"name": "background_error", "type": "shapesys", "data": [error]}
    samples = [
        {"name": "signal", "data": [signal], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
        {"name": "background", "data": [background], "modifiers": [uncertainty]},
    ]
    parameters = [
        {"name": "mu", "bounds": [[0.0, most / signal]], "inits": [max(observed - background, 1.0) / signal]},
        {"name": "background_error", "bounds": [[1e-10, most / background]]},
    ]
    return {
        "channels": [{"name": "window", "samples": samples}],
        "observations": [{"name": "window", "data": [observed]}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": parameters}}],
        "version": "1.0.0",
    }


def datacard(model: BinnedModel, title: str) -> str:
    """Return the model as the text of a datacard. The background's error is a gmN, Combine's Poisson constraint."""
    (observed,), (signal,), (background,), (error,) = _lists(model)
    events = max(1, round((background / error) ** 2))
    rows = [
        ["bin", "", "window", "window"],
        ["process", "", "signal", "background"],
        ["process", "", "0", "1"],
        ["rate", "", f"{signal:.9g}", f"{background:.9g}"],
        [],
        ["template_size", f"gmN {events}", "-", f"{background / events:.9g}"],
    ]
    rule = "-" * 56
    lines = [
        f"# {title}",
        f"# Give Combine the range --rMax {(3 * max(observed, background + error) + 20) / signal:.0f}",
        "imax 1",
        "jmax 1",
        "kmax 1",
        rule,
        "bin window",
        f"observation {observed:.12g}",
        rule,
        *("".join(f"{cell:<14} " for cell in row).rstrip() or rule for row in rows),
    ]
    return "\n".join(lines) + "\n"


def _lists(model: BinnedModel) -> list[list[float]]:
    return [values.tolist() for values in (model.observed, model.signal, model.background, model.background_error)]
