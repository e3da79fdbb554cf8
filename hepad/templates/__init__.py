"""Models of the background, a file for each kind. `template.py` has the contract that they all follow."""
