import numpy as np
import pytest

from hepad.jets.cluster import leading_jets
from hepad.jets.particles import Particles


@pytest.fixture(scope="session")
def jets(events):
    """The constituents of 120 jets. Every other particle has a pion's mass, so that rapidity and η differ."""
    jets = leading_jets(Particles.of(events), 1.0).constituents
    jets.p4[::2, 3] = np.hypot(jets.p4[::2, 3], 0.14)
    return jets
