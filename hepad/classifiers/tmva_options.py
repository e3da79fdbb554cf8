"""TMVA's option strings for a BDT, such as "!H:!V:NTrees=850:MinNodeSize=2.5%"."""

import math
from collections.abc import Callable
from typing import Any

from hepad.core.errors import HepadError, listing, suggestion


def _flag(text: str) -> bool:
    return {"true": True, "t": True, "ktrue": True, "1": True, "false": False, "f": False, "kfalse": False, "0": False}[
        text
    ]


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


# By TMVA's name: hepad's name, how to read the value, and TMVA's default.
_SUPPORTED: dict[str, tuple[str, Callable[[str], Any], Any]] = {
    "BoostType": (
        "boost_type",
        lambda text: {name: name for name in ("adaboost", "realadaboost", "grad")}[text],
        "adaboost",
    ),
    "NTrees": ("n_trees", int, 800),
    "MaxDepth": ("max_depth", int, 3),
    "MinNodeSize": ("min_node_size", lambda text: _number(text.removesuffix("%")), 5.0),
    "nCuts": ("n_cuts", int, 20),
    "UseBaggedBoost": ("bagged", _flag, False),
    "BaggedSampleFraction": ("bagged_sample_fraction", _number, 0.6),
    "AdaBoostBeta": ("beta", _number, 0.5),
    "UseYesNoLeaf": ("yes_no_leaves", _flag, True),
    "Shrinkage": ("shrinkage", _number, 1.0),
    "SkipNormalization": ("skip_normalization", _flag, False),
}
_OLD_NAMES = {"usebaggedgrad": "usebaggedboost", "gradbaggingfraction": "baggedsamplefraction"}
_ABOUT_OUTPUT = ("v", "h", "verbositylevel", "doboostmonitor")
# Options that are accepted only with the values that describe what hepad does.
_FIXED: dict[str, tuple[Callable[[str], Any], tuple[Any, ...]]] = {
    "SeparationType": (str, ("giniindex",)),
    "PruneMethod": (str, ("nopruning",)),
    "VarTransform": (str, ("none",)),
    "NegWeightTreatment": (str, ("ignorenegweightsintraining", "nonegweightsintraining")),
    "IgnoreNegWeightsInTraining": (_flag, (True,)),
    "NodePurityLimit": (_number, (0.5,)),
    "SigToBkgFraction": (_number, (1.0,)),
    **dict.fromkeys(("UseRandomisedTrees", "UseFisherCuts", "DoPreselection", "CreateMVAPdfs"), (_flag, (False,))),
}


def parse_options(text: str, *, boost_type: str) -> dict[str, Any]:
    """Return the settings in an option string, under the names that `TMVABDT` and `TMVABDTG` give them.

    What the string leaves out has TMVA's default, except that `boost_type` is the default kind of boosting.
    """
    known = {name.lower(): name for name in (*_SUPPORTED, *_FIXED)}
    settings = {ours: default for ours, _, default in _SUPPORTED.values()} | {"boost_type": boost_type}
    seen = set()
    for item in filter(None, map(str.strip, text.strip().strip("\"'").split(":"))):
        typed, has_value, value = (part.strip() for part in item.partition("="))
        if not has_value:
            typed, value = typed.lstrip("!~"), str(typed[0] not in "!~")
        if (key := _OLD_NAMES.get(typed.lower(), typed.lower())) in _ABOUT_OUTPUT:
            continue
        if key not in known:
            raise HepadError(f"the TMVA option '{typed}' is not supported; {suggestion(typed, _SUPPORTED)}")
        if (name := known[key]) in seen:
            raise HepadError(f"the TMVA option '{name}' is given twice; remove one")
        seen.add(name)
        try:
            if name in _SUPPORTED:
                settings[_SUPPORTED[name][0]] = _SUPPORTED[name][1](value.lower())
            elif _FIXED[name][0](value.lower()) not in _FIXED[name][1]:
                raise HepadError(
                    f"the TMVA option '{item}' is not supported; only {name}={listing(_FIXED[name][1])} is"
                )
        except HepadError:
            raise
        except (KeyError, ValueError):
            raise HepadError(f"the TMVA option '{name}' cannot be '{value}' here; mend or remove it") from None
    if not settings.pop("bagged"):
        settings["bagged_sample_fraction"] = None
    if settings["boost_type"] == "realadaboost":
        settings |= {"boost_type": "adaboost", "yes_no_leaves": False}
    return settings
