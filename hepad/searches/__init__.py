"""A search on unlabelled data: config, then inputs, then each statistic, then the result. `run.py` leads through it."""
