"""The functions and results that users call in Python. They join the analysis below to the report."""
