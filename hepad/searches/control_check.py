"""Repeat a search in its control region, where any excess is a fault."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hepad.core.errors import HepadError
from hepad.io.luminosity import LuminosityMask
from hepad.searches.candidate import Candidate
from hepad.searches.config import SearchConfig
from hepad.searches.control import control_eras
from hepad.searches.inputs import filled_categories
from hepad.searches.result import SearchRecord
from hepad.searches.settings import Settings

ALARM = 3.0
"""The global significance from which an excess in the control region is a fault of the search."""

_SAME_PEAK = 2  # widths


def checked(result: SearchRecord, config: SearchConfig, run: Callable[[SearchConfig], SearchRecord]) -> SearchRecord:
    """Run the search again on the control region, and flag the `result` if that finds an excess where none can be.

    The region may hold signal after all, so the check of a blind search is blind too.
    """
    texts = []
    for era, _ in control_eras(config, Settings(config)):
        texts.append([cut.path if isinstance(cut, LuminosityMask) else cut.text for cut in era.preparation.cuts])
    changes: dict[str, Any] = dict.fromkeys(("control", "control_check", "signal", "strengths", "repeats", "output"))
    changes["cut"] = None if config.era else texts[0]
    changes["era"] = [era.model_copy(update={"cut": own}) for era, own in zip(config.era, texts, strict=False)]
    idle = {} if config.toys else {"toy_sample": None, "scheduler": None}
    try:
        in_control = config.changed(**changes, **idle)
        control = run(in_control.changed(category=filled_categories(in_control) or None))
    except HepadError as error:
        raise HepadError(f"in the control region, {error}") from None
    alarms = [one for one in control.candidates if one.global_z >= ALARM]

    def flags(excesses: list[Candidate]) -> dict[str, str]:
        cause = "the same search finds {0.global_z:.1f} sigma at {0.mass:.5g} in the control region"
        remedy = "either the background is not modelled there, or the region holds signal too"
        return {"excess_in_control_region": f"{cause.format(excesses[0])}; {remedy}"} if excesses else {}

    def judged(candidate: Candidate) -> Candidate:
        near = [one for one in alarms if abs(one.mass - candidate.mass) < _SAME_PEAK * max(one.width, candidate.width)]
        return replace(candidate, flags=candidate.flags | flags(near))

    candidates = tuple(map(judged, result.candidates))
    return replace(result, control=control, candidates=candidates, flags=result.flags | flags(alarms))
