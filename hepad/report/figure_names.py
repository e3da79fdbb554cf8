"""Which figures a search may have. That is known without matplotlib, which is slow to load."""

from hepad.report.peak_fits import MOST_FITS
from hepad.searches.views.regions import MOST_REGIONS

MOST_PAGES, MOST_STACKS = 15, 80
NAMES = (
    *("inclusive", "evidence", "reach", "significance", "sensitivity", "spectra", "scores", "features"),
    *("closure", "toys", "injection"),
    *(f"fit_{k + 1}" for k in range(MOST_FITS)),
    *(f"inputs_{k + 1}" for k in range(MOST_PAGES)),
    *(f"{kind}_{k + 1}" for kind in ("peak", "outside", "region") for k in range(MOST_REGIONS)),
    *(f"channels_{k + 1}" for k in range(MOST_FITS)),
    *(f"stack_{k + 1}" for k in range(MOST_STACKS)),
)
"""The names of all figures that a search may have."""
