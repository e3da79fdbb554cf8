"""Smooth local excesses of data over a template."""
