"""A simulated sample's weight and its generated total, which must be of one kind, and what its variations may be."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing, warn_of
from hepad.core.hashes import row_hashes
from hepad.features.preparation import Preparation
from hepad.features.weight_names import is_generator_weight, is_named_a_weight
from hepad.io.inputs import expand, is_paths
from hepad.searches.entries import SampleConfig
from hepad.searches.tables import Loaded
from hepad.tables.generated import Generated, NoRunsError, generated_in, original_files
from hepad.tables.weights import columns_in, usual_weight, weights_left_out

_log = logging.getLogger(__name__)
_MOST_ACCEPTANCE = 1.25  # scale factors and negative weights can lift it a little above 1
_USUAL_CORRECTION = 1.25  # the factor, either way, by which scale factors change the mean weight
_MOST_CORRECTION = 4
_MOST_VARIATION = 10
_LEAST_CHANCE = 1e-6
_GIVE_TOTAL = "give `generated` as a number: the sum of that weight before any cut and any scale factor"
WHOLE_WEIGHT = "each side must be the whole weight, with the varied factor in the place of the nominal one"
WHOLE_SAMPLE = "each side must be the whole sample, from as many generated events or with its own tree Runs"


class Total(NamedTuple):
    """The sum of a sample's weights before any cut, that of their squares (NaN if unknown), and any doubt of them."""

    sum_weights: float
    sum_weights2: float = np.nan
    doubt: str | None = None


def weight_for(
    config: SampleConfig, tables: Sequence[Any], preparation: Preparation, used: Sequence[str] = ()
) -> str | None:
    """Return the sample's weight, or None if rows are counted.

    Unless the user chose it, name the weights that are left out, other than those `used` in systematics.
    """
    if config.weight:
        return None if config.weight.lower() == "none" else config.weight
    weight = usual_weight(tables, preparation, generator_first=config.is_total_in_runs)
    name, unused = weights_left_out(tables[0], preparation, [*used, weight] if weight else used)
    if weight is None and (named := list(filter(is_named_a_weight, unused))):
        remedy = f'give the sample `weight="{named[0]}"`, or `weight="none"` to count its rows'
        raise HepadError(f"{name}: its column '{named[0]}' may be its weight, but has no usual name; {remedy}")
    if unused:
        cause = f"its rows are weighted by {repr(weight) if weight else 1}, and not by {listing(unused, most=4)}"
        warn_of([f"{name}: {cause}; give the sample its whole `weight=`, with each factor in it once"])
    return weight


def check_files_differ(sample: Loaded) -> None:
    """Refuse a file whose events are all in the sample's other files, as those of a part are in the merged file."""
    if len(sample.files) < 2:
        return
    hashes = row_hashes([sample.content_hashes, sample.events.weights])
    _, value_of_row, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    file_of_row = np.searchsorted([file.first_row for file in sample.files], sample.events.rows, side="right") - 1
    for k, file in enumerate(sample.files):
        values, own_counts = np.unique(value_of_row[file_of_row == k], return_counts=True)
        if np.any(counts[values] == own_counts):
            continue
        # Rounded values recur by chance, and then they do so among the other files too.
        others = counts.copy()
        others[values] -= own_counts
        chance_for_one = (others[others > 1].sum() + 1) / (others.sum() + 1)
        if chance_for_one ** len(values) < _LEAST_CHANCE:
            cause = "all its events are in the sample's other files too"
            raise HepadError(f"{file.name}: {cause}; give either the parts or their merged file")


def total_for(
    config: SampleConfig, name: str, weights: Floats, weight: str | None, generator: Floats | None, tree: str | None
) -> Total:
    """Return the sum of the `weight` before any cut, for the sample of this name.

    `weights` are those of some of its rows, and `generator` has the generator's for the same rows, if there are any.
    """
    if config.is_total_in_runs:
        total = _from_runs(name, weights, _needed_runs(config, name, tree), weight, generator)
    else:
        total = _from_number(config, name, weights, weight, generator, tree)
    selected = weights.sum()
    if selected > (_MOST_ACCEPTANCE if weight else 1) * total.sum_weights:
        cause = f"its {_counted(weight)} is {selected:.6g}, more than the {total.sum_weights:.6g} generated"
        raise HepadError(f"{name}: {cause}; give the {_counted(weight)} before any cut")
    return total


def _counted(weight: str | None) -> str:
    return f"sum of '{weight}'" if weight else "number of events"


def _runs_of(table: Any, tree: str | None) -> Generated:
    if not is_paths(table):
        raise NoRunsError("a table in memory has no tree Runs")
    return generated_in(original_files(expand(table, tree)))


def _needed_runs(config: SampleConfig, name: str, tree: str | None) -> Generated:
    try:
        return _runs_of(config.table, tree) if config.generated is None else generated_in(expand(config.generated))
    except HepadError as error:
        cause = f"its generated total is not given, and cannot be read ({str(error).partition(';')[0]})"
        raise HepadError(f"{name}: {cause}; give `generated`, a number or its NanoAOD files") from None


def _from_runs(name: str, weights: Floats, runs: Generated, weight: str | None, generator: Floats | None) -> Total:
    branch, total = ("genEventSumw", runs.sum_weights) if weight else ("genEventCount", runs.events)
    if not 0 < total < np.inf:
        raise HepadError(f"{name}: the tree Runs has no {branch} above 0; give `generated` as a number")
    _log.info("%s: %.6g generated, from Runs/%s", name, total, branch)
    if weight is None:
        return Total(total, total, runs.doubt)

    mean = total / runs.events if runs.events else np.nan
    if generator is not None:
        _check_generator(name, generator, mean)
        if _lacks_signs(weights, generator):
            cause = f"'{weight}' lacks the negative signs of the weight that the tree Runs sums"
            raise HepadError(f"{name}: {cause}; give a weight that has them")
        mean = generator.mean()  # of the same events, so the selection does not bias the comparison

    ratio = weights.mean() / mean
    cause = f"{name}: '{weight}' is on average {ratio:.3g} times what the tree Runs sums"
    if np.isnan(ratio):
        doubt = f"{name}: nothing shows that '{weight}' is the weight that the tree Runs sums; {_GIVE_TOTAL}"
    elif _is_within(ratio, _USUAL_CORRECTION):
        doubt = None
    elif _is_within(ratio, _MOST_CORRECTION):
        doubt = f"{cause}, which is right if scale factors do that; if it was rescaled, {_GIVE_TOTAL}"
    else:
        raise HepadError(f"{cause}; {_GIVE_TOTAL}")
    return Total(total, runs.sum_weights2, "; ".join(filter(None, (runs.doubt, doubt))) or None)


def _check_generator(name: str, generator: Floats, mean: float) -> None:
    """Refuse generator weights that cannot have the mean that Runs gives, however the selection has biased them."""
    sizes = np.abs(generator[generator != 0])
    least = sizes.min() * generator.sum() / sizes.sum()  # negative weights lower the mean
    if mean < least / _MOST_CORRECTION or mean > sizes.max() * _MOST_CORRECTION:
        cause = f"its events weigh {generator.mean():.3g} on average, but those that the tree Runs sums {mean:.3g}"
        raise HepadError(f"{name}: {cause}; {_GIVE_TOTAL}")


def _from_number(
    config: SampleConfig, name: str, weights: Floats, weight: str | None, generator: Floats | None, tree: str | None
) -> Total:
    """Return the user's total. It is in doubt if it fits the sample better as the sum of something else."""
    number = float(config.generated)
    given = f"{name}: generated = {number:g}"
    remedy = f"give the {_counted(weight)} before any cut"

    def fits_better(other_sum: float) -> bool:
        """Tell whether another sum over the selected events gives a far larger acceptance, which is still possible."""
        return bool(_MOST_CORRECTION * weights.sum() < other_sum <= number * (1 + 1e-6))

    if generator is not None:
        ratio = weights.sum() / generator.sum()
        is_like_generator = _is_within(ratio, _USUAL_CORRECTION if weight else 1)
        has_generator = bool(weight and any(map(is_generator_weight, columns_in(weight))))
        if not (is_like_generator or has_generator) and _is_sum_in_runs(number, config.table, tree):
            cause = f"is the weight that the tree Runs sums, but its rows weigh {ratio:.3g} times that weight"
            message = f"{given} {cause}; write `weight` as a product with the generator's, or {remedy}"
            if weight is None or not _is_within(ratio, _MOST_CORRECTION):
                raise HepadError(message)
            return Total(number, doubt=message)
        if _lacks_signs(weights, generator):
            cause = f"its {_counted(weight)} lacks the negative signs of the generator's weight"
            return Total(number, doubt=f"{name}: {cause}; give a weight that has them, and its sum")
        if fits_better(generator.sum()):
            cause = f"may be the sum of the generator's weight, but its rows weigh {ratio:.3g} times that weight"
            return Total(number, doubt=f"{given} {cause}; {remedy}")
    if number % 1 == 0 and fits_better(len(weights)):
        cause = f"looks like a number of events, but its rows weigh {weights.mean():.3g} on average"
        return Total(number, doubt=f"{given} {cause}; {remedy}")
    return Total(number)


def _is_sum_in_runs(number: float, table: Any, tree: str | None) -> bool:
    """Tell whether a number is the sample's genEventSumw, to the digits that people copy, and not its genEventCount."""
    try:
        runs = _runs_of(table, tree)
    except HepadError:
        return False
    is_count, is_sum = np.isclose(number, [runs.events, runs.sum_weights], rtol=1e-3, atol=0)
    return bool(is_sum and not is_count)


def varied_total(varied: Any, config: SampleConfig, total: Total, weight: str | None, tree: str | None) -> Total:
    """Return a varied sample's total: the nominal one, scaled to the size that its own tree Runs gives, if any."""

    def size(runs: Generated) -> float:
        return runs.sum_weights if weight else runs.events

    try:
        own = _runs_of(varied, tree)
    except NoRunsError:
        return Total(total.sum_weights)
    except HepadError as error:
        return Total(total.sum_weights, doubt=f"{str(error).partition(';')[0]}; so it is given the nominal total")
    if not size(own) > 0:
        return Total(total.sum_weights)
    with suppress(HepadError):
        nominal = _runs_of(config.table, tree)
        if size(nominal) > 0 and bool(nominal.doubt) == bool(own.doubt):  # files that are split alike err alike
            return Total(total.sum_weights * size(own) / size(nominal))
    return Total(size(own), doubt=own.doubt)


def doubt_of_yields(where: str, nominal: Floats, sides: Sequence[Floats], remedy: str) -> str | None:
    """Refuse or doubt two sides whose yields do not lie around the nominal one. `where` names the systematic."""
    down, up = (side.sum() / nominal.sum() for side in sides)
    message = f"{where} multiplies its yield by {down:.3g} and {up:.3g}; {remedy}"
    are_possible = _is_within(down, _MOST_VARIATION) and _is_within(up, _MOST_VARIATION)
    if not (are_possible and _is_within(down * up, _MOST_CORRECTION)):
        raise HepadError(message)
    return None if _is_within(np.sqrt(down * up), _USUAL_CORRECTION) else message


def doubt_of_weights(where: str, nominal: Floats, sides: Sequence[Floats]) -> str | None:
    """Refuse or doubt two sides that vary another weight than the nominal one, as bare factors do.

    Event by event, such sides are nearer to each other than either is to the nominal weight.
    """
    if any(_lacks_signs(side, nominal) for side in sides):
        raise HepadError(f"{where} lacks the negative signs of the nominal weight; {WHOLE_WEIGHT}")
    down, up = sides
    size = np.abs(nominal).sum()
    apart = np.abs(up - down).sum() / size
    offset = min(np.abs(side - nominal).sum() for side in sides) / size
    if not 0 < apart < offset:  # equal sides are one variation, given twice
        return None
    cause = f"has sides that are {apart:.1%} apart, but both {offset:.1%} or more from the nominal weight"
    if 1 + offset > _USUAL_CORRECTION:
        raise HepadError(f"{where} {cause}; {WHOLE_WEIGHT}")
    return f"{where} {cause}; {WHOLE_WEIGHT}"


def _lacks_signs(weights: Floats, signed: Floats) -> bool:
    """Tell whether no weight is negative, though the negative ones of `signed` lower its sum by over 1%."""
    return bool(np.abs(signed).sum() > 1.01 * signed.sum() and not np.any(weights < 0))


def _is_within(ratio: float, factor: float) -> bool:
    return bool(1 / factor <= ratio <= factor)
