"""The statistic that counts events in windows of mass, after a cut on a classifier that was trained there."""
