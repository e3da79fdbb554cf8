"""The public function `limit`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from hepad.api.results import LimitResult
from hepad.core.progress import Progress, reporter
from hepad.limits.config import config_of
from hepad.limits.run import run_limit
from hepad.searches.config import SearchConfig


def limit(
    config: str | os.PathLike[str] | None = None,
    *,
    search: SearchConfig | str | os.PathLike[str] | None = None,
    luminosity: float | None = None,
    signal: Iterable[Mapping[str, Any]] | None = None,
    systematic: Iterable[Mapping[str, Any]] | None = None,
    method: str | None = None,
    interpolate: bool | None = None,
    repeats: int | None = None,
    blind: bool | None = None,
    seed: int | None = None,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | bool | None = None,
) -> LimitResult:
    """Set 95% CLs limits on the cross-sections of signals, from a search's data and with its fit.

    Parameters
    ----------
    config
        A limit's TOML file, whose keys are the names of the keywords below. Those that are given replace its values.
        It can also be a search's file that has the tables `[[signal]]` and `[[systematic]]` too.
    search
        The search, as a `SearchConfig` or its TOML file. It supplies the data, cuts, features and classifier, and the
        fit's `range`, `mask` and `fit`. Its data may be a histogram.
    luminosity
        The integrated luminosity of the data, per fb. If the search's eras have theirs, it is their sum.
    signal
        A dict for each signal. A simulated one needs `table` and `mass`. `generated` is its number of events, or its
        sum of weights, before any cut: a number, or the NanoAOD files whose tree Runs holds it, which by default are
        the table's own. It may have a `theory` cross-section in fb, a `family`, the name of a `weight` column (by
        default weight or genWeight, if there is one; or "none"), a `window` (low, high), and `varied`, which maps the
        names of systematics to the tables `down` and `up`. A generic Gaussian has a relative `width` and no `table`,
        and its `mass` and `theory` may be lists. A sample serves for all the search's eras, unless it names its `era`.
        Those of one family and mass are then one point.
    systematic
        A dict for each uncertainty that all signals share. It has a `name`, and one of a `rate` (a share, or the
        factors `down` and `up`), a `weight` (the columns `down` and `up`) and `spurious` (the size of a false signal,
        as a share of the statistical error). It may name an `era`. Those of one name are fully correlated.
    method
        "tagger", the default, trains a classifier on each simulated signal, and fits categories of its score.
        "injection" gives the limit of the search's own classifiers, which learn from the data alone.
    interpolate
        Also set limits between the simulated masses of a family, which is the default. The method "injection" does so
        only without features.
    repeats
        For the method "injection", the number of trainings at each injected amount, 5 by default.
    blind
        Give the expected limits only. The default is the search's.
    seed
        The seed of all random choices. The default is the search's.
    output
        A folder in which each finished injection is kept, so that no later run repeats it.
    jobs
        The number of cores to use, by default all. The result does not depend on it.
    scheduler
        A Dask scheduler's address or a `dask.distributed.Client`, on which the taggers or the injections run.
    progress
        True shows a bar in a notebook or on a terminal. A function is called with the number of finished steps and
        their total so far.

    Returns
    -------
    The `LimitResult`. Its method `write` makes the report and the exports.

    Notes
    -----
    A signal's weight and its `generated` total must be of one kind. A column that looks like a weight and is left out
    gets a warning, or is refused if there is no usual one. A doubt gives the flag `normalisation`.

    - With the tree `Runs`, a weight whose mean is over 1.25 times off the generator weight's is flagged, and taken as
      scale factors. Over 4 times off it is refused. Without a column of generator weights, the mean in `Runs` is the
      measure.
    - A weight without the generator's negative signs is refused with `Runs`, and flagged with a number.
    - A number that is the sum in `Runs` is flagged if the weight is over 1.25 times off and no product with the
      generator's. It is refused if that is over 4 times off, or if rows are counted.
    - A number is also flagged if, as a count or as the generator's sum, it would give a possible acceptance that is
      over 4 times larger. Otherwise it is taken on trust, unless it is too small.
    - A file whose selected events are all in the signal's other files is refused.

    Equal entries of `Runs` are either copies, as in the parts of a split file, or jobs of one size. They count once if
    the events have weights of many sizes, or scale weights that vary. Otherwise each counts if there are too many rows
    for one copy. Failing that, a few different weights, such as ±3, are refused with both totals. With all weights
    equal each counts, but in several files they are flagged, or refused if the rows add up to one copy exactly.

    The sides of a systematic must lie around the nominal signal. A varied table has the nominal total, unless its own
    `Runs` gives it another size.

    - Weights that are nearer to each other, event by event, than either is to the nominal weight are flagged, and
      refused if both are over 25% from it. Bare factors, a factor applied twice and a forgotten one look like this. One
      bare factor on weights near 1 passes.
    - Weights without the nominal one's negative signs are refused.
    - Yields whose geometric mean is over 1.25 times off the nominal one are flagged, and refused if over 2 times off.
      So is a single yield over 10 times off. If rows are counted, only these two refusals apply.
    - If both sides really do lie to one side, give the farther one and the nominal one.

    Examples
    --------
    The signal differs from the background in one feature, which lets the limit exclude a far smaller cross-section.

    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> data = {"mjj": 2900 + rng.exponential(700, 8000), "x": rng.normal(0, 1, 8000)}
    >>> peak = {"mjj": rng.normal(3500, 100, 1000), "x": rng.normal(3, 0.1, 1000)}
    >>> search = hepad.SearchConfig(table=data, features="x", windows=[(3300, 3700)], members=1, folds=2)
    >>> signal = {"table": peak, "mass": 3500, "generated": 1000}
    >>> (point,) = hepad.limit(search=search, luminosity=10, signal=[signal], jobs=1).points
    >>> point.expected[2] < point.inclusive_expected / 2
    True

    Generic peaks need only a spectrum.

    >>> search = hepad.SearchConfig(table=np.histogram(data["mjj"], 60, (2900, 5300)))
    >>> result = hepad.limit(search=search, luminosity=10, signal=[{"mass": [3500, 4500], "width": 0.03}], jobs=1)
    >>> [round(point.expected[2]) for point in result.points]
    [12, 6]
    """
    keywords = {name: value for name, value in locals().items() if name not in ("config", "progress")}
    with reporter(progress, "steps") as report:
        record = run_limit(*config_of(config, keywords), report)
    return LimitResult(**vars(record))
