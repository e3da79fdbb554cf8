"""Draw the pictures of the README, the tutorials and the explanations into docs/figures.

    python analysis/manual_figures.py [NAME ...]

All use the bundled simulation or formulas. Only two need a file in the working folder, and so are drawn only if they
are named: `dimuons` needs cms_dimuons.parquet, and `pentaquarks` needs pentaquarks.csv, which is HEPData's CSV of
doi:10.17182/hepdata.89271.v1/t3.
"""

import argparse
import re
import runpy
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from scipy.special import logsumexp

import hepad
from hepad.report.style import style
from hepad.templates.morph import Morph
from hepad.templates.sidebands import Sidebands

PROJECT = Path(__file__).resolve().parent.parent
BLUE, RED, ORANGE, GREY = "#3f90da", "#bd1f01", "#ffa90e", "#717581"
MJJ = r"$m_{jj}$ [GeV]"


def panels(*titles, width=6.2, **options):
    figure = Figure(figsize=(width * len(titles), 5), layout="constrained")
    row = figure.subplots(1, len(titles), **options)
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, fontsize=19, pad=10)
    return figure, row


def draw_counts(axes, edges, counts, label):
    axes.errorbar((edges[1:] + edges[:-1]) / 2, counts, np.sqrt(counts), fmt="o", color="black", ms=5, label=label)


def found():
    """The demo's search: all events, and those in the candidate's region."""
    table = hepad.read_table(PROJECT / "data" / "spectrum.parquet")
    result = hepad.search(table, range=(2800, 4500), resolution=0.03, jobs=1)
    inside, z = result.regions[0].spectrum, result.candidates[0].global_z
    figure, (left, right) = panels("All events", "In the region that hepad finds")
    draw_counts(left, inside.edges, np.histogram(table.mjj.to_numpy(), inside.edges)[0], "Simulated events")
    right.stairs(inside.background + inside.signal, inside.edges, color=RED, lw=2, label=f"Peak, {z:.0f}σ global")
    right.stairs(inside.background, inside.edges, color=BLUE, fill=True, alpha=0.5, label="Background")
    draw_counts(right, inside.edges, inside.counts, None)
    for axes in (left, right):
        axes.set(xlabel=MJJ, ylabel="Events", xlim=inside.edges[[0, -1]], ylim=(0, 1.15 * axes.get_ylim()[1]))
        axes.legend(loc="upper right", handlelength=1)
    return figure


def weak_supervision():
    """A template, data with 1% of signal, and what a classifier learns from the two."""
    table = hepad.read_table(PROJECT / "data" / "features.parquet", cut="3300 < mjj < 3700")
    names = ("light_mass", "heavy_mass")
    rows, is_signal = np.column_stack([table[name].to_numpy() for name in names]), table.label.to_numpy() == 1
    background = np.random.default_rng(0).permutation(rows[~is_signal])
    template, data = background[:20_000], np.r_[background[20_000:40_000], rows[is_signal][:200]]
    model = hepad.train(
        *(dict(zip(names, sample.T, strict=True)) for sample in (data, template)),
        features=names,
        classifier=hepad.AnomalyBDT(random_state=0, n_jobs=1),
    )
    figure, row = panels("Template: background", "Data: 1% is signal", "The learnt score", width=4.4, sharey=True)
    for axes, sample in zip(row, (template, data), strict=False):
        axes.plot(*sample.T, ".", ms=2, mew=0, color="black", alpha=0.5)
    x, y = np.meshgrid(np.linspace(0, 300, 150), np.linspace(0, 800, 200))
    score = np.asarray(model.score(dict(zip(names, (x.ravel(), y.ravel()), strict=True)))).reshape(x.shape)
    figure.colorbar(row[2].pcolormesh(x, y, np.ma.masked_where(x > y, score), cmap="Reds"))
    for axes in row:
        axes.set(xlabel="Lighter jet's mass [GeV]", xlim=(0, 299), ylim=(0, 800))
    row[0].set_ylabel("Heavier jet's mass [GeV]")
    return figure


def templates():
    """A window with its sidebands, and both kinds of template for a made-up feature that grows with the mass."""
    rng, rows, window = np.random.default_rng(0), 400_000, hepad.Window(3300, 3700)
    mass = np.sort(2500 + rng.exponential(600, rows))
    feature = rng.normal(mass / 7 - 300, 20)
    numbers = np.arange(rows)
    data = hepad.Events(mass, feature[:, None], numbers.astype(np.uint64), np.ones(rows), numbers, ("x",))
    figure, (left, right) = panels("A window and its sidebands", "A feature in that window")
    left.hist(mass, np.arange(2800, 4301, 50), histtype="step", color="black", lw=2)
    left.axvspan(*window, color=GREY, alpha=0.25, lw=0, label="Window")
    left.axvspan(3100, 3300, color=ORANGE, alpha=0.4, lw=0, label="Sidebands")
    left.axvspan(3700, 3900, color=ORANGE, alpha=0.4, lw=0)
    left.set(xlabel=MJJ, ylabel="Events", xlim=(2800, 4300))
    left.legend(frameon=True, framealpha=1)
    edges, inside = np.arange(90, 311, 5), feature[window.contains(mass)]
    for kind, colour in ((Sidebands, ORANGE), (Morph, BLUE)):
        made = kind(200).background(data, window, rng)
        weights = made.weights * len(inside) / made.weights.sum()
        right.hist(made.X[:, 0], edges, weights=weights, histtype="step", color=colour, lw=2.5, label=kind.name)
    draw_counts(right, edges, np.histogram(inside, edges)[0], "Data")
    right.set(xlabel="Feature", ylabel="Events", xlim=edges[[0, -1]], ylim=(0, 1.25 * right.get_ylim()[1]))
    right.legend(loc="upper right", handlelength=1)
    return figure


def e_values():
    """How often E is large without a signal, in a counting experiment that is small enough to sum exactly."""
    rng, bins, expected, signals = np.random.default_rng(0), 40, 100, np.array([10, 20, 30, 40])
    figure, row = panels("The background is as assumed", "The detector adds 30% to one bin", sharey=True)
    levels = np.logspace(0, 4, 60)
    for axes, fault in zip(row, (0, 0.3), strict=True):
        counts = rng.poisson(expected * (1 + fault * (np.arange(bins) == 0)), (100_000, bins))
        log_ratios = counts[..., None] * np.log1p(signals / expected) - signals
        e = np.exp(logsumexp(log_ratios, axis=(1, 2))) / (bins * len(signals))
        axes.fill_between(levels, 1 / levels, 1, color=RED, alpha=0.1, lw=0)
        axes.loglog(levels, 1 / levels, "--", color=RED, label="The bound, 1/x")
        axes.loglog(levels, [np.mean(e >= level) for level in levels], color=BLUE, label="Without a signal")
        axes.set(xlabel="x", xlim=(1, 9000), ylim=(1e-4, 1))
    row[0].set_ylabel("Share of experiments with E ≥ x")
    row[0].legend(loc="upper right")
    return figure


def limit():
    """The result of the tutorial "From NanoAOD to a limit", from the files that it prints."""
    page = (PROJECT / "docs" / "tutorials" / "nanoaod-to-limit.md").read_text("utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        for name, text in re.findall(r"^```\w+\n# (\w+\.\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
            Path(name).write_text(text, encoding="utf-8")
        runpy.run_path("make_samples.py")
        return hepad.plot.limit(hepad.limit("analysis.toml", jobs=1))["limit"]


def dimuons():
    """The spectrum of the tutorial "Rediscover the Z"."""
    return hepad.plot.search(hepad.search("cms_dimuons.parquet", mass="M"))["inclusive"]


def pentaquarks():
    """The fits of a default search of LHCb's weighted J/ψ p spectrum, and the masses of arXiv:1904.03947."""
    result = hepad.search("pentaquarks.csv")
    figure, row = panels("P$_c$(4312)", "P$_c$(4440), beside P$_c$(4457)")
    for axes, published in zip(row, ([4311.9], [4440.3, 4457.3]), strict=True):
        nearest = min(result.candidates, key=lambda candidate: abs(candidate.mass - published[0]))
        hepad.plot.candidate(result, nearest, ax=axes)
        axes.set(xlim=(published[0] - 75, published[0] + 75), ylim=(200, 0.85 * axes.get_ylim()[1]))
        axes.vlines(published, *axes.get_ylim(), color=GREY, linestyle=":", lw=1.5, label="LHCb's masses")
        axes.get_legend().remove()
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def main():
    bundled = (found, weak_supervision, templates, e_values, limit)
    pictures = {draw.__name__: draw for draw in (*bundled, dimuons, pentaquarks)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(pictures))
    for name in parser.parse_args().names or [draw.__name__ for draw in bundled]:
        with style():
            pictures[name]().savefig(PROJECT / "docs" / "figures" / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
