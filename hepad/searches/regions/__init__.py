"""The search in regions of the features: the scan proposes a region, the fit measures it, and the checks judge it."""
