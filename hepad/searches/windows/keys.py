"""The key under which finished toys and injections are stored."""

from collections.abc import Sequence

from hepad.core import provenance
from hepad.core.events import Events, digest_of
from hepad.core.regions import Window
from hepad.searches.scorers import UNKNOWN
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment


def toy_key(
    observed: Experiment, windows: Sequence[Window], settings: Settings, sample: Events | None, method: str
) -> str | None:
    """Return a hash of all that decides these toys, or None if some of that cannot be recorded."""
    template, deciding = observed.template, settings.deciding()
    if template.settings() is None or UNKNOWN in provenance.to_json(deciding):
        return None
    tables = [digest_of(events) for events in (observed.data, sample) if events]
    return provenance.digest([deciding, template.name, template.settings(), windows, method, tables])
