"""Made-up spectra for the checks of the inclusive search: smooth ones, and look-alikes of well-known real samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from hepad.core.arrays import Floats


class Smooth(NamedTuple):
    """A density of events, up to a factor, between two masses."""

    low: float
    high: float
    density: Callable[[Floats], Floats]

    def expected(self, events: float, edges: Floats) -> Floats:
        """Return the mean count in each bin, by Simpson's rule."""
        ends, middles = self.density(edges), self.density((edges[1:] + edges[:-1]) / 2)
        shares = np.diff(edges) * (ends[1:] + 4 * middles + ends[:-1])
        return events * shares / shares.sum()

    def histogram(self, events: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw a histogram whose bins are as fine as those that a search makes of a table."""
        edges = np.geomspace(self.low, self.high, max(200, int(np.log(self.high / self.low) / 0.002)) + 1)
        return rng.poisson(self.expected(events, edges)).astype(float), edges

    def masses(self, events: int, rng: np.random.Generator) -> Floats:
        edges = np.geomspace(self.low, self.high, 100_001)
        return np.interp(rng.random(events), np.r_[0, np.cumsum(self.expected(1, edges))], edges)


def _bell(mass: Floats, centre: float, log_width: float) -> Floats:
    return np.exp(-0.5 * (np.log(mass / centre) / log_width) ** 2) / mass


SMOOTH = {
    "dijet": Smooth(1500, 8000, lambda m: (1 - m / 13000) ** 9 * (m / 13000) ** (-5 - 0.1 * np.log(m / 13000))),
    "exponential": Smooth(100, 180, lambda m: np.exp(-m / 35)),
    "rising": Smooth(0.29, 1.2, lambda m: np.sqrt(m - 0.279) * (1 + m)),
    "turn_on": Smooth(200, 1500, lambda m: expit((m - 300) / 25) * m**-4.5),
    "hump": Smooth(2, 110, lambda m: m**-2.2 + 0.25 * _bell(m, 11, 0.45)),
}

ROUGH = {
    "prescale": Smooth(100, 1000, lambda m: m**-3.0 * np.where(m > 300, 5, 1)),
    "two_triggers": Smooth(20, 300, lambda m: m**-4.0 * (0.1 * expit(m - 25) + expit((m - 60) / 3))),
    "sharp_turn_on": Smooth(200, 1500, lambda m: expit((m - 300) / 6) * m**-7.0),
    "mass_trigger": Smooth(2, 6, lambda m: (1 + 3 * expit((m - 2.8) / 0.02) * expit((3.4 - m) / 0.02)) / m),
    "endpoint": Smooth(10, 200, lambda m: m * expit((80 - m) / 2) + 3 * np.exp(-m / 60)),
    "argus": Smooth(5.2, 5.2895, lambda m: m * np.sqrt(1 - (m / 5.29) ** 2) * np.exp(20 * (m / 5.29) ** 2)),
    "threshold": Smooth(139.6, 165, lambda m: np.sqrt(m - 139.57) * np.exp(-m / 30)),
    "veto": Smooth(50, 200, lambda m: m**-2.0 * (np.abs(m - 91) > 10)),
    "narrow_hump": Smooth(10, 100, lambda m: m**-2.0 + 0.03 * _bell(m, 30, 0.13)),
    "skim": Smooth(2000, 6000, lambda m: m**-5.0 * np.where((m > 3300) & (m < 3700), 40, 1)),
    "three_triggers": Smooth(100, 2000, lambda m: m**-5.0 * (0.1 + ndtr((m - 220) / 15) + 10 * ndtr((m - 480) / 30))),
    "wide_window": Smooth(7, 14, lambda m: np.exp(-m / 9) * (1 + 6 * ndtr((m - 8.5) / 0.06) * ndtr((11.5 - m) / 0.08))),
    "triangle": Smooth(10, 160, lambda m: m * ndtr((100 - m) / 3) + 4 * np.exp(-m / 80)),
    "phase_space": Smooth(0.63, 1.73, lambda m: np.sqrt((m - 0.628) * (1.732 - m))),
    "momentum_cut": Smooth(10, 200, lambda m: m**-3.0 * (0.03 + np.sqrt(np.clip(1 - (40 / m) ** 2, 0, 1)))),
    "lost_pion": Smooth(5.0, 5.7, lambda m: np.exp((5 - m) / 0.8) + 2 * ndtr((5.14 - m) / 0.02)),
    "two_humps": Smooth(1, 100, lambda m: _bell(m, 4, 0.25) + _bell(m, 12, 0.18) + 0.05 / m**1.5),
    "small_steps": Smooth(60, 600, lambda m: m**-3.0 * (1 + 0.3 * ndtr((m - 150) / 4) - 0.3 * ndtr((m - 320) / 10))),
    "z_tail": Smooth(96, 200, lambda m: 1 / ((m - 91.2) ** 2 + 1.6) + 3e-4),
}


TRUE_BUMPS = ("narrow_hump", "two_humps")

# These were made up after the method.
FURTHER_ROUGH = {
    "second_channel": Smooth(100, 600, lambda m: m**-3.5 * (1 + 1.5 * np.sqrt(np.clip(1 - (346 / m) ** 2, 0, 1)))),
    "broken_power_law": Smooth(300, 3000, lambda m: np.minimum((m / 800) ** -1.5, (m / 800) ** -6.0)),
    "inefficient_band": Smooth(40, 250, lambda m: m**-2.5 * (1 - 0.4 * ndtr((m - 110) / 3) * ndtr((150 - m) / 5))),
    "long_tailed_turn_on": Smooth(400, 4000, lambda m: m**-5.0 * (0.5 + np.arctan((m - 700) / 35) / np.pi) ** 2),
    "two_endpoints": Smooth(20, 400, lambda m: m * (ndtr((110 - m) / 4) + 0.2 * ndtr((230 - m) / 9)) + 900 / m),
    "four_prescales": Smooth(
        50,
        1500,
        lambda m: m**-4.5 * (1 + 3 * expit((m - 90) / 4) + 12 * expit((m - 170) / 7) + 50 * ndtr((m - 420) / 25)),
    ),
}


def plain_peak(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw the manual's histogram: 600 events at 125, on 50,000 others."""
    return np.histogram(np.r_[100 + rng.exponential(35, 50_000), rng.normal(125, 1.5, 600)], 80, (100, 180))


def empty_tail(rng: np.random.Generator, events: int = 30) -> Floats:
    """Draw a peak at 3000, where the background is about 0.1 events."""
    background = Smooth(200, 12_999, lambda m: m**-4.5 * (1 - m / 13000) ** 8)
    return np.r_[background.masses(20_000, rng), rng.normal(3000, 90, events)]


def resonance(rng: np.random.Generator, events: int, mass: float, resolution: float, natural: float = 0) -> Floats:
    """Draw a Breit-Wigner peak with a radiative tail, smeared by a resolution that differs between events."""
    true = mass + natural / 2 * np.tan(rng.uniform(-1.55, 1.55, events))
    kept = np.sqrt(1 - 0.9 * rng.random(events) ** (1 / 0.06))
    return true * kept * (1 + resolution * rng.lognormal(0, 0.35, events) * rng.standard_normal(events))


def _between(low: float, high: float, *parts: Floats) -> Floats:
    mass = np.concatenate(parts)
    return mass[(mass > low) & (mass < high)]


def z_to_muons(rng: np.random.Generator, events: int) -> Floats:
    return _between(60, 120, resonance(rng, events, 91.19, 0.013, 2.5), 60 + rng.exponential(25, events // 25))


def z_to_electrons(rng: np.random.Generator, events: int) -> Floats:
    """A fifth of the pairs lose energy in cracks and in the endcaps."""
    good, poor = resonance(rng, events * 4 // 5, 91.0, 0.018, 2.5), resonance(rng, events // 5, 87.5, 0.045, 2.5)
    return _between(60, 120, good, poor, 60 + rng.exponential(40, events // 5))


def drell_yan(rng: np.random.Generator, events: int) -> Floats:
    """The cuts on the leptons' momenta make a hump near 45."""
    continuum = Smooth(15, 600, lambda m: expit((m - 42) / 4) * m**-3.5).masses(events // 8, rng)
    return _between(15, 600, resonance(rng, events, 91.19, 0.015, 2.5), continuum)


def j_psi(rng: np.random.Generator, events: int) -> Floats:
    return _between(2.8, 3.4, resonance(rng, events, 3.097, 0.01), rng.uniform(2.8, 3.4, events // 30))


def charmonium(rng: np.random.Generator, events: int) -> Floats:
    peaks = resonance(rng, events, 3.097, 0.01), resonance(rng, events // 30, 3.686, 0.01)
    return _between(2, 5, *peaks, 2 + rng.exponential(2, events // 2))


def upsilons(rng: np.random.Generator, events: int) -> Floats:
    shares = {9.46: 1, 10.023: 0.35, 10.355: 0.2}
    peaks = [resonance(rng, int(events * share), mass, 0.008) for mass, share in shares.items()]
    return _between(8, 12, *peaks, rng.uniform(8, 12, 2 * events))


def pure_peak(rng: np.random.Generator, events: int) -> Floats:
    return rng.normal(497.6, 4, events)


def transverse_mass(rng: np.random.Generator, events: int) -> Floats:
    """The Jacobian edge of a W boson, with a low hump of fake leptons."""
    cosine = 2 * np.sinh(np.arcsinh(2 * rng.uniform(-1, 1, events)) / 3)  # its density is 1 + cos²
    true = resonance(rng, events, 80.4, 0, 2.1) * np.sqrt(1 - cosine**2)
    seen = (true + rng.normal(0, 7, events))[true + rng.normal(0, 5, events) > 50]
    return _between(0, 200, seen, rng.gamma(3, 12, events // 5))


def four_leptons(rng: np.random.Generator, events: int) -> Floats:
    """The Z, the Higgs boson, and pairs of Z bosons, whose threshold is no particle."""
    pairs = Smooth(70, 800, lambda m: 0.04 * expit((200 - m) / 30) + expit((m - 183) / 3) * (m / 183) ** -4.5)
    peaks = resonance(rng, events // 8, 91.19, 0.013, 2.5), resonance(rng, events // 14, 125, 0.012)
    return _between(70, 800, *peaks, pairs.masses(events * 4 // 5, rng))


def whole_dimuons(rng: np.random.Generator, events: int) -> Floats:
    """All particles from the η to the Z, over three decades."""
    shares = {0.548: 0.003, 0.782: 0.02, 1.019: 0.025, 3.097: 0.2, 3.686: 0.01, 9.46: 0.03, 10.023: 0.01, 10.355: 0.006}
    peaks = [resonance(rng, int(events * share), mass, 0.01) for mass, share in shares.items()]
    rest = Smooth(0.25, 300, lambda m: np.sqrt(m - 0.211) / (1 + m**2.7) + 0.4 * _bell(m, 14, 0.5))
    return _between(0.25, 300, *peaks, resonance(rng, events // 12, 91.19, 0.014, 2.5), rest.masses(events // 2, rng))


class LookAlike(NamedTuple):
    """How to draw a sample, at which sizes, and its particles. A candidate at one of the `faint` masses is no fault."""

    draw: Callable[[np.random.Generator, int], Floats]
    sizes: tuple[int, ...]
    particles: tuple[float, ...]
    faint: tuple[float, ...] = ()


LOOK_ALIKES = {
    "z_to_muons": LookAlike(z_to_muons, (100, 500, 10_000, 1_000_000), (91.19,)),
    "z_to_electrons": LookAlike(z_to_electrons, (500, 10_000, 1_000_000), (91.0,)),
    "drell_yan": LookAlike(drell_yan, (2000, 300_000), (91.19,)),
    "j_psi": LookAlike(j_psi, (100, 5000, 1_000_000), (3.097,)),
    "charmonium": LookAlike(charmonium, (20_000, 1_000_000), (3.097, 3.686)),
    "upsilons": LookAlike(upsilons, (5000, 300_000), (9.46, 10.023, 10.355)),
    "pure_peak": LookAlike(pure_peak, (50, 1000, 100_000), (497.6,)),
    "transverse_mass": LookAlike(transverse_mass, (2000, 100_000, 1_000_000), (), (76,)),
    "four_leptons": LookAlike(four_leptons, (100, 280), (), (91.19, 125)),
    "many_four_leptons": LookAlike(four_leptons, (2000, 50_000), (91.19, 125)),
    "whole_dimuons": LookAlike(
        whole_dimuons, (100_000, 2_000_000), (0.782, 1.019, 3.097, 3.686, 9.46, 10.023, 91.19), (0.548, 10.355)
    ),
}
