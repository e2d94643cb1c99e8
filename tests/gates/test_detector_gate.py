import shutil
from dataclasses import dataclass

import pytest

from hearing_aid.audio import read_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.detector import judge_detector, score_detector
from hearing_aid.labelled import find_recordings
from hearing_aid.project.limits import Limits
from hearing_aid.records.baselines import DetectorBaseline
from hearing_aid.records.run import ModelRecord
from hearing_aid_scenarios import FROZEN_SET
from support.judged import ACCEPTED, store_in


@dataclass
class Oracle:
    """Knows the frozen set's labels, and reports the kinds that it hears."""

    hears: tuple
    name = sha256 = "oracle"

    def __post_init__(self):
        self.labels = {read_audio(one.audio).sha256(): one.events() for one in find_recordings([FROZEN_SET])}

    def detect(self, recording, reference):
        return [event for event in self.labels[recording.sha256()] if event.kind in self.hears]


def model(mcc, on="the set"):
    return ModelRecord(name="model", sha256="0", qualified_on=on, mcc=mcc)


@pytest.fixture
def store(tmp_path):
    store = store_in(tmp_path)
    store.write(
        {store.detector_path: DetectorBaseline(format_version=2, history=[ACCEPTED], model=model(0.9))}
    )
    return store


def test_a_perfect_detector_scores_one():
    scored = score_detector(Oracle(("howl", "alpha")), FROZEN_SET)
    assert scored.mcc == 1
    assert scored.qualified_on.startswith("seeded simulator takes")


@pytest.mark.parametrize("hears", [(), ("howl",), ("alpha",)])
def test_a_detector_deaf_to_either_artefact_is_under_the_floor(tmp_path, hears):
    judged = judge_detector(score_detector(Oracle(hears), FROZEN_SET), store_in(tmp_path), Limits())
    assert judged.message.startswith("detector: ")
    assert (judged.verdict, judged.gates[0].cause) == ("failed", "detector")


@pytest.mark.parametrize(
    ("scored", "verdict"),
    [
        (model(0.89), "passed"),
        (model(0.87), "failed"),
        (model(None), "invalid"),
        (model(0.99, on="an easier set"), "invalid"),
    ],
)
def test_the_score_is_held_to_the_baselines(store, scored, verdict):
    assert judge_detector(scored, store, Limits()).verdict == verdict


def test_without_a_baseline_the_command_is_given(tmp_path):
    judged = judge_detector(model(0.95), store_in(tmp_path), Limits())
    assert judged.verdict == "invalid"
    assert "hearing-aid baseline accept" in judged.message


def test_a_labs_set_is_known_by_its_content_and_must_hold_howl(tmp_path):
    for path in FROZEN_SET.glob("traffic.*"):
        shutil.copy(path, tmp_path)
    oracle = Oracle(("howl",))
    before = score_detector(oracle, tmp_path).qualified_on
    (tmp_path / "traffic.txt").write_text("1\t2\thowl\n")
    assert score_detector(oracle, tmp_path).qualified_on != before
    (tmp_path / "traffic.txt").write_text("")
    with pytest.raises(HearingAidError, match="needs both labelled howl"):
        score_detector(oracle, tmp_path)
