"""The tree engine: binning, growing, boosting, and the flat forest that scores."""
