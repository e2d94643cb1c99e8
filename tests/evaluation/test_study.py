import numpy as np
import pytest
from typer.testing import CliRunner

from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid.records.study import Study
from hearing_aid_cli.main import app
from hearing_aid_models.lauridsen import network
from hearing_aid_models.lauridsen.study import compare, run_study
from support.labelled import write_folder


def test_the_command_runs_every_study_and_resumes_only_on_the_same_data(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "KEPT_DIMENSIONS", 0.005)
    monkeypatch.setattr(network, "EPOCHS", 25)
    takes, out = write_folder(tmp_path / "takes", 5), tmp_path / "out"
    arguments = ["study", str(takes), "--out", str(out), "--frames", "800", "--width", "64"]
    first = CliRunner().invoke(app, arguments, catch_exceptions=False)
    study = Study.model_validate_json((out / "study.json").read_bytes())
    assert [section.title[:3] for section in study.sections] == ["4.2", "4.3", "4.4", "4.5", "4.6", "4.7"]
    best = study.sections[4].results[0]
    assert 0.8 < best.scores["MCC"].low <= best.scores["MCC"].mean <= best.scores["MCC"].high
    assert np.sum(best.confusion) == 783, "every sampled frame is tested once"
    page = (out / "index.html").read_text(encoding="utf-8")
    assert all(finding.claim in page and finding.claim in first.stdout for finding in study.findings)

    monkeypatch.delattr(network, "train_network")
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).stdout == first.stdout
    (takes / "take0.txt").write_text("0\t1\thowl\n")
    with pytest.raises(AttributeError, match="train_network"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_a_fold_without_artefacts_is_refused(tmp_path):
    (write_folder(tmp_path, 5) / "take3.txt").write_text("")
    with pytest.raises(HearingAidError, match="holds no artefact"):
        run_study(find_recordings([tmp_path]), tmp_path / "out", 1000)


@pytest.mark.parametrize(
    ("change", "clear"),
    [([0.02, 0.02, 0.02, 0.02, -0.01], True), ([0.005] * 5, False), ([0.2, 0.2, 0.2, -0.01, -0.01], False)],
)
def test_a_gain_must_be_large_and_consistent(change, clear):
    assert compare("It helps", "with it", np.zeros(5), np.array(change), [1]).holds is clear
