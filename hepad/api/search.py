"""The public function `search`."""

import inspect
from typing import Any

from hepad.api.results import SearchResult, search_result
from hepad.core.progress import Progress, reporter
from hepad.searches.config import SearchConfig
from hepad.searches.control_check import checked
from hepad.searches.option_types import numpydoc_of
from hepad.searches.options import given_keywords
from hepad.searches.run import run_search


def search(table: Any = None, *, progress: Progress | bool | None = None, **keywords: Any) -> SearchResult:
    """Search a table for a resonance: a peak in `mass` whose events may differ from the background in `features`.

    A table is a path, a glob, a list of those, awkward records, a dict of arrays or a DataFrame. In place of the data
    you can give a `SearchConfig`, and the keywords then replace its settings. A keyword that is None keeps the
    config's value, or the default.

    Parameters
    ----------
    {settings}
    progress
        True shows a bar in a notebook or on a terminal. A function is called with the number of finished steps and
        their total so far.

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
    >>> result = hepad.search({"mjj": mjj, "x": x}, features="x", range=(3300, 3700))
    >>> candidate = result.candidates[0]
    >>> candidate.trusted, candidate.global_z > 5, list(candidate.region)
    (True, True, ['x'])
    """
    if isinstance(table, SearchConfig):
        config = table.changed(**given_keywords(keywords))
    else:
        config = SearchConfig(table=table, **keywords)
    with reporter(progress, "steps") as report:
        result = run_search(config, report)
        if config.control_check:
            result = checked(result, config, lambda control: run_search(control, report))
    return search_result(result)


def _signature() -> inspect.Signature:
    """Return the signature of `search` with each option in place of `**keywords`, for `help` and for completion."""
    signature = inspect.signature(search)
    table, progress, _ = signature.parameters.values()
    names = [name for name in SearchConfig.model_fields if name != "table"]
    options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    return signature.replace(parameters=[table, *options, progress])


search.__signature__ = _signature()  # type: ignore[attr-defined]
search.__doc__ = inspect.cleandoc(search.__doc__ or "").replace("{settings}", numpydoc_of(SearchConfig))
