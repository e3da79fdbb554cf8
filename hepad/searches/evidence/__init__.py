"""The scan that averages the likelihood ratio of a peak over masses, widths and regions of the features.

That average E is an e-value: its mean is at most 1 without a signal, so 1/E is a global p-value. The scan only proposes
regions and pays for their trials. `../regions/` fits and checks them, and docs/explanation/evidence.md explains both.
"""
