"""The constants that decide a limit, each with its reason. Those of the background are in `hepad.fit.thresholds`."""

EVIDENCE, DISCOVERY = 3.0, 5.0
"""The significances whose cross-sections are quoted."""

TAGGED_REACH = 7.0
"""How far from the signal's mass the events are split into categories, in its widths. A transfer factor needs
sidebands, but one that reached a trigger's turn-on would have to be very flexible."""

TAGGER_CUTS = (0.1, 0.02, 0.004, 0.001, 0.0002)
"""The shares of the data that pass the cuts between a tagger's categories. Finer steps gain a few percent."""

LEAST_TAGGED = 10.0
"""A tagger's tightest cut leaves about this many events in the window. Fewer could not measure a transfer factor."""

TAGGER_MEMBERS = 10
"""The size of a tagger's ensemble. With the signal's own simulation to learn from, more members gain little."""

MOST_MASS_AUC = 0.7
"""Features that tell the window from its sidebands with this area under the ROC curve are kept from a tagger. Those of
QCD jets stay near 0.5, and one that gives the mass to 10% reaches this."""

LEAST_AFTER_CUT = 5.0
"""The expected events in the window below which a cut on the search's own classifier is not used."""

LEAST_GAIN = 0.95
"""Such a cut is used if it brings the expected limit below this share of the inclusive one."""

FEW_EVENTS = 5.0
"""Toys give the limit if the effective background is smaller. Without any, the formulas would be 35% too strong."""

POOR_FIT = 0.002
"""A fit with a smaller p-value is flagged. By chance that hits one of a few dozen masses once in 20 limits."""

INTERPOLATION_STEP, MOST_INTERPOLATED = 0.5, 12
"""The step between interpolated masses in the signal's widths, and their largest number between two samples."""

RECOVERY_STRENGTHS, RECOVERY_TOYS = (1.0, 2.5, 5.0), 100
"""The signals that are injected to test the fit, in median limits, and the toys of each."""
