"""The fits of a study, checked against its tables before any of them runs."""

import logging
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from hepad.checks.values import Named, compare_tables
from hepad.core.arrays import Mask
from hepad.core.errors import HepadError, suggestion, warn_of
from hepad.core.regions import SignalRegion
from hepad.features.settings import FeatureSettings, agreed_settings
from hepad.io.inputs import Paths, expand
from hepad.studies.config import Config, Point
from hepad.studies.fits import Fit
from hepad.studies.samples import Pool, Sample, read_pool, sizes_of
from hepad.studies.settings import ROOT_KINDS
from hepad.studies.toy import ToyFit
from hepad.tables.doubts import doubt_of_copies, doubts_of_selection, summaries_by_input
from hepad.tables.selection import SelectedInput

MAX_FITS = 100_000


class _Survey(NamedTuple):
    rows: int
    inside: Mask
    settings: FeatureSettings
    digest: str
    inputs: list[SelectedInput]
    values: list[Named]  # of each file
    copies: str | None


class Plan:
    """The fits of each point of a config.

    `tables` replace those of the config, and make its sizes scale to the background that there is.
    """

    def __init__(self, config: Config, tables: Mapping[str, Paths]) -> None:
        points = config.points
        if (count := sum(point.settings.repeats for point in points)) > MAX_FITS:
            raise HepadError(f"{config.path}: its {count:,} fits are over the limit of {MAX_FITS:,}; scan fewer values")
        known = {*config.tables, *(name for p in points if p.settings.mode != "svm-toy" for name in _names(p))}
        if unknown := [name for name in tables if name not in known]:
            raise HepadError(
                f"{config.path}: it has no table '{unknown[0]}' to replace; {suggestion(unknown[0], known)}"
            )
        if not shutil.which("root") and any(point.settings.classifier in ROOT_KINDS for point in points):
            logging.getLogger(__name__).info("ROOT is not on the PATH, so TMVA's own classifiers are left out")
            points = [point for point in points if point.settings.classifier not in ROOT_KINDS]
        if not points:
            raise HepadError(f"{config.path}: all its points need ROOT; put 'root' on the PATH")
        self._config, self._tables, self._is_scaled = config, {**config.tables, **tables}, bool(tables)
        self._surveys: dict[Sample, _Survey] = {}
        self._pairs: dict[tuple[Sample, Sample], list[str | None]] = {}  # the doubts of each background and signal
        self.scale: float | None = None
        self.points = [(point, self._fits(point)) for point in points]
        agreed_settings((str(sample), survey.settings) for sample, survey in self._surveys.items())
        warn_of(doubt for doubts in self._pairs.values() for doubt in doubts)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(file.path for sample in self._surveys for file in sample.files))

    def _fits(self, point: Point) -> list[Fit] | list[ToyFit]:
        settings = point.settings
        if settings.mode == "svm-toy":
            return [ToyFit(settings, repeat) for repeat in range(settings.repeats)]
        samples = (
            self._sample(point, "background", is_signal=False),
            self._sample(point, settings.signal, is_signal=True),
        )
        background, signal = map(self._survey, samples)
        if samples not in self._pairs:
            self._pairs[samples] = [
                *doubts_of_selection(background.inputs, signal.inputs),
                *(doubt.message for doubt in compare_tables(background.values + signal.values)),
                background.copies,
                signal.copies,
            ]
        if self._is_scaled:
            self.scale = min(1.0, background.rows / self._config.background_rows)
        sizes, digests = sizes_of(settings, signal.rows, self.scale), (background.digest, signal.digest)
        fits = [Fit(settings, repeat, sizes, samples, digests) for repeat in range(settings.repeats)]
        for fit in fits if settings.redraw and sizes.before_window else fits[:1]:
            fit.parts(background.rows, signal.inside)
        return fits

    def _sample(self, point: Point, name: str, *, is_signal: bool) -> Sample:
        if name not in self._tables:
            raise HepadError(f"{self._config.path}: it needs a table '{name}'; add it under [tables]")
        files = tuple(file.absolute() for file in expand(self._tables[name]))
        settings = point.settings
        return Sample(files, is_signal, settings.feature_names, SignalRegion.of(settings.window), settings.preparation)

    def _survey(self, sample: Sample) -> _Survey:
        """Read a sample once, and keep what the plan needs to know of it, without its rows."""
        if sample not in self._surveys:
            pool = read_pool(sample)
            self._surveys[sample] = _survey_of(pool)
            for other, survey in self._surveys.items():
                if other.is_signal != sample.is_signal and survey.digest == pool.digest:
                    raise HepadError(f"{sample}: it is both signal and background, without a column 'label'; add one")
        return self._surveys[sample]


def _survey_of(pool: Pool) -> _Survey:
    """Return what the plan keeps of a pool, which includes all that the checks need of its rows."""
    values = summaries_by_input(pool.table)
    copies = doubt_of_copies(pool.table, "so a fit is tested on events that it was trained on")
    return _Survey(len(pool.X), pool.inside, pool.settings, pool.digest, pool.table.inputs, values, copies)


def _names(point: Point) -> tuple[str, str]:
    return "background", point.settings.signal
