"""The numbers of the fit whose change could turn a verdict, each with its reason."""

# Binning

LEAST_EVENTS = 10
"""Fewer events than this say nothing of a shape. It is also the count below which a tail is dying out."""

LEAST_BINS = 8
"""A peak has three parameters and a background at least two, and some bins must be left to test them."""

BIN_WIDTH = 0.002
"""A bin's width over its mass. It is about the best mass resolution of a detector at the LHC."""

SIDEBAND = 0.35
"""How far the fit reaches beyond the searched range, in ln m. That is over twice the width of the widest peak."""

OUTLIER_GAP = 0.5
"""A few masses beyond so long a gap in ln m are left out. They would stretch the background over an empty range."""

CLEAR_Z = 3.5
"""The significance at which the bins contradict what was given. An honest spectrum reaches it once in 4,000."""

FOLDED_RATIO = 1.5
"""An end bin this far above its neighbours' trend holds the overflow. A smooth curve does not bend so fast."""
