"""The names under which finished toys and injections are stored."""

from collections.abc import Sequence

from hepad.core import provenance
from hepad.core.events import Events, digest_of, with_features
from hepad.core.regions import Window, span_of
from hepad.searches.scorers import UNKNOWN
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment
from hepad.templates.template import BackgroundTable


def toy_keys(
    observed: Experiment, windows: Sequence[Window], settings: Settings, sample: Events | None, method: str
) -> list[str]:
    """Return the key of these toys, then the one that release 0.1 gave them, or none if they cannot be kept."""
    template, deciding = observed.template, settings.deciding()
    if template.settings() is None or UNKNOWN in provenance.to_json(deciding):
        return []
    tables = [digest_of(events) for events in (observed.data, sample) if events]
    key = provenance.key(deciding, template.name, template.settings(), windows, method, tables)
    if isinstance(template, BackgroundTable):
        near = template.events.between(*span_of(windows).widened(settings.sideband))
        tables.insert(1, digest_of(with_features(near, settings.features)))
    return [key, provenance.key(_settings_of_0_1(settings, template.name), windows, method, tables)]


def _settings_of_0_1(settings: Settings, template: str) -> provenance.Record:
    """That release kept this order, and wrote an estimator inside a classifier as its text."""
    scorers = [scorer.to_json() for scorer in settings.scorers]
    for record, scorer in zip(scorers, settings.scorers, strict=True):
        record["classifier"]["settings"] = scorer.parameters()
    first = {name: getattr(settings, name) for name in ("mass", "windows", "sideband", "folds", "efficiencies")}
    return first | {"template": template, "candidates": scorers, "seed": settings.seed}
