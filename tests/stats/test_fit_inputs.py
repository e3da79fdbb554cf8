import numpy as np
import pytest
import uproot
from datacard_reader import Card
from scipy.special import ndtri
from support import optional_module

from hepad import BinnedModel, Systematic
from hepad.stats.fit_inputs import datacard, shape_datacard, workspace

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


@pytest.mark.parametrize(
    ("n", "b", "error"), [(900, 390, 0.3 * 390), (150, 100, 10), (7, 3, 3 / 2.4**0.5), (30, 9, 12)]
)
def test_the_card_of_one_count_has_our_likelihood(n, b, error, tmp_path):
    """Also where the error is that of no whole number of events, which a gmN cannot state."""
    (path := tmp_path / "card.txt").write_text(datacard(ours := BinnedModel(n, 1, b, error), "A title"))
    limits = [ours.limit(), ours.expected_limit()]
    observed, expected, z = Card(path).results(limits, [0])
    assert [observed, *expected, z] == pytest.approx([*limits, ours.significance()], rel=6e-3)


SIGNAL, BACKGROUND = np.array([1.0, 5, 9, 4, 0.5]), np.array([40.0, 31, 22, 17, 11])
ON_SIGNAL = (
    Systematic("luminosity", signal=(SIGNAL / 1.03, SIGNAL * 1.03)),
    Systematic("lopsided", signal=(SIGNAL * 0.8, SIGNAL * 1.1)),
    Systematic("scale", signal=([2, 6.5, 7.5, 2.5, 0.2], [0.5, 3.5, 9, 6, 1.5])),
    Systematic("idle", signal=(SIGNAL, SIGNAL)),
)
TILT = np.linspace(-0.2, 0.2, 5)
ON_BOTH = (
    Systematic("closure", background=(BACKGROUND / 1.2, BACKGROUND * 1.2)),
    Systematic("slope", (SIGNAL * 0.97, SIGNAL * 1.03), (BACKGROUND * (1 - TILT), BACKGROUND * (1 + TILT))),
)
LINE = np.linspace(0, 1, 5)
SHAPES = {
    "excess": BinnedModel(
        [43, 40, 41, 22, 9], SIGNAL, BACKGROUND, 0 * LINE, systematics=ON_SIGNAL + ON_BOTH, template_events=90
    ),
    "few": BinnedModel([2, 0, 0, 1, 0], SIGNAL, BACKGROUND / 30, 0 * LINE, systematics=ON_SIGNAL, template_events=5),
    "free": BinnedModel(
        [43, 40, 33, 22, 9], SIGNAL, BACKGROUND, 0 * LINE, systematics=ON_SIGNAL, free_shares=[LINE, 1 - LINE]
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Values in x were outside bounds")
@pytest.mark.parametrize("ours", SHAPES.values(), ids=SHAPES)
def test_pyhf_finds_our_cls_and_significance_with_systematics(ours):
    pyhf = optional_module("pyhf")
    model = (space := pyhf.Workspace(workspace(ours))).model()
    observed, band = pyhf.infer.hypotest(ours.limit(), space.data(model), model, return_expected_set=True)
    expected = [ours.expected_cls(ours.limit(), k) for k in range(-2, 3)]
    assert [float(observed), *map(float, band)] == pytest.approx([0.05, *expected], rel=0.01, abs=1e-5)
    p = pyhf.infer.hypotest(0, space.data(model), model, test_stat="q0")
    assert -ndtri(p) == pytest.approx(ours.significance(), abs=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize("ours", SHAPES.values(), ids=SHAPES)
def test_the_shape_card_has_our_likelihood_term_by_term(ours, tmp_path):
    text, histograms = shape_datacard(ours, ["Two\nlines"], "shapes.root")
    (tmp_path / "card.txt").write_text(text)
    with uproot.recreate(tmp_path / "shapes.root") as file:
        file.update({name: (values, np.arange(6.0)) for name, values in histograms.items()})
    card, likelihood, rng = Card(tmp_path / "card.txt"), ours._likelihood, np.random.default_rng(0)
    names = ["r", *(one.name for one in ours.systematics), *card.names[len(ours.systematics) :]]
    assert set(names) - set(card.names) == {"idle"}
    for _ in range(20):
        # Beyond θ = ±1 the two agree exactly. Within, they join a lopsided rate by different polynomials.
        x = np.r_[rng.uniform(0.5, 1.5, 1), rng.uniform(1, 1.2, len(names) - 1)]
        x[1 : 1 + len(ours.systematics)] *= rng.choice([-1, 1], len(ours.systematics))
        x[names.index("idle")] = 0
        theirs = card.deviance(x[[names.index(name) for name in card.names]], card.data)
        x[-1] = np.log(x[-1]) if ours.template_events else x[-1]
        assert theirs == pytest.approx(likelihood.deviance(x, likelihood.observed)[0], rel=1e-6)
    assert card.results([ours.limit()], [])[::2] == pytest.approx(
        [ours.limit(), ours.significance()], rel=0.01, abs=1e-3
    )
