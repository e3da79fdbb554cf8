"""A candidate in each era and category, as a table of its yields."""

from collections.abc import Iterator, Sequence

import numpy as np

from hepad.report.candidates import with_error
from hepad.report.peak_fits import MOST_FITS
from hepad.searches.candidate import Candidate
from hepad.searches.channels import Channel
from hepad.searches.fit_records import ChannelFit
from hepad.searches.result import SearchRecord

_LEAST_GLOBAL_Z = 2


def shown_candidates(result: SearchRecord) -> list[tuple[str, Candidate]]:
    """Return the first candidate with several channels and the next significant ones, with their figures' names."""
    joint = [candidate for candidate in result.candidates if candidate.channels]
    shown = joint[:1] + [candidate for candidate in joint[1:] if candidate.global_z >= _LEAST_GLOBAL_Z]
    return [(f"channels_{k + 1}", candidate) for k, candidate in enumerate(shown[:MOST_FITS])]


def channel_rows(result: SearchRecord, candidate: Candidate, sign: str = "±") -> Iterator[list[str]]:
    """Yield a header and a row for each channel. If there are categories too, a row for each era follows."""
    luminosities = {era["name"]: era["luminosity"] for era in result.provenance["settings"].get("era", ())}
    has_rates = len(luminosities) > 1 and all(luminosities.values())

    def yields(fits: Sequence[ChannelFit]) -> list[str]:
        events = sum(fit.signal_events for fit in fits)
        error = float(np.linalg.norm([fit.signal_events_error for fit in fits]))
        divisors = [1, luminosities.get(fits[0].era) or sum(luminosities.values())] if has_rates else [1]
        return [with_error(events / divisor, error / divisor).replace("+-", sign) for divisor in divisors]

    yield ["In", "Events", *["Events per inverse fb"] * has_rates, "Local Z", "Failed checks"]
    for fit in candidate.channels:
        yield [str(Channel(fit.era, fit.category)), *yields([fit]), f"{fit.local_z:z.1f}", ", ".join(fit.flags)]
    for era in dict.fromkeys(fit.era for fit in candidate.channels if fit.era):
        if len(own := [fit for fit in candidate.channels if fit.era == era]) > 1:
            yield [f"{era}, all categories", *yields(own), "", ""]
