"""The public function `confirm`."""

import os
from typing import Any

from hepad.api.loading import load_result
from hepad.api.results import Confirmation, SearchResult
from hepad.core.errors import HepadError
from hepad.searches.confirmation.run import run_confirmation


def confirm(
    search: SearchResult | str | os.PathLike[str],
    table: Any,
    *,
    candidate: int = 1,
    cut: Any = None,
    era: str | None = None,
    tree: str | None = None,
) -> Confirmation:
    """Test a search's candidate on other data, with its region, mass and width frozen. There are no trials to pay.

    The first data chose the region, so their yield is too high on average. This one is unbiased.

    Parameters
    ----------
    search
        What `hepad.search` returned, or the folder that it was written to.
    table
        The new data, in any form that `search` takes. They are read with the search's cuts and definitions. Data that
        the search has seen are refused.
    candidate
        The candidate's place in the search's list, counted from 1.
    cut
        Cuts in place of all the search's, such as those with another year's luminosity mask.
    era
        The search's era whose own cuts and definitions the new data get. It is needed if the eras differ in those.
    tree
        The new data's tree or HDF5 key, if it is not the search's.

    Returns
    -------
    The `Confirmation`. Its method `write` makes the report and the other files.

    Notes
    -----
    A row counts as seen if it has the run, block and event number of a row that passed the search's cuts. Without ids,
    it does if it has such a row's mass and features, in single precision. If those values are too coarse for that, or
    there are only masses, the data are refused when clearly more masses agree than chance explains. That test also
    serves for a search of release 0.2.0, all of whose rows count. A histogram is refused if all its counts are the
    search's. A warning says so where hepad cannot tell.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> def year(seed):
    ...     rng = np.random.default_rng(seed)
    ...     return {"m": np.r_[100 + rng.exponential(30, 5000), rng.normal(125, 2, 250)]}
    >>> first = hepad.search(year(1), mass="m", range=(110, 160))
    >>> second = hepad.confirm(first, year(2))
    >>> second.local_z > 5, abs(second.signal_events - 250) < 3 * second.signal_events_error
    (True, True)
    """
    result = load_result(search) if isinstance(search, str | os.PathLike) else search
    if not isinstance(result, SearchResult):
        name = search if isinstance(search, str | os.PathLike) else f"a {type(search).__name__}"
        raise HepadError(f"{name}: it is no result of a search; give the folder that `hepad search` wrote")
    return Confirmation(**vars(run_confirmation(result, candidate, table, {"era": era, "cut": cut, "tree": tree})))
