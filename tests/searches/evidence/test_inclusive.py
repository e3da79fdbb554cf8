"""The candidates of the spectrum and those of the regions are joined, so that each particle has one."""

from dataclasses import replace

from hepad.searches.evidence.inclusive import joined

from hepad import Candidate

INCLUSIVE = Candidate(mass=3500, mass_error=15, width=120, signal_events=900, local_z=7, log_p=-20)
IN_REGION = Candidate(mass=3490, mass_error=5, width=110, signal_events=600, log_p=-200, region={"a": (1, None)})


def test_the_more_precise_measurement_gives_the_numbers():
    assert joined([INCLUSIVE], [IN_REGION]) == [IN_REGION]
    (both,) = joined([replace(INCLUSIVE, mass_error=2)], [IN_REGION])
    assert (both.mass, both.log_p, both.region) == (3500, -200, IN_REGION.region)


def test_a_flagged_step_hides_no_peak_in_a_region():
    step = replace(INCLUSIVE, log_p=-500, flags={"edge": "a step fits as well"})
    assert joined([step], [IN_REGION]) == [step, IN_REGION]
