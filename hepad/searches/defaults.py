"""The settings that depend on the table, and those that have no effect in the search that results."""

from hepad.core.errors import HepadError, warn_of
from hepad.features.sets import FEATURE_SETS, STORED_BASELINE
from hepad.searches.config import SearchConfig
from hepad.searches.eras import data_tables, eras_of
from hepad.searches.option_types import differs_from_default, options_of
from hepad.searches.settings import NO_FEATURES, Settings, given_for, is_dijet_mass, template_table
from hepad.tables.files import shared_columns


def with_default_features(config: SearchConfig) -> SearchConfig:
    """Return the config with its features named: the baseline for dijets or for given windows, and otherwise none."""
    if config.features is not None:
        return config
    wanted = config.windows is not None
    if wanted or is_dijet_mass(config.mass):
        for name in ("baseline", STORED_BASELINE):
            columns = list(FEATURE_SETS[name])
            eras = eras_of(config.model_copy(update={"control": None, "control_check": None}), columns)
            # One file that has them decides, so that another which lacks one is refused by name.
            for era, tables in data_tables(config, eras):
                if any(shared_columns([one], columns, era.preparation) == columns for one in tables):
                    return config.changed(features=name)
    return config.changed(features="baseline" if wanted else NO_FEATURES)


def check_effects(config: SearchConfig, settings: Settings) -> None:
    """Refuse a setting that asks for a result which this search cannot give, and warn of any other that is idle."""
    is_divided = len(settings.channels) > 1
    if settings.windows:
        if is_divided:
            warn_of(["the windows count all eras and categories together; only the candidates' fits keep them apart"])
        return
    cause = "no windows are counted" if settings.features else "the spectrum alone is searched"
    if config.signal is not None:
        remedy = "give `scan=`" if settings.features else "give `features=` and `scan=`"
        raise HepadError(f"`signal=` works on windows, but {cause}; leave it out, or {remedy}")

    idle = given_for(config, "windows")
    if not settings.features:
        idle += [name for name in given_for(config, "features") if differs_from_default(config, name)]
        if template_table(config) is None and differs_from_default(config, "template"):
            idle.append("template")
    elif config.has("sideband") or (isinstance(config.template, str) and config.template.lower() == "sidebands"):
        message = f"{cause}, so the choice of sidebands changes no candidate's significance; for some, give `scan=`"
        warn_of([message])
    # Toys of the spectrum would show an excess, and they test the fit of a single one.
    if config.toys and (config.blind or (is_divided and not settings.features)):
        idle.append("toys")
    if idle:
        options = options_of(type(config))
        names = ", ".join(f"`{options[name].key or name}=`" for name in idle)
        effect = "no effect but to set the range" if "windows" in idle and config.range is None else "no effect"
        warn_of([f"{cause}, so these have {effect}: {names}"])
