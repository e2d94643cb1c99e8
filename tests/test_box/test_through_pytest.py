"""The test box as a lab uses it: a first run, a baseline, a regression and a replay."""

import csv
from xml.etree import ElementTree

import pytest

from hearing_aid.audio.stimulus import padded
from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid_scenarios import BUILT_IN
from support.lab import SIMULATOR, Lab

SHEET = "test-box-data-sheet"
CONFIG = """
scenarios = ["built-in/test-box-data-sheet", "map.toml"]

[aids.good]
audiogram = "N3"
simulated = {}

[aids."=slow"]
audiogram = "N3"
baseline = "good"
simulated = { release_ms = 160, gain_db = -3 }
data_sheet = { hfa_full_on_gain_db = 21 }
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("box") / "lab")
    lab.write("hearing-aid.toml", CONFIG + SIMULATOR)
    speech = (BUILT_IN / "audio" / "speech-john-1.flac").as_posix()
    keys = 'tags = "test-box"\nrepeats = 1\nprocedure = { kind = "speech-map", analysed_s = 5 }'
    lab.write("map.toml", f'audio = "{speech}"\n{keys}')
    lab.first = lab.pytest("-m", "test-box")
    lab.accept(lab.first)
    return lab


def test_a_first_run_has_its_figures_in_junit_and_no_bound_among_them(lab):
    assert lab.first.run.status == "no baseline"
    given = {one.get("name"): one.get("value") for one in ElementTree.parse(lab.first.junit).iter("property")}
    for ear in ("left", "right"):
        assert 95 < float(given[f"test-box.{ear}.ospl90_max_db_spl"]) < 105
        assert 18 < float(given[f"test-box.{ear}.hfa_full_on_gain_db"]) < 24
        assert 0 <= float(given[f"test-box.{ear}.thd_800_percent"]) < 1
        assert given[f"test-box.{ear}.range_to_hz"] == "nan"
    assert f"{SHEET}: Left and right: Tones were played in the program `test-box`." in lab.first.text


def test_a_replay_passes_with_the_same_figures_and_notes(lab):
    replay = lab.pytest("-m", "test-box", f"--hearing-aid-replay={lab.first.folder}", seed=None)
    assert replay.outcomes == {SHEET: "passed", "map": "passed"}
    now, before = replay.items[SHEET], lab.first.items[SHEET]
    assert now.notes == before.notes
    assert now.takes[-1].measures["left"].release_ms == before.takes[-1].measures["left"].release_ms


def test_a_regression_fails_within_the_data_sheet_and_shows_on_the_page(lab):
    result = lab.pytest("-m", "test-box", aid="=slow", seed=2)
    assert result.items["map"].message.startswith("speech-map: map failed.")
    failed = {(gate.gate, gate.quantity) for gate in result.items[SHEET].gates if gate.outcome == "failed"}
    assert failed >= {("test-box", "release_ms"), ("test-box", "hfa_full_on_gain_db")}
    assert {gate for gate, _ in failed} == {"test-box"}
    assert 'href="test-box.html"' in (result.folder / "index.html").read_text("utf-8")
    page = (result.folder / "test-box.html").read_text("utf-8")
    for words in ("Simulated.", "at least 8000", "21 (16 to 26)", "Frequency response", "NAL-RP"):
        assert words in page
    with (result.folder / "test-box.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["ear"], row["quantity"], row["point"]): row for row in csv.DictReader(file)}
    bound, point = rows["left", "range_to_hz", ""], rows["right", "full_on_gain_db", "1000"]
    assert (bound["aid"], bound["simulated"], bound["value"], bound["at_least"]) == (
        "'=slow",
        "true",
        "",
        "8000.0",
    )
    assert float(point["value"]) == result.items[SHEET].takes[-1].measures["right"].full_on_gain_db[1000]


def test_speech_mapping_takes_at_most_three_minutes():
    scenarios = [one for path in BUILT_IN.glob("test-box-speech-*.toml") for one in read_scenarios(path)]
    assert sorted(one.level_db_spl for one in scenarios) == [55, 65, 80]
    assert sum(padded(one.programme().audio)[0].duration_s * one.repeats for one in scenarios) <= 180
