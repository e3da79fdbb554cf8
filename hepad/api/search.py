"""The public function `search`."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hepad.api.results import SearchResult, search_result
from hepad.features.preparation import Cuts, Definitions
from hepad.searches.config import SearchConfig
from hepad.searches.control_check import checked
from hepad.searches.run import run_search
from hepad.searches.statistic import Statistic
from hepad.searches.workers import Progress


def search(
    table: Any,
    *,
    features: str | Iterable[Any] | None = None,
    classifier: Any = None,
    members: int | None = None,
    template: Any = None,
    weight: str | None = None,
    control: str | None = None,
    control_check: bool | None = None,
    cut: Cuts | None = None,
    define: Definitions | None = None,
    jets: str | None = None,
    jet_mass: str | None = None,
    jet_cut: Cuts | None = None,
    unit: str | None = None,
    mass: str | None = None,
    range: Sequence[float] | None = None,
    resolution: float | None = None,
    windows: Iterable[Sequence[float]] | None = None,
    sideband: float | None = None,
    folds: int | None = None,
    efficiencies: Iterable[float] | None = None,
    statistics: Iterable[Statistic] | None = None,
    toys: int | None = None,
    toy_sample: Any = None,
    signal: Any = None,
    strengths: Iterable[float] | None = None,
    repeats: int | None = None,
    blind: bool | None = None,
    sqrt_s: float | None = None,
    experiment: str | None = None,
    luminosity: float | None = None,
    labels: Mapping[str, str] | Iterable[str] | None = None,
    tree: str | None = None,
    seed: int | None = None,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> SearchResult:
    """Search a table for a resonance: a peak in `mass` whose events may differ from the background in `features`.

    A table is a path, a glob, a list of those, awkward records, a dict of arrays or a DataFrame. In place of the data
    you can give a `SearchConfig`, and the keywords then replace its settings. A keyword that is None keeps the
    config's value, or the default.

    Parameters
    ----------
    {settings}
    progress
        A function that is called with the number of finished steps and their total so far.

    Returns
    -------
    The `SearchResult`. Its method `write` makes the report and the other files.

    Examples
    --------
    A hundred events peak at 3500 GeV, and all have a feature near 2.

    >>> import hepad, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> mjj = np.r_[2600 + rng.exponential(700, 10_000), rng.normal(3500, 100, 100)]
    >>> x = np.r_[rng.normal(0, 1, 10_000), rng.normal(2.5, 0.1, 100)]
    >>> result = hepad.search({"mjj": mjj, "x": x}, features="x", windows=[(3300, 3700)], members=3)
    >>> result.best.local_z > 5
    True
    """
    keywords = {name: value for name, value in locals().items() if name not in ("table", "progress")}
    given = {name: value for name, value in keywords.items() if value is not None}
    config = table.changed(**given) if isinstance(table, SearchConfig) else SearchConfig(table=table, **given)
    result = run_search(config, progress)
    if config.control_check:
        result = checked(result, config, lambda own: run_search(own, progress))
    return search_result(result)


_SETTINGS = inspect.cleandoc(SearchConfig.__doc__ or "").partition("----------\n")[2]
search.__doc__ = inspect.cleandoc(search.__doc__ or "").replace("{settings}", _SETTINGS)
