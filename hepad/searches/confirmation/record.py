"""What the test of a candidate on other data found."""

from dataclasses import asdict, dataclass

from scipy.special import ndtr

from hepad.core.provenance import Record
from hepad.searches.candidate import Candidate, nan_features
from hepad.searches.checks.record import Check
from hepad.searches.fit_records import ChannelFit, RegionSpectrum
from hepad.searches.result import ResultRecord


@dataclass(frozen=True, repr=False, kw_only=True)
class ConfirmationRecord(ResultRecord):
    """The numbers of a finished test. `hepad.Confirmation` describes each field."""

    candidate: Candidate
    local_z: float
    signal_events: float
    signal_events_error: float
    checks: tuple[Check, ...]
    spectrum: RegionSpectrum
    channels: tuple[ChannelFit, ...] = ()

    def __repr__(self) -> str:
        numbers = f"local_z={self.local_z:.2f}, signal_events={self.signal_events:.1f}"
        return f"{type(self).__name__}(mass={self.candidate.mass:.5g}, {numbers}, flags={list(self.flags)})"

    @property
    def local_p(self) -> float:
        return float(ndtr(-self.local_z))

    @property
    def trusted(self) -> bool:
        return not self.flags

    def _numbers(self) -> Record:
        candidate = asdict(self.candidate) | {"is_nan": nan_features(self.candidate)}
        return asdict(self) | {"candidate": candidate, "local_p": self.local_p, "trusted": self.trusted}
