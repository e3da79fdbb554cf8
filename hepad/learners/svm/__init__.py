"""Weighted support vector machines with a Gaussian kernel: solving, tuning and scoring."""
