"""A limit's model as pyhf and Combine get it."""

from dataclasses import replace

from hepad.limits.config import SIGNAL_SIZE, TRAINING
from hepad.stats.binned import BinnedModel
from hepad.stats.linear import BACKGROUND, linearised


def exported(model: BinnedModel, tag: str) -> BinnedModel:
    """Return the model with a linear background, and with the `tag` on the names of hepad's own parameters.

    A combination ties together all parameters of one name. The tag keeps those of two searches apart.
    """
    model = linearised(model)
    systematics = []
    for one in model.systematics:
        is_own = one.name in (SIGNAL_SIZE, TRAINING) or one.name.startswith(BACKGROUND)
        systematics.append(replace(one, name=f"{one.name}_{tag}") if is_own and tag else one)
    return replace(model, systematics=tuple(systematics))
