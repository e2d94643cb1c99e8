"""The cases that a hunt draws, and the scenario files that it makes of them."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.audio import pascal, rms
from hearing_aid.hunt.candidates import Space, near
from hearing_aid.hunt.proof import write_scenario
from hearing_aid.project.generated import Generated
from hearing_aid.project.scenario_files import make_scenario, read_scenarios
from hearing_aid_scenarios import BUILT_IN

SPACE = Space(read_scenarios(BUILT_IN / "speech-phone.toml"), ['lab\'s "ö"'], [("", "left"), ("", "right")])
SIDES = len(next(SPACE.points(0)))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 0.999), min_size=SIDES, max_size=SIDES))
def test_every_case_is_a_scenario_and_shrinking_comes_to_an_end(point):
    candidate = SPACE.candidate(near(np.array(point), np.random.default_rng(0)))
    for _ in range(30):
        simpler = list(candidate.simpler())
        for one in (candidate, *simpler):
            make_scenario(one.table() | {"name": "case", "repeats": 1}, BUILT_IN, "test")
        if not simpler:
            return
        candidate = simpler[-1]
    pytest.fail(f"{candidate} is still shrinking")


def test_a_scenario_file_reads_back_as_the_case_wherever_it_is_moved(tmp_path):
    for number, point in enumerate(islice(SPACE.points(1), 24)):
        candidate = SPACE.candidate(point)
        write_scenario(candidate, tmp_path / "found" / "case.toml")
        [read] = read_scenarios((tmp_path / "found").rename(tmp_path / str(number)) / "case.toml")
        meant = make_scenario(candidate.table() | {"name": "case", "repeats": 3}, tmp_path, "test")
        assert read.stimulus_sha256() == meant.stimulus_sha256()
        others = {"audio", "description"}
        assert read.model_dump(exclude=others) == meant.model_dump(exclude=others)


def test_a_few_cases_cover_every_kind_of_sound_movement_earmould_and_ear():
    cases = [SPACE.candidate(point) for point in islice(SPACE.points(2), 64)]
    assert {getattr(one.sound, "kind", "file") for one in cases} == {"file", "noise", "tone", "sweep"}
    assert {one.movement and one.movement.object for one in cases} == {None, "hand", "phone", "hat"}
    assert len({(one.earmould, one.ear) for one in cases}) == 4
    assert {one.level_db_spl // 10 for one in cases} == set(range(3, 10))


def test_pulses_have_their_rate_and_keep_the_level():
    samples = Generated(kind="tone", hz=2000, pulses_hz=7).sound(1, 70).samples[:, 0]
    assert rms(samples) == pytest.approx(pascal(70))
    assert np.abs(np.fft.rfft(samples**2))[1:100].argmax() + 1 == 7
