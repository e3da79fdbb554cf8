"""What a blind search predicts. It is kept when the result is replaced, so that unblinding can be held to it."""

import json
from pathlib import Path

from hepad.core import provenance
from hepad.core.errors import warn_of
from hepad.searches.result import SearchRecord

FILE = "prediction.json"


def prediction_of(result: SearchRecord) -> provenance.Record:
    """Return the content of the file."""
    return {"prediction": _predicted(result)} | result.provenance


def compare_with_prediction(result: SearchRecord, folder: Path) -> None:
    """Warn if a blind search left a prediction in the folder that this result does not repeat."""
    if not (path := folder / FILE).is_file():
        return
    try:
        is_same = json.loads(path.read_bytes())["prediction"] == _predicted(result)
    except (ValueError, KeyError, TypeError):
        is_same = False
    if not is_same:
        cause = "the blind search predicted other counts, so the data, the settings or that file have changed since"
        warn_of([f"{path}: {cause}"])


def _predicted(result: SearchRecord) -> provenance.Record:
    """Six digits are kept, since the last ones may depend on the processor."""
    counts = [
        {"low": window.low, "high": window.high, "efficiency": point.efficiency}
        | {name: float(f"{getattr(point, name):.6g}") for name in ("expected", "error")}
        for window in result.windows
        for point in window.working_points
    ]
    needed = None if result.evidence is None else result.evidence.signal_for_5_sigma.round(1)
    return provenance.plain({"counts": counts, "signal_for_5_sigma": needed})
