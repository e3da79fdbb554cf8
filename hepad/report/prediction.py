"""What a blind search predicts. It is kept when the result is replaced, so that unblinding can be held to it."""

import json
from pathlib import Path

from hepad.core import provenance
from hepad.core.errors import warn_of
from hepad.searches.result import SearchRecord

FILE = "prediction.json"


def prediction_of(result: SearchRecord) -> provenance.Record:
    """Return the content of the file."""
    return {"prediction": _predicted(result), "fingerprint": result.fingerprint} | result.provenance


def compare_with_prediction(result: SearchRecord, folder: Path) -> None:
    """Warn if a blind search left a prediction in the folder that was made for other data or other settings."""
    if not (path := folder / FILE).is_file():
        return
    try:
        is_same = _is_for(result, json.loads(path.read_bytes()))
    except (ValueError, KeyError, TypeError, AttributeError):
        is_same = False
    if not is_same:
        cause = "the blind search predicted other counts, so the data, the settings or that file have changed since"
        warn_of([f"{path}: {cause}"])


def _is_for(result: SearchRecord, stored: provenance.Record) -> bool:
    """The data differ from a stiff fit by chance and by any signal, so fingerprints are compared, and not counts."""
    if stored.get("fingerprint") is None:  # releases up to 0.2.0 predicted from the data's own counts
        return stored["prediction"] == _predicted(result)
    return result.fingerprint in (stored["fingerprint"], None)  # a result that was loaded has none to compare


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
