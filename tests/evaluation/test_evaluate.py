import json
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from typer.testing import CliRunner

from hearing_aid.analysis.evaluation import LabelFolder, evaluate
from hearing_aid.audio import Audio, write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid.labels import format_labels, format_unknown, read_labels, write_labels
from hearing_aid_cli.main import app
from hearing_aid_models.ninos import Ninos, save_ninos
from hearing_aid_reports.evaluation_report import as_text
from support.labelled import write_folder


@pytest.fixture
def truth(tmp_path):
    return write_folder(tmp_path / "truth", 3)


def relabelled(truth, name, **changes):
    for path in truth.glob("*.txt"):
        write_labels(truth.parent / name / path.name, [replace(e, **changes) for e in read_labels(path)])
    return LabelFolder(truth.parent / name)


@dataclass
class Listener:
    references: list = field(default_factory=list)
    name = "listener"
    sha256 = "0"

    def detect(self, recording, reference):
        self.references.append(reference is not None)
        return []


def test_a_wrong_ear_shows_per_ear_only_and_no_ear_gives_no_such_score(truth):
    folders = [relabelled(truth, "left", ear="left"), relabelled(truth, "unknown", ear=None)]
    left, unknown = evaluate(find_recordings([truth]), folders).models
    assert left.merged.mcc == unknown.merged.mcc == pytest.approx(1)
    assert left.per_ear["pooled"].events["alpha"].found == 0
    assert left.per_ear["pooled"].events["howl"].found == 3
    assert unknown.per_ear == {}


def test_an_unknown_kind_is_neither_a_false_alarm_nor_a_hit(truth):
    found = relabelled(truth, "found")
    for path in truth.glob("*.txt"):
        howls = format_labels(event for event in read_labels(path) if event.kind == "howl")
        path.write_text(format_unknown("alpha", 1) + howls)
    result = evaluate(find_recordings([truth]), [found])
    scores = result.models[0].merged
    assert (scores.mcc, scores.events["alpha"].predicted, scores.events["howl"].found) == (
        pytest.approx(1),
        0,
        3,
    )
    assert "In 3 recordings, an artefact is marked unknown" in as_text(result)


@pytest.mark.parametrize("use_reference", [True, False])
def test_the_reference_can_be_withheld(truth, use_reference):
    write_audio(truth / "take0.ref.wav", Audio(np.ones(100), 8000))
    listener = Listener()
    result = evaluate(find_recordings([truth]), [listener], use_reference=use_reference)
    assert listener.references == [use_reference, False, False]
    assert result.references == use_reference
    assert result.models[0].merged.mcc is None
    assert result.models[0].recordings[0].missed_s == pytest.approx(1, abs=0.02)


def test_a_missing_prediction_is_not_a_clean_recording(truth):
    folder = relabelled(truth, "said")
    (folder.folder / "take1.txt").unlink()
    with pytest.raises(HearingAidError, match=r"take1\.txt is missing"):
        evaluate(find_recordings([truth]), [folder])


def test_audio_that_is_not_finite_is_refused(truth):
    write_audio(truth / "take1.wav", Audio(np.full((40_000, 2), np.nan), 20_000))
    with pytest.raises(HearingAidError, match=r"take1\.wav.*non-finite"):
        evaluate(find_recordings([truth]), [Ninos(history=8, threshold=0.99)])


def test_models_of_one_name_are_told_apart(truth):
    models = [Ninos(history=8, threshold=0.9), Ninos(history=8, threshold=0.99)]
    text = as_text(evaluate(find_recordings([truth]), models))
    assert all(f"ninos {model.sha256[:8]}" in text for model in models)


def test_the_command_sets_a_model_and_label_files_side_by_side(truth, tmp_path):
    said = relabelled(truth, "[b]&amp;")
    (truth / "take2.txt").unlink()
    (truth / "take0.bo.txt").touch()
    save_ninos(tmp_path / "ninos.json", Ninos(history=8, threshold=0.999))
    arguments = [truth, "--model", tmp_path / "ninos.json", "--labels", said.folder]
    arguments += ["--json", tmp_path / "out/scores.json", "--html", tmp_path / "out/scores.html"]
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    for expected in (
        "[b]&amp;",
        "unreviewed, having no label file: 1 (take2)",
        "agree on 0%",
        "1.000 to 1.000",
    ):
        assert expected in result.stdout
    ninos, labels = json.loads((tmp_path / "out/scores.json").read_text())["models"]
    assert ninos["merged"]["events"]["howl"]["found"] == 2
    assert 0.5 < ninos["merged"]["mcc"] < labels["merged"]["mcc"]
    page = (tmp_path / "out/scores.html").read_text(encoding="utf-8")
    assert "[b]&amp;amp;" in page and f"{ninos['merged']['mcc']:.3f}" in page
