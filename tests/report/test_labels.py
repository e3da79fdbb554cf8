import io
from dataclasses import replace
from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import hepad
from hepad import HepadError, HepadWarning, SearchConfig
from hepad.report.labels import html_label, typeset
from hepad.report.style import style
from hepad.searches.labels import Labels, labels_of

LONG = "The longest label that is allowed_{xy} [GeV]"


def labels(typical_mass=3500, **settings):
    return labels_of(SearchConfig(table="data.root", **settings), ["light_mass"], typical_mass)


def test_only_what_is_known_is_stated():
    assert (labels().sqrt_s, labels().label_of("mjj")) == (None, "m_{jj} [GeV]")
    in_tev = labels(3.5, sqrt_s=13.6)
    assert (in_tev.sqrt_s, in_tev.label_of("mjj"), in_tev.unit_of("light_mass")) == (13600, "m_{jj}", None)
    assert labels(mass="M", labels="M = m_{ee} [MeV]", sqrt_s=10_580).sqrt_s == pytest.approx(10.58)
    with pytest.warns(HepadWarning, match="no figure shows a column 'light_mas'.*did you mean 'light_mass'"):
        labels(labels={"light_mas": "m"})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"labels": "mjj"}, "write COLUMN=TEXT"),
        ({"labels": {"mjj": 3}}, "write COLUMN=TEXT"),
        ({"labels": ["mjj=a", "MJJ=b"]}, "two labels"),
        ({"experiment": "two\nlines"}, "cannot label a figure"),
        ({"experiment": "x" * 41}, "up to 40 characters"),
        ({"luminosity": -1}, "must be above 0"),
    ],
)
def test_bad_labels_are_refused(settings, cause):
    with pytest.raises(HepadError, match=cause):
        labels(**settings)


def test_a_label_is_never_read_as_a_formula_or_as_markup(caplog):
    texts = [r"$\frac{$", r"a\_{1}", r"\$_{1}", "W'_{a'b}^{*}_{2}", "_{ }", "a_{b_{c}}", r"x_{\bad}", "50% #1 {}_{1}$"]
    texts += ["Z′_{ℓℓ} → ℒ ⊥ ∑", "\\ℒ_{ℏ}"]
    with style():
        figure = Figure()
        for text in texts:
            figure.text(0, 0, typeset(text))
        figure.savefig(io.BytesIO(), format="pdf")  # which raises for a formula that it cannot parse
    assert "dummy symbol" not in caplog.text
    assert html_label(Labels(columns={"x": "<b>_{1}_{<i>}"}), "x") == "&lt;b&gt;<sub>1</sub>_{&lt;i&gt;}"


def drawn_texts(figure, monkeypatch):
    """The text and the box of everything that is written on a figure."""
    found, draw = {}, Text.draw

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_text(), Text.get_window_extent(text, renderer)
        draw(text, renderer)

    with monkeypatch.context() as patch, style():
        patch.setattr(Text, "draw", recording)
        FigureCanvasAgg(figure).draw()
    return list(found.values())


@pytest.mark.slow
def test_the_longest_labels_stay_on_their_figures_and_apart(found, monkeypatch):
    columns = dict.fromkeys(["mjj", *"abcd"], LONG)
    result = replace(found, labels=Labels("An experiment with a name of 40 letters.", 1234.5, 13600, columns))
    for name, figure in hepad.plot.search(result).items():
        texts = drawn_texts(figure, monkeypatch)
        assert "1234.5 fb⁻¹, √s = 13.6 TeV" in dict(texts), name
        for text, box in texts:
            assert figure.bbox.padded(1).count_contains(box.corners()) == 4, (name, text)
        assert not [(name, a, b) for (a, one), (b, other) in combinations(texts, 2) if one.padded(-1).overlaps(other)]
