"""Excesses that do not lie along the features' axes: tilted ellipsoids, and slopes along a learned direction."""
