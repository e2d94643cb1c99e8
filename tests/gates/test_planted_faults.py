"""A sample of benchmarks/nights.py: the built-in aid with planted faults, on a part of the default suite."""

import runpy
from contextlib import closing

import numpy as np
import pytest

from support.firmware import AUDIBLE_BUILT_IN
from support.needs import CHECKOUT

Firmware = runpy.run_path(str(CHECKOUT / "benchmarks" / "night_lab.py"))["Firmware"]
SOME = ("speech-still", "speech-loud", "level-steps", "silence")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    with closing(Firmware({"simulated": {}}, "standard", folder)) as standard:
        standard.cases = [case for case in standard.cases if case.name in SOME]
        assert not standard.accept(range(2))
    return folder


def played(folder, design, scenario, family="standard", seed=7, **options):
    with closing(Firmware({"simulated": design}, family, folder, **options)) as firmware:
        return firmware.item(next(case for case in firmware.cases if case.name == scenario), seed)


@pytest.mark.parametrize("scenario", SOME)
def test_a_harmless_change_passes_with_no_more_takes(folder, scenario):
    item = played(folder, {"gain_db": 0.3}, scenario)
    assert (item.verdict, len(item.takes)) == ("passed", 2), item.message


@pytest.mark.parametrize(
    ("fault", "scenario"),
    [
        ("bursts", "speech-still"),
        ("overflow", "speech-loud"),
        ("late", "silence"),
        ("left-2-ms-late", "silence"),
        ("right-inverted", "silence"),
        ("hiss", "silence"),
        ("pumping", "level-steps"),
        ("slow-attack", "level-steps"),
        ("louder", "level-steps"),
    ],
)
def test_a_fault_fails_a_gate_that_names_it(folder, fault, scenario):
    design, naming = AUDIBLE_BUILT_IN[fault]
    item = played(folder, design, scenario)
    assert naming & {gate.gate for gate in item.gates if gate.outcome == "failed"}, item.message


@pytest.mark.parametrize(
    ("fault", "word"),
    [("click", "a click"), ("gaps", "a gap"), ("hum", "a tone"), ("overflow", "distortion")],
)
def test_sound_says_what_and_when_and_has_a_picture(folder, fault, word):
    item = played(
        folder,
        AUDIBLE_BUILT_IN[fault][0],
        "speech-loud" if fault == "overflow" else "speech-still",
        limits={"extra_takes": 0},
    )
    gate = next(gate for gate in item.gates if gate.picture)
    assert f"It is like {word}: " in gate.message
    assert gate.picture.take.db.shape == gate.picture.baseline.db.shape
    assert np.nanmax(np.abs(gate.picture.excess_db)) > gate.limit
    if fault in ("click", "gaps"):
        assert gate.worst_at_s % 1 == pytest.approx(0.5, abs=0.04)


def test_a_baseline_is_small_and_a_record_holds_no_levels(folder):
    assert max(path.stat().st_size for path in (folder / "baselines").rglob("*.json")) < 100_000
    assert "packed" not in played(folder, {}, "silence").model_dump_json()


def test_an_unknown_latency_is_no_change_of_delay_but_the_ears_are_still_compared(folder):
    with closing(Firmware({"simulated": {}}, "card", folder, card=True)) as standard:
        standard.cases = [case for case in standard.cases if case.name == "level-steps"]
        standard.accept(range(2))
    item = played(folder, {}, "level-steps", "card", card=True)
    assert item.verdict == "passed", item.message
    assert {gate.outcome for gate in item.gates if gate.quantity == "delay_ms"} == {"not applicable"}
    late = played(folder, AUDIBLE_BUILT_IN["left-2-ms-late"][0], "level-steps", "card", card=True)
    assert "delay behind the other ear" in late.message
