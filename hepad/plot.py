"""Results in, a matplotlib Figure out. Nothing here touches pyplot or the global style."""

from hepad.report.candidate_fit import candidate
from hepad.report.curves import roc, sic
from hepad.report.limits import band, limit
from hepad.report.models import importance, overtraining, svm_search, svm_significance
from hepad.report.searches import search

__all__ = [
    "band",
    "candidate",
    "importance",
    "limit",
    "overtraining",
    "roc",
    "search",
    "sic",
    "svm_search",
    "svm_significance",
]
