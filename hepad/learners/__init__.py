"""The compiled learning algorithms, on bare arrays: trees, bumps, the SVM and networks."""
