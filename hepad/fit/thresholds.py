"""The thresholds and priors that decide a verdict, each with its reason.

Constants that only steer where a fit starts, or that define a shape such as a cliff, stand beside their code.
"""

# The peaks

WIDEST_PEAK = 0.15
"""A peak's largest standard deviation over its mass. A wider structure is taken for a part of the background."""

NARROWEST_PEAK_IN_BINS = 0.4
"""Any narrower peak fills one bin alone, so the data cannot tell it from this one."""

LONGEST_TAIL = 0.75
"""The largest tail parameter. A Breit-Wigner has 0.5, and at 1 the peak would hold infinitely many events."""

LINE_SHAPE_ERROR = (0.02, 0.2)
"""The relative error of a peak's shape in its core and in its tails. Without it, a huge peak's flaws are more peaks."""

FREEDOM_COST = 9.0
"""What tails, a free width or a second peak must gain in −2 ln L. By chance they gain that much 3 times in 100."""

OVERLAP = 3.0
"""Terms that are closer than this many times the sum of their widths have a say in each other's shape."""

SHARE_AT_RESOLUTION = 0.8
"""If a resolution is given, peaks of just that width get this share of the chance of a false alarm."""

LARGEST_MODELLED_P = 0.1
"""A peak with a smaller global p-value is a part of the other peaks' model. Noise there would only blur them."""

# The background

REACHES = (6, 12, 24, 48, float("inf"))
"""How far a fit's window extends on each side, in the peak's widths. Under 6, a peak with tails has no sidebands."""

SIZE_PRIOR = (1.5, 1.0)
"""The size of the background's bends, in its logarithm: the median, and the standard deviation of the logarithm."""

LENGTH_PRIOR = (0.5, 1.2)
"""The same for the length of the bends, in ln m, in a spectrum of length 1. It is wide, so the sidebands decide."""

STEEPEST_BEND = 20.0
"""The most by which one bend changes the background's power of the mass. A freer background could imitate a peak."""

FLEXIBILITY_MARGIN = 1.0
"""The background is more flexible than the sidebands suggest by this many standard deviations, to be safe."""

LEAST_FIT_P = 0.01
"""A window whose fit has a smaller p-value holds something that is not smooth. It is used only if all windows do."""

REFERENCE = (3, 0.05)
"""A reference is the background's shape if it has 3 times the data's events. Bends then remain at 5% of their size."""

# The checks

TERM_COST = 4.0
"""What a peak or a break costs in the score for being there at all: odds of about 1 to 7."""

STEP_PRIOR = 3.0
"""The usual size of a step within a spectrum, in its logarithm. That is a prescale of 20."""

DECISIVE = 20.0
"""A difference of scores that leaves no doubt: odds of 20,000 to 1."""

EDGE_ODDS = (0.05, 6.5)
"""A trigger's turn-on leaves a bump of about 5%. Each factor e that a peak is wider adds 6.5 to what it must win by."""

WIDTH_RATIO = 4.0
"""Particles of like mass share a resolution. A peak this much wider than another is more often a reflection."""

FAINTEST_WIDE_PEAK = 0.1
"""The least height of the widest peak, over the background's. No background is known better over so wide a range."""

LEAST_OWN_SHARE = 0.5
"""A peak is in doubt if something else accounts for more than the rest of it."""

LEAST_PEAK_EVENTS = 3.5
"""Fewer than four events say nothing of a peak's shape, and one stray event would be a third of them."""

# The scan for regions

SPECTRUM_SHARE = 0.1
"""With features, the peaks among all events get this share of the chance of a false alarm. Regions get the rest."""

KINDS_OF_REGION = (0.8, 0.1, 0.1)
"""The shares of boxes, of boxes along combinations of features, and of unions. Most signals fit into one box."""

USUAL_FEATURES = 4
"""The number of features that a region uses under the prior, as two jets' masses and their two shapes do."""

USUAL_WIDTHS = (0.012, 0.033)
"""The relative widths that are scanned if no resolution is given: that of leptons or photons, and that of jets."""

SHARE_OF_WIDE_PEAKS = 0.1
"""The share of the prior for all wider peaks. A row of particles also looks like one of those at first."""

REGION_HEIGHTS = (0.0625, 365.0)
"""The least and the largest ratio of signal to background in a region. A lower peak cannot be told from a drift."""

DRIFT_PRIOR = (10.0, 2.0, 0.3, 0.15)
"""How far a region's log odds drift: level, slope, curvature and third power. The first two are nearly free."""

DRIFT_LENGTH = 0.33
"""The longest distance in ln m over which they drift by no more than that. It is ten widths of a dijet peak."""

SHARE_IN_MOVING_FRAME = 0.6
"""The share of its evidence that a true peak keeps in a region which moves, and so slides off the signal."""

REACHES_IN_SCAN = (2.0, 1.1, 4.0)
"""In a peak's widths, the sites that give it evidence, that can show no other, and that drop its region if it fails."""

MOST_SET_ASIDE = 3
"""The flagged regions after which a site is given up. Each further try is a chance to slip past the checks."""

# The fit and the checks of a region

TRANSFER_BENDS = 0.08
"""The bends of a transfer factor over those of a spectrum. Most of the spectrum's shape cancels in the ratio."""

TRANSFER_SLOPE = 12.0
"""A rival's usual power of the mass in that factor, twice the scan's. Any power before a step would make a peak."""

OWN_SPECTRUM = (0.4, 0.03)
"""The share of its Z that a peak must keep in its own spectrum, if the other events dip by over 3% of its height."""

CLEAR_DIP = 0.15
"""A dip of this share of the height of the excess that it makes is no noise. It casts doubt on all peaks around it."""

ECHO_SHIFTS = (1.5, 25.0)
"""How far an echo may lie from a region, in standard deviations of the peak's events. Nearer, it is the region."""

ECHO_ODDS = 0.5
"""The most ln of the odds for an echo. A particle passes it on one side at least, as the odds average 1 without one."""

FRINGE = 0.1
"""A region's fringe reaches beyond each of its cuts by this share of all events. Its soft border was about as wide."""

SIMULATION_MARGIN = 2.0
"""The errors by which a simulation's own peak is lowered, so that a small simulation casts no doubt by chance."""

SAME_PEAK = 1.5
"""Two candidates within this many widths are one particle. Two equal Gaussians need 2 to show a dip between them."""

MOST_REPEATS = 1.3
"""The factor by which copies of events may raise a yield's variance. A significance is then 14% too high."""

# Eras and categories

KINDS_OF_SHARING = (0.4, 0.3, 0.3)
"""The shares of a signal that the categories share as they do the background, in any other way, and of one alone."""

LEAST_ERA_EVENTS = 100
"""Eras with fewer events than this on average are fitted as one. They could show no turn-on, and hardly a slope."""

ERA_MARGIN = 2.0
"""The errors by which an era may fall below half of what the others predict. A particle at 5σ rarely does."""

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
