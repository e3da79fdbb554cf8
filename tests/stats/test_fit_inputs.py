import numpy as np
import pytest
from support import optional_module

from hepad import BinnedModel
from hepad.stats.fit_inputs import datacard, workspace

MODELS = [BinnedModel(150, 1, 100, 100 / 120**0.5), BinnedModel(400, 1, 220, 22), BinnedModel(9, 1, 1.5, 1.5 / 3**0.5)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("ours", MODELS)
def test_pyhf_fits_the_workspace_to_our_significance(ours):
    pyhf = optional_module("pyhf")
    space = pyhf.Workspace(workspace(ours))
    model = space.model()
    bounds, fixed = model.config.suggested_bounds(), model.config.suggested_fixed()
    q0 = pyhf.infer.test_statistics.q0(0, space.data(model), model, model.config.suggested_init(), bounds, fixed)
    assert np.sqrt(q0) == pytest.approx(ours.significance(), abs=2e-3)


@pytest.mark.parametrize("ours", MODELS)
def test_the_datacard_follows_combines_format(ours):
    """That of "Preparing the datacard" in Combine's manual, whose parser also demands rate = N·α for a gmN."""
    *head, nuisance = (line.split() for line in datacard(ours, "A title").splitlines() if line[0] not in "#-")
    assert " ".join(line[0] for line in head) == "imax jmax kmax bin observation bin process process rate"
    assert [int(line[1]) for line in head[:3]] == [1, 1, 1]
    assert (int(head[4][1]), head[7][1:], float(head[8][2])) == (ours.observed, ["0", "1"], ours.background)
    _, kind, events, on_signal, alpha = nuisance
    assert (kind, on_signal) == ("gmN", "-")
    assert int(events) * float(alpha) == pytest.approx(ours.background[0])
    assert int(events) ** 0.5 * float(alpha) == pytest.approx(ours.background_error[0])
