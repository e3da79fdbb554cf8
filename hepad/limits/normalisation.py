"""A signal's weight and its generated total, which must be of one kind, and what its variations may be."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing, warn_of
from hepad.features.preparation import Preparation
from hepad.features.weight_names import is_generator_weight, is_named_a_weight
from hepad.io.inputs import expand, is_paths
from hepad.limits.config import LimitConfig, SignalConfig
from hepad.searches.tables import Loaded
from hepad.tables.generated import Generated, generated_in, original_files
from hepad.tables.weights import columns_in, usual_weight, weights_left_out

_log = logging.getLogger(__name__)
_MOST_ACCEPTANCE = 1.25  # scale factors and negative weights can lift it a little above 1
_USUAL_CORRECTION = 1.25  # the factor, either way, by which scale factors change the mean weight
_MOST_CORRECTION = 2.5
_GIVE_TOTAL = "give `generated` as a number: the sum of that same weight before any cut"


class Total(NamedTuple):
    """The sum of a signal's weights before any cut, that of their squares (NaN if unknown), and any doubt of them."""

    sum_weights: float
    sum_weights2: float = np.nan
    doubt: str | None = None


def weight_for(
    signal: SignalConfig, config: LimitConfig, tables: Sequence[Any], preparation: Preparation
) -> str | None:
    """Return the signal's weight, or None if rows are counted. Unless the user chose it, name the weights left out."""
    if signal.weight:
        return None if signal.weight.lower() == "none" else signal.weight
    weight = usual_weight(tables, preparation, generator_first=signal.is_total_in_runs)
    used = [text for systematic in config.systematic for _, text in systematic.weight or ()]
    name, unused = weights_left_out(tables[0], preparation, [*used, weight] if weight else used)
    if weight is None and (named := list(filter(is_named_a_weight, unused))):
        remedy = f'give the signal `weight="{named[0]}"`, or `weight="none"` to count its rows'
        raise HepadError(f"{name}: its column '{named[0]}' may be its weight, but has no usual name; {remedy}")
    if unused:
        cause = f"its rows are weighted by {repr(weight) if weight else 1}, and not by {listing(unused, most=4)}"
        warn_of([f'{name}: {cause}; give the signal the whole `weight=`, such as "{weight or 1} * {unused[0]}"'])
    return weight


def total_for(
    signal: SignalConfig, sample: Loaded, weight: str | None, generator: Floats | None, tree: str | None
) -> Total:
    """Return the sum of the weight before any cut. `generator` has the sample's generator weights, if it has any."""
    weights = sample.events.weights
    counted = f"sum of '{weight}'" if weight else "number of events"
    if signal.is_total_in_runs:
        total = _from_runs(sample, _runs_of(signal, sample, tree), weight, generator)
    else:
        total = Total(float(signal.generated))
        if weight and total.sum_weights % 1 == 0 and total.sum_weights >= len(weights) > 2 * np.abs(weights).sum():
            cause = f"generated = {total.sum_weights:g} looks like a number of events"
            doubt = f"{cause}, but its rows weigh {weights.mean():.3g} on average; give the {counted} before any cut"
            total = total._replace(doubt=f"{sample.name}: {doubt}")
    if weights.sum() > (_MOST_ACCEPTANCE if weight else 1) * total.sum_weights:
        cause = f"its {counted} is {weights.sum():.6g}, more than the {total.sum_weights:.6g} generated"
        raise HepadError(f"{sample.name}: {cause}; give the {counted} before any cut")
    warn_of([total.doubt])
    return total


def share_generated(varied: Any, signal: SignalConfig, weight: str | None, tree: str | None) -> float:
    """Return the size of a varied sample over the nominal one's. It is 1 unless their trees Runs say otherwise."""
    if signal.generated is not None or not is_paths(varied):
        return 1.0
    try:
        totals = [generated_in(original_files(expand(table, tree))) for table in (varied, signal.table)]
    except HepadError:  # without a tree Runs of its own, it has the nominal total
        return 1.0
    share = totals[0].sum_weights / totals[1].sum_weights if weight else totals[0].events / totals[1].events
    return share if share > 0 else 1.0


def _runs_of(signal: SignalConfig, sample: Loaded, tree: str | None) -> Generated:
    try:
        if signal.generated is not None:
            return generated_in([file.path for file in expand(signal.generated)])
        if not is_paths(signal.table):
            raise HepadError("a table in memory has no tree Runs")
        return generated_in(original_files(expand(signal.table, tree)))
    except HepadError as error:
        cause = f"its generated total is not given, and cannot be read ({str(error).partition(';')[0]})"
        raise HepadError(f"{sample.name}: {cause}; give `generated`, a number or its NanoAOD files") from None


def _from_runs(sample: Loaded, runs: Generated, weight: str | None, generator: Floats | None) -> Total:
    branch, total = ("genEventSumw", runs.sum_weights) if weight else ("genEventCount", runs.events)
    if not 0 < total < np.inf:
        raise HepadError(f"{sample.name}: the tree Runs has no {branch} above 0; give `generated` as a number")
    _log.info("%s: %.6g generated, from Runs/%s", sample.name, total, branch)
    if weight is None:
        return Total(total, total)

    # The generator's weights must be able to have the mean that Runs gives. Negative ones lower it.
    weights = sample.events.weights
    summed = weights if generator is None else generator
    sizes = np.abs(summed[summed != 0])
    least, most = sizes.min() * summed.sum() / sizes.sum(), sizes.max()
    mean = total / runs.events if runs.events else np.nan
    if mean < least / _MOST_CORRECTION or mean > most * _MOST_CORRECTION:
        cause = f"its events weigh {summed.mean():.3g} on average, but those that the tree Runs sums {mean:.3g}"
        raise HepadError(f"{sample.name}: {cause}; {_GIVE_TOTAL}")
    if generator is None:
        doubt = f"{sample.name}: nothing shows that '{weight}' is the weight that the tree Runs sums; {_GIVE_TOTAL}"
        return Total(total, runs.sum_weights2, doubt if np.isnan(mean) else None)

    ratio = weights.sum() / generator.sum()
    cause = f"{sample.name}: '{weight}' is {ratio:.3g} times the generator's weight, which the tree Runs sums"
    if 1 / _USUAL_CORRECTION < ratio < _USUAL_CORRECTION:
        return Total(total, runs.sum_weights2)
    if 1 / _MOST_CORRECTION < ratio < _MOST_CORRECTION and any(map(is_generator_weight, columns_in(weight))):
        return Total(total, runs.sum_weights2, f"{cause}; unless scale factors do that, {_GIVE_TOTAL}")
    raise HepadError(f"{cause}; {_GIVE_TOTAL}")


def check_whole_weights(sample: Loaded, weight: str | None, name: str, sides: dict[str, Floats]) -> None:
    """Refuse a systematic whose weights are factors near 1, where they should replace the whole nominal `weight`.

    `sides` has the weights of the sample's events for the text of each side.
    """
    nominal = sample.events.weights
    factors = set(columns_in(weight)[1:] or [weight]) if weight else set()
    unclear = {text: varied for text, varied in sides.items() if not factors.issubset(columns_in(text))}
    moved = [varied for varied in unclear.values() if not np.array_equal(varied, nominal)]
    if not moved:
        return
    centre = np.mean(moved, axis=0)
    is_nearer_to_one = 2 * np.abs(centre - 1).mean() < np.abs(centre - nominal).mean() / np.abs(nominal).mean()
    has_mean_of_one = _is_near(centre.mean(), 1) and not _is_near(centre.mean(), nominal.mean())
    lacks_the_signs = np.mean(nominal < 0) > 0.01 and not np.any(centre < 0)
    if is_nearer_to_one or has_mean_of_one or lacks_the_signs:
        text = list(unclear)[-1]
        cause = f"the weights of '{name}' look like factors on '{weight}', but must replace it"
        raise HepadError(f'{sample.name}: {cause}; write each side as the whole weight, such as "({weight}) * {text}"')


def _is_near(value: float, other: float) -> bool:
    return other / _USUAL_CORRECTION < value < other * _USUAL_CORRECTION
