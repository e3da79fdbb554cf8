"""Apply the trained models to all rows, and describe the best window."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.searches.counting import Trained, window_and_template
from hepad.searches.excess import FeatureExcess, feature_excesses, most_anomalous
from hepad.searches.inputs import Inputs
from hepad.searches.scan import WindowResult
from hepad.searches.settings import Settings
from hepad.searches.spectrum import Spectrum


class Findings(NamedTuple):
    spectrum: Spectrum
    features: tuple[FeatureExcess, ...] = ()
    most_anomalous: tuple[Record, ...] = ()
    scores: Columns | None = None


def describe(
    inputs: Inputs,
    settings: Settings,
    results: Sequence[WindowResult],
    best: WindowResult | None,
    trained: Mapping[Window, list[Trained]],
    span: tuple[float, float],
    sqrt_s: float,
    jobs: int | None,
) -> Findings:
    """Without a `best`, the search is blind."""
    events, ids = inputs.observed.data, inputs.data.ids
    if best is None:
        return Findings(Spectrum.of(events.mass, None, settings.windows[0], span, sqrt_s))

    def in_input_order(values: Array, absent: float) -> Array:
        column = np.full(len(ids["entry"]), absent, values.dtype)
        column[events.rows] = values
        return column

    names = [candidate.name for candidate in settings.candidates]
    chosen = {result.window: trained[result.window][names.index(str(result.candidate))] for result in results}
    columns = {}
    for window, model in chosen.items():
        for name, values in zip(("score", "tail"), model.score(events.X, events.keys, jobs), strict=True):
            columns[f"{name}_{suffix(window)}"] = in_input_order(values, np.nan)
    headline = {name: columns[f"{name}_{suffix(best.window)}"] for name in ("score", "tail")}
    folds = in_input_order(events.folds(settings.folds).astype(np.int32), -1)

    model, point = chosen[best.window], best.best_point
    data, template = window_and_template(inputs.observed._replace(data=events.between(*span)), best.window, settings)
    return Findings(
        Spectrum.of(events.mass, headline["tail"][events.rows] < point.efficiency, best.window, span, sqrt_s),
        feature_excesses(data, template, model, point, inputs.columns, inputs.shown),
        most_anomalous(data, model, ids),
        ids | {"fold": folds} | headline | columns,
    )


def suffix(window: Window) -> str:
    """Fit for a branch's name: 3300_3700, or 3p3_3p7."""
    return "_".join(np.format_float_positional(edge, trim="-") for edge in window).replace(".", "p").replace("-", "m")
