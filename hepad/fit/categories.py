"""One fit of several categories of events. Each has a background of its own, and they share one peak."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from hepad.fit.cells import Cells
from hepad.fit.measurement import significance_of
from hepad.fit.model import Fit, Model
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.windows import best_window


class SharedPeak(NamedTuple):
    """The fit of all categories, whose peak holds the events of all, and that peak's local significance."""

    fit: Fit
    local_z: float


def measure_in_categories(scopes: Sequence[Scope], shares: Sequence[float], peak: Peak) -> SharedPeak:
    """Fit a peak near the given one. Each category has the share of its events that `shares` gives."""
    models = []
    for scope, share in zip(scopes, shares, strict=True):
        models.append(best_window(scope, replace(peak, events=share * peak.events)).fit.model)
    fit = joined(models, shares, scopes[0].freed_peak(peak, at_resolution=scopes[0].is_at_resolution(peak))).fit()
    local_z, _ = significance_of(fit)
    return SharedPeak(fit, local_z)


def joined(models: Sequence[Model], shares: Sequence[float], peak: Peak) -> Model:
    """Return a model of all these models' cells, with their smooth backgrounds side by side, and one peak."""
    parts = [model.cells for model in models]
    cells = Cells(
        starts=np.concatenate([part.starts for part in parts]),
        stops=np.concatenate([part.stops for part in parts]),
        counts=np.concatenate([part.counts for part in parts]),
        dispersion=np.concatenate([part.dispersion for part in parts]),
        mass=np.concatenate([part.mass for part in parts]),
        # A peak's events are its density times the length, so a shorter length gives a category its share.
        length=np.concatenate([share * part.length for share, part in zip(shares, parts, strict=True)]),
        exposure=np.concatenate([part.exposure for part in parts]),
    )
    return Model(
        cells=cells,
        dispersion=np.concatenate([model.dispersion for model in models]),
        basis=block_diag(*(model.basis for model in models)),
        constraints=np.concatenate([model.constraints for model in models]),
        coefficients=np.concatenate([model.coefficients for model in models]),
        terms=(peak,),
    )
