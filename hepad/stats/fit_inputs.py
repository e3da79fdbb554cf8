"""A binned model as a pyhf workspace and as a Combine datacard, each with the model's own likelihood."""

from collections.abc import Iterator, Sequence

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.provenance import Record, digest
from hepad.stats.binned import BinnedModel
from hepad.stats.profile import theta_range
from hepad.stats.systematic import Effect, Systematic

CHANNEL = "window"
TEMPLATE = "template_size"
"""The name of the parameter that the template's events measure."""
_RULE = "-" * 56
_WHOLE = 0.01  # the relative change of a count that may pass for rounding
_MOST_FACTOR = 100.0


def workspace(model: BinnedModel) -> Record:
    """Return the model as the JSON of a pyhf workspace."""
    observed, signal, background, error = (float(values.sum()) for values in _arrays(model))
    most = 10.0 * (observed + background + error + 10)
    scaled = {"name": "signal", "data": model.signal.tolist(), "modifiers": [_factor("mu")]}
    samples = [scaled] + [{"name": name, "data": part.tolist(), "modifiers": []} for name, part in _parts(model)]
    on_background = [sample["modifiers"] for sample in samples[1:]]
    parameters = [{"name": "mu", "bounds": [[0.0, most / signal]], "inits": [max(observed - background, 1.0) / signal]}]
    channels, counts = [{"name": CHANNEL, "samples": samples}], [{"name": CHANNEL, "data": model.observed.tolist()}]

    if error:
        on_background[0].append({"name": "background_error", "type": "shapesys", "data": _arrays(model)[3].tolist()})
        parameters.append({"name": "background_error", "bounds": [[1e-10, most / background]] * len(model.signal)})
    if (events := model.template_events) is not None:
        on_background[0].append(_factor(TEMPLATE))
        control = {"name": "background", "data": [events], "modifiers": [_factor(TEMPLATE)]}
        channels.append({"name": "template", "samples": [control]})
        counts.append({"name": "template", "data": [events]})
        parameters.append({"name": TEMPLATE, "bounds": [[1e-10, most / background]], "inits": [1.0]})
    if model.free_shares is not None:
        for sample in samples[1:]:
            sample["modifiers"].append(_factor(name := f"{sample['name']}_scale"))
            parameters.append({"name": name, "bounds": [[0.0, _MOST_FACTOR]], "inits": [1.0]})
    for name, effects in _effects(model):
        for sample, nominal, effect in zip(samples, (model.signal, model.background), effects, strict=False):
            sample["modifiers"] += _modifiers(name, nominal, effect)
        parameters.append({"name": name, "bounds": [[-theta_range(*effects), theta_range(*effects)]]})
    return {
        "channels": channels,
        "observations": counts,
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": parameters}}],
        "version": "1.0.0",
    }


def model_in(workspace: Record) -> BinnedModel:
    """Return the model of a limit's workspace, which has no errors by bin. Release 0.2.0 stored it nowhere else."""
    samples = workspace["channels"][0]["samples"]
    signal, *parts = np.array([sample["data"] for sample in samples])
    counts = {channel["name"]: channel["data"] for channel in workspace["observations"]}
    systematics = []
    for parameter in workspace["measurements"][0]["config"]["parameters"]:
        varied = [_varied(sample, parameter["name"]) for sample in samples[:2]]
        if any(pair is not None for pair in varied):
            systematics.append(Systematic(parameter["name"], *varied))
    return BinnedModel(
        counts[CHANNEL],
        signal,
        np.sum(parts, axis=0),
        np.zeros(len(signal)),
        systematics=tuple(systematics),
        template_events=counts["template"][0] if "template" in counts else None,
        free_shares=None if samples[1]["name"] == "background" else parts / np.sum(parts, axis=0),
    )


def _varied(sample: Record, name: str) -> Floats | None:
    """Return a sample's yields with the named systematic down and up, or None if it has no such systematic."""
    moves = {modifier["type"]: modifier["data"] for modifier in sample["modifiers"] if modifier["name"] == name}
    if not moves.keys() & {"normsys", "histosys"}:
        return None
    rates, shapes = moves.get("normsys", {}), moves.get("histosys", {})
    sides = [rates.get(side, 1) * np.array(shapes.get(f"{side}_data", sample["data"])) for side in ("lo", "hi")]
    return np.clip(sides, 0, None)


def _factor(name: str) -> Record:
    return {"name": name, "type": "normfactor", "data": None}


def _modifiers(name: str, nominal: Floats, effect: Effect) -> Iterator[Record]:
    if effect.changes_rate:
        yield {"name": name, "type": "normsys", "data": dict(zip(("lo", "hi"), effect.rates.tolist(), strict=True))}
    if effect.changes_shape:
        shapes = dict(zip(("lo_data", "hi_data"), (nominal + effect.shifts).tolist(), strict=True))
        yield {"name": name, "type": "histosys", "data": shapes}


def datacard(model: BinnedModel, title: str) -> str:
    """Return a model of one count as the text of a datacard.

    The background's error is that of a Poisson count. Combine's gmN is such a count, but takes only whole numbers.
    Any other number becomes a second bin, which measures a free factor on the background. That parameter's name ends
    in a hash of the card, since a combination of two cards would tie equal names together.
    """
    (observed,), (signal,), (background,), (error,) = (values.tolist() for values in _arrays(model))
    events = (background / error) ** 2
    name = f"{TEMPLATE}_{digest([title, observed, background, error])[:8]}"
    comments = [title, f"Give Combine the range --rMax {(3 * max(observed, background + error) + 20) / signal:.0f}"]
    columns, counts = [(CHANNEL, "signal", 0, signal), (CHANNEL, "background", 1, background)], {CHANNEL: observed}
    if abs((whole := round(events)) / events - 1) <= _WHOLE:
        return _card(comments, counts, columns, [[name, f"gmN {whole}", "-", f"{background / whole:.9g}"]])
    most = max(_MOST_FACTOR, 10 * observed / background)
    free = [f"{name} rateParam {channel} background 1 [0,{most:.0f}]" for channel in (CHANNEL, "template")]
    columns.append(("template", "background", 1, events))
    return _card(comments, counts | {"template": events}, columns, [], free=free)


def shape_datacard(
    model: BinnedModel, comments: Sequence[str], file: str, unit: float = 1.0
) -> tuple[str, dict[str, Floats]]:
    """Return the text of a datacard for a model without errors by bin, and the histograms for its ROOT `file`.

    Combine's signal strength r is μ over the `unit`.
    """
    assert not model.background_error.any()
    processes = dict([("signal", unit * model.signal), *_parts(model)])
    columns = [(CHANNEL, name, k, float(values.sum())) for k, (name, values) in enumerate(processes.items())]
    histograms, rows, others = {"data_obs": model.observed} | processes, [], ["-"] * (len(processes) - 2)
    for name, effects in _effects(model):
        if not any(effect.changes_shape for effect in effects):
            rows.append([name, "lnN", *map(_log_normal, effects), *others])
            continue
        moved = [effect.changes_rate or effect.changes_shape for effect in effects]
        rows.append([name, "shape", *("1" if moves else "-" for moves in moved), *others])
        for (process, nominal), effect, moves in zip(processes.items(), effects, moved, strict=False):
            if moves:
                down, up = (nominal + effect.shifts * (unit if process == "signal" else 1)) * effect.rates[:, None]
                histograms |= {f"{process}_{name}Down": down.clip(0), f"{process}_{name}Up": up.clip(0)}
    if (events := model.template_events) is not None:
        rows.append([TEMPLATE, f"gmN {events}", "-", f"{model.background.sum() / events:.9g}"])
    free = [] if model.free_shares is None else list(processes)[1:]
    text = _card(
        comments,
        {CHANNEL: float(model.observed.sum())},
        columns,
        rows,
        shapes=[f"shapes * * {file} $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC", _RULE],
        free=[f"{name}_scale rateParam {CHANNEL} {name} 1 [0,{_MOST_FACTOR:g}]" for name in free],
    )
    return text, {f"{CHANNEL}/{name}": values for name, values in histograms.items()}


def _log_normal(effect: Effect) -> str:
    down, up = effect.rates
    if not effect.changes_rate:
        return "-"
    return f"{up:.9g}" if abs(down * up - 1) < 1e-9 else f"{down:.9g}/{up:.9g}"


def _card(
    comments: Sequence[str],
    counts: dict[str, float],
    columns: Sequence[tuple[str, str, int, float]],
    nuisances: Sequence[Sequence[str]],
    shapes: Sequence[str] = (),
    free: Sequence[str] = (),
) -> str:
    """Lay out a card. Each of the `columns` is a bin, a process, its number and its rate."""
    channels, processes, numbers, rates = zip(*columns, strict=True)
    rows = [
        ["bin", "", *channels],
        ["process", "", *processes],
        ["process", "", *map(str, numbers)],
        ["rate", "", *(f"{rate:.9g}" for rate in rates)],
        [],
        *nuisances,
    ]
    width = max(14, *(len(cell) for row in rows for cell in row))
    lines = [
        *("# " + " ".join(comment.split()) for comment in comments),
        f"imax {len(counts)}",
        f"jmax {len(set(processes)) - 1}",
        f"kmax {len(nuisances)}",
        _RULE,
        *shapes,
        "bin " + " ".join(counts),
        "observation " + " ".join(f"{count:.12g}" for count in counts.values()),
        _RULE,
        *("".join(f"{cell:<{width}} " for cell in row).rstrip() or _RULE for row in rows),
        *free,
    ]
    return "\n".join(lines) + "\n"


def _arrays(model: BinnedModel) -> list[Floats]:
    return [model.observed, model.signal, model.background, model.background_error]


def _parts(model: BinnedModel) -> list[tuple[str, Floats]]:
    """The background's processes with their yields. Neither format can give a free one a shared uncertainty."""
    if model.free_shares is None:
        return [("background", model.background)]
    assert model.template_events is None
    assert not model.background_error.any()
    assert all(one.background is None for one in model.systematics)
    return [(f"background_{k}", share * model.background) for k, share in enumerate(model.free_shares)]


def _effects(model: BinnedModel) -> Iterator[tuple[str, tuple[Effect, Effect]]]:
    """Yield each systematic that moves anything, with its effects on the signal and on the background."""
    for one in model.systematics:
        effects = Effect.of(model.signal, one.signal), Effect.of(model.background, one.background)
        if any(effect.changes_rate or effect.changes_shape for effect in effects):
            yield one.name, effects
