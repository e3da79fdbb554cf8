"""Checks that tables belong together, as small functions on plain arrays. docs/reference/checks.md describes them.

A fault that makes a result wrong for certain is raised. A doubt is returned as a message, for the caller to warn of.
"""
