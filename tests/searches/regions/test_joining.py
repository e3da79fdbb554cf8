"""The candidates of the spectrum and those of the regions are joined, so that each particle has one."""

from dataclasses import replace

from hepad import Candidate, Check, Window
from hepad.fit.peak import Peak
from hepad.searches.checks.uneven_parts import Dip
from hepad.searches.regions import joining

INCLUSIVE = Candidate(mass=3500, mass_error=15, width=120, signal_events=900, local_z=7, log_p=-20)
IN_REGION = Candidate(
    mass=3490, mass_error=5, width=110, signal_events=600, local_z=21, log_p=-200, region={"a": (1, None)}
)


def dip_at(mass):
    return Dip(Peak(mass=mass, width=110), z=9)


def joined(inclusive, in_regions, dips=None):
    return joining.joined(inclusive, in_regions, Window(2900, 4100), dips)


def test_the_more_precise_measurement_gives_all_the_numbers():
    assert joined([INCLUSIVE], [IN_REGION]) == [IN_REGION]
    (both,) = joined([replace(INCLUSIVE, mass_error=2)], [IN_REGION])
    assert (both.mass, both.signal_events, both.log_p, both.region) == (3500, 900, -20, IN_REGION.region)


def test_a_faint_peak_among_all_events_gives_way_however_precise_it_is():
    assert joined([replace(INCLUSIVE, mass_error=2, log_p=-3)], [IN_REGION]) == [IN_REGION]


def test_a_flagged_excess_hides_no_trusted_one():
    step = replace(INCLUSIVE, log_p=-500, flags={"edge": "a step fits as well"})
    assert [one.log_p for one in joined([step], [IN_REGION])] == [-500, -200]
    assert [one.log_p for one in joined([INCLUSIVE], [replace(IN_REGION, flags={"edge": ""})])] == [-200, -20]


def test_a_narrow_peak_must_beat_a_step_where_a_region_has_shown_one():
    narrow = replace(INCLUSIVE, width=20, checks=(Check.at_least("edge", -3, -7),))
    edge = replace(IN_REGION, flags={"edge": ""})
    assert list(joined([narrow], [edge])[1].flags) == ["edge"]
    assert joined([narrow], [replace(edge, mass=4000)])[1].trusted
    assert joined([replace(narrow, checks=(Check.at_least("edge", 1, -7),))], [edge])[1].trusted


def test_particles_at_other_masses_or_of_far_other_widths_all_stay():
    others = [replace(IN_REGION, mass=3900, log_p=-9), replace(IN_REGION, width=10, log_p=-8)]
    assert joined([], [IN_REGION, *others]) == [IN_REGION, *others]


def test_a_peak_among_all_events_is_in_doubt_beside_a_dip_in_a_part_of_them():
    assert list(joined([INCLUSIVE], [], [dip_at(3100)])[0].flags) == ["uneven_parts"]
    assert joined([replace(INCLUSIVE, local_z=30)], [], [dip_at(3100)])[0].trusted
    assert joined([INCLUSIVE], [], [dip_at(2500)])[0].trusted


def test_noise_in_a_region_clears_no_doubt_and_a_doubted_peak_hides_no_region():
    assert not joined([INCLUSIVE], [replace(IN_REGION, log_p=0)], [dip_at(3100)])[0].trusted
    weaker = replace(IN_REGION, log_p=-16)
    assert joined([INCLUSIVE], [weaker], [dip_at(3100)])[1:] == [weaker]


def test_a_peak_beyond_the_range_is_no_candidate():
    assert joined([], [replace(IN_REGION, mass=4150)]) == []
