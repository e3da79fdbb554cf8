"""How a search reads each of its tables: the jets, the defined columns and the cuts of its config."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hepad.core.errors import HepadError
from hepad.core.expressions.expression import Expression, parse
from hepad.core.provenance import Record
from hepad.features.further_jets import jets_needed
from hepad.features.jet_table import JetOptions
from hepad.features.observables import observables_for
from hepad.features.preparation import Preparation, cut_texts, definition_texts, is_mask_path
from hepad.features.settings import FeatureSettings
from hepad.io.source import folded
from hepad.searches.channels import category_texts
from hepad.searches.entries import EraConfig
from hepad.searches.option_types import options_of
from hepad.searches.options import ROWS, SearchOptions

KEYS = tuple(name for name, option in options_of(SearchOptions).items() if option.group == ROWS)
"""The settings of a search that say how its rows are made and chosen."""


def preparation_of(config: SearchOptions, features: Sequence[str]) -> Preparation:
    """Return the preparation of the signal region, whose last cut leaves out the control region if there is one."""
    preparation = Preparation.of(config.cut, config.define)
    if (control := control_of(config)) is not None:
        if not config.control_check and (shared := set(map(folded, control.names)) & set(map(folded, features))):
            cause = (
                f"the control region is chosen by the feature '{min(shared)}', so it cannot be like the data in that"
            )
            raise HepadError(f"{cause}; leave it out of the features")
        preparation = replace(preparation, cuts=(*preparation.cuts, parse(f"!({control.text})")))
    of_categories = replace(preparation, cuts=tuple(categories_of(config).values())).inputs
    names = [*features, config.mass, *preparation.inputs, *of_categories]
    if config.jets is None:
        JetOptions.of(None, config.jet_mass, config.jet_cut)
        if config.branches:
            raise HepadError("`branches=` are those of stored jets; give `jets=` too")
        if config.unit is not None:
            raise HepadError("`unit=` is that of stored jets; give `jets=`, or scale a column with `define=`")
        return preparation
    observables = observables_for(names, FeatureSettings(), (), "the search")
    others = {"unit": config.unit, "observables": observables, "n_jets": jets_needed(map(folded, names))}
    jets = JetOptions.of(config.jets, config.jet_mass, config.jet_cut, config.branches, **others)
    return replace(preparation, jets=jets)


def categories_of(config: SearchOptions) -> dict[str, Expression]:
    """Return the expression of each category."""
    return {name: parse(text) for name, text in category_texts(config.category).items()}


def control_of(config: SearchOptions) -> Expression | None:
    """Return the expression that the control region's rows pass, or None if the search has no such region."""
    if config.control is None:
        if config.control_check:
            raise HepadError('`control_check=True` needs a control region; give one, as in `control="Q1 == Q2"`')
        return None
    has_template = config.background or not (isinstance(config.template, str) and config.template == "morph")
    if has_template and not config.control_check:
        remedy = (
            "leave out `template=` or the backgrounds, or give `control_check=True` to use the region only as a check"
        )
        raise HepadError(f"both a template and a control region are given as the background; {remedy}")
    return parse(config.control)


def as_texts(config: SearchOptions | EraConfig) -> Record:
    """Return the cuts and the definitions as a file holds them. A luminosity mask is named by its full path."""
    cuts = [str(Path(cut).expanduser().absolute()) if is_mask_path(cut) else cut for cut in cut_texts(config.cut)]
    return {"cut": cuts or None, "define": definition_texts(config.define) or None}


def recorded(config: SearchOptions) -> Record:
    """Return, for the provenance, those of these settings that were given."""
    given = {key: value for key in KEYS if (value := getattr(config, key))}
    given |= Preparation.of(config.cut, config.define).to_json()
    eras = []
    for era in config.era:
        eras.append({"name": era.name, "luminosity": era.luminosity} | Preparation.of(era.cut, era.define).to_json())
    backgrounds = [one.model_dump(include={"process", "cross_section", "era", "weight"}) for one in config.background]
    of_analysis = {"category": category_texts(config.category), "era": eras, "background": backgrounds}
    return given | {key: value for key, value in of_analysis.items() if value}
