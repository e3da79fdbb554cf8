import io

import matplotlib as mpl
import numpy as np
import pytest

import hepad


@pytest.fixture(scope="module")
def curve():
    return hepad.sic_curve(*np.random.default_rng(0).normal([[2], [0]], size=(2, 2000)))


def test_the_plotted_numbers(curve):
    for draw, height, random in (
        (hepad.plot.sic, curve.sic, np.sqrt),
        (hepad.plot.roc, 1 / curve.background_efficiency, np.reciprocal),
    ):
        (axes,) = draw(curve).axes
        np.testing.assert_array_equal(axes.lines[0].get_data(), [curve.signal_efficiency, height])
        np.testing.assert_allclose(axes.lines[1].get_ydata(), random(axes.lines[1].get_xdata()))
        assert axes.get_ylim()[1] > height.max()


def test_a_pdf_has_truetype_fonts_and_the_global_style_stays(curve, caplog):
    before = dict(dict.items(mpl.rcParams))
    hepad.plot.sic(curve).savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/CIDFontType2" in pdf.getvalue()
    assert b"/Type3" not in pdf.getvalue()
    assert dict(dict.items(mpl.rcParams)) == before
    assert not caplog.records


def test_users_text_stays_text(curve):
    figure = hepad.plot.sic({"_first $\\nonsense$": curve, "second": curve}, title="$\\nonsense{$")
    figure.savefig(io.BytesIO(), format="png")
    assert [text.get_text()[:6] for text in figure.axes[0].get_legend().get_texts()] == ["_first", "second", "Random"]
