"""The check that an excess is no part of a ridge which was recognised at another mass.

A ridge makes an excess wherever a region meets it. Where it turns back, or leaves the data, that excess has no echoes.
"""

from collections.abc import Sequence

import numpy as np

from hepad.fit import thresholds
from hepad.searches.checks.record import Check
from hepad.searches.checks.region_excess import RegionExcess


def beside_ridge(excess: RegionExcess, ridges: Sequence[RegionExcess]) -> Check:
    """Its cuts on features in which no ridge moves must reject most events, unless it far outshines the ridge.

    The value is the share of the events that those cuts keep, for the ridge that leaves most.
    """
    shares = [0.0]
    for ridge in ridges:
        is_comparable = ridge.measurement.local_z > thresholds.LEAST_OWN_SHARE * excess.measurement.local_z
        is_near = abs(np.log(ridge.peak.mass / excess.peak.mass)) < 2 * thresholds.DRIFT_LENGTH
        if ridge is not excess and is_comparable and is_near:
            shares.append(_share_kept_by_other_cuts(excess, ridge.selection.features))
    return Check.at_most("beside_ridge", max(shares), thresholds.LEAST_OWN_SHARE)


def _share_kept_by_other_cuts(excess: RegionExcess, features: set[str]) -> float:
    """Of the events that pass the region's cuts on these features, return the share that passes its other cuts too."""
    selection = excess.selection
    boxes = []
    for box in selection.boxes:
        names = [name for name in box if features & set(selection.combinations.get(name, [name]))]
        boxes.append({name: box[name] for name in names})
    passing = selection._replace(boxes=tuple(boxes)).contains(excess.events)
    return float(excess.is_inside.sum() / max(np.sum(passing), 1)) if any(boxes) else 0.0
