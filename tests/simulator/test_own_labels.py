import pytest
from typer.testing import CliRunner

from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid_cli.commands.simulate import app


def simulate(folder, monkeypatch, aid):
    (folder / "hearing-aid.toml").write_text(f"[aids.mine]\naudiogram = 'N3'\n{aid}", encoding="utf-8")
    monkeypatch.chdir(folder)
    arguments = ["--aid", "mine", "--out", "takes", "--takes", "2", "--seconds", "2"]
    assert "SIMULATED: 2 takes" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    return find_recordings([folder / "takes"])


def build(root, settings):
    return (
        f"build = {{ library = '{root / 'aid.so'}', rate_hz = 24000, block = 32, settings = '{settings}' }}"
    )


@pytest.mark.parametrize(("gain", "howl_s"), [(1, 0), (300, 4)])
def test_a_builds_howl_is_labelled_and_its_alpha_is_unknown(root, tmp_path, monkeypatch, gain, howl_s):
    for recording in simulate(tmp_path, monkeypatch, build(root, f"{gain} 48")):
        assert recording.reference and recording.unknown_kinds == {"alpha"}
        assert sum(event.duration_s for event in recording.events()) == pytest.approx(howl_s, rel=0.05)


def test_the_built_in_aids_alpha_is_known(tmp_path, monkeypatch):
    recordings = simulate(tmp_path, monkeypatch, "simulated = { modulation.trigger_db = -20 }")
    assert not any(recording.unknown_kinds for recording in recordings)
    assert any(event.kind == "alpha" for recording in recordings for event in recording.events())


def test_a_take_with_a_crash_is_not_labelled(root, tmp_path, monkeypatch):
    with pytest.raises(HearingAidError, match=r"cannot be labelled.*SIGABRT"):
        simulate(tmp_path, monkeypatch, build(root, "1 48 abort 60000"))
    assert not list(tmp_path.glob("takes/*"))


RINGS = """
import numpy as np

class Aid:
    def __init__(self, ear, settings):
        self.ringing, self.done = True, 0

    def process(self, microphone):
        self.done += len(microphone)
        return microphone + self.ringing * 0.1 * np.sin(np.arange(self.done - len(microphone), self.done))

    def request(self, text):
        self.ringing = text != "program canceller-off"
        return True
"""


def test_a_canceller_that_rings_by_itself_is_labelled(tmp_path, monkeypatch):
    (tmp_path / "rings.py").write_text(RINGS)
    table = 'build = { python = "rings:Aid", rate_hz = 20000, block = 200 }'
    for recording in simulate(tmp_path, monkeypatch, table):
        assert sum(event.duration_s for event in recording.events()) > 1.8 * recording.duration_s
