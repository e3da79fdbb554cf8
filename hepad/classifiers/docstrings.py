"""The entries that several classifiers' docstrings share. A line such as `$common_parameters` stands for them."""

import inspect
from string import Template

_COMMON_PARAMETERS = """\
negative_weights : {"drop", "abs", "error"}
    What to do with rows of negative weight: leave them out, take their absolute weight, or refuse them.
random_state : int, numpy.random.Generator or None
    The seed of all random choices. With None, each fit differs.
n_jobs : int or None
    The number of threads. None means all cores. The result does not depend on it."""

_COMMON_ATTRIBUTES = """\
classes_ : numpy.ndarray
    The two labels, in ascending order. The second is class 1: the data, or the signal.
n_features_in_ : int
    The number of features that `fit` was given.
feature_names_in_ : numpy.ndarray
    Their names, if they came as a DataFrame.
n_negative_weights_ : int
    The number of training rows that had a negative weight."""

_TMVA_PARAMETERS = """\
options : str or None
    A TMVA option string, such as "NTrees=850:MaxDepth=3". It starts from TMVA's own defaults, and then decides all
    the settings of the trees.
n_trees : int
    The number of trees: TMVA's NTrees.
max_depth : int
    The most splits on the way to a leaf: TMVA's MaxDepth.
min_node_size : float
    The least share of the training rows in a leaf, in percent: TMVA's MinNodeSize.
n_cuts : int
    The number of evenly spaced cuts that are tried on each feature: TMVA's nCuts. -1 tries every bin.
bagged_sample_fraction : float or None
    The size of the random sample on which each tree is grown, as a part of all rows: TMVA's BaggedSampleFraction.
    None grows each tree on all rows.
members : int
    The number of such forests that are averaged. With more than 1, each trains on its own random half of the rows.
skip_normalization : bool
    Leave the classes' sums of weights as they are, instead of making them equal."""


def with_shared_entries(docstring: str) -> str:
    """Return the docstring with the shared entries written out, as `help` and the manual show it."""
    return Template(inspect.cleandoc(docstring)).safe_substitute(
        common_parameters=_COMMON_PARAMETERS, common_attributes=_COMMON_ATTRIBUTES, tmva_parameters=_TMVA_PARAMETERS
    )
