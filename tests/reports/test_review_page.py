import json
from dataclasses import asdict

import numpy as np
import pytest

from hearing_aid.audio import Audio, write_audio
from hearing_aid.audio.events import Event
from hearing_aid.labelled import find_recordings
from hearing_aid_models.annotation.labelling import Annotation
from hearing_aid_models.loading import load_detector
from support import stored_runs as made
from support.lab import noise


def save(page, path):
    page.fill("#reviewer", "Ann <b>")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    download.value.save_as(path)
    return json.loads(path.read_text(encoding="utf-8"))


def annotated_folder(home):
    """Five recordings, each with ten howls."""
    events = [Event("howl", "left", 0.2 + 0.3 * index, 0.35 + 0.3 * index, 0.8) for index in range(10)]
    annotation = Annotation(model="", inputs_sha256="", labels_sha256="", events=[*map(asdict, events)])
    (home / "labels").mkdir()
    for seed in range(5):
        played = noise(seed, 3.5)
        ears = np.tile(played.samples, 2)
        for event in events:
            during = np.arange(round(event.start_s * 20_000), round(event.end_s * 20_000))
            ears[during, 0] += 0.4 * np.sin(during)
        write_audio(home / f"takes/{seed}.flac", Audio(ears, 20_000))
        write_audio(home / f"takes/{seed}.ref.flac", played)
        (home / f"labels/{seed}.annotation.json").write_text(annotation.model_dump_json())
    return home / "takes", "--labels", home / "labels"


def test_fifty_keys_review_fifty_events_and_end_in_a_fine_tuned_model(visit, command, tmp_path):
    source = annotated_folder(tmp_path)
    assert command("review", *source)[0] == 0
    page = visit(tmp_path / "takes-review/index.html")
    for number, key in enumerate("y" * 46 + "nnaa"):
        page.keyboard.press(key)
        if number == 20:
            page.reload()
    assert page.inner_text("#title") == "51. Is this stretch clean?"
    assert len(save(page, tmp_path / "review.json")["answers"]) == 50

    _, said = command("review", *source, "--answers", tmp_path / "review.json", "--export", tmp_path / "out")
    assert "50 of 50 reviewed, 46 confirmed, 2 rejected, 2 relabelled. Precision 92% (95% interval" in said
    assert sum(len(one.events()) for one in find_recordings([tmp_path / "out"])) == 48
    model = tmp_path / "lab.safetensors"
    assert command("train", tmp_path / "out", "--out", model, "--steps", 1, "--batch", 2)[0] == 0
    assert load_detector(str(model)).sha256 != load_detector().sha256


def test_a_listener_adds_a_missed_event_and_changes_an_answer(visit, command, tmp_path):
    folder = made.store(tmp_path / "run", made.scenario(tmp_path / "run", howl_percent=9), simulated=True)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert command("review", folder)[0] == 0
    page = visit(tmp_path / "run-review/index.html")
    assert "Simulated" in page.inner_text(".banner")
    assert "failed gate" in page.inner_text("#place")
    plot = page.locator("#plot").bounding_box()
    page.mouse.move(plot["x"] + plot["width"] * 6 / 7, plot["y"] + 99)
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] * 5 / 7, plot["y"] + 99)
    page.mouse.up()
    page.wait_for_function("document.querySelector('audio').currentTime > 2.5")
    for key in ("a", "y", "ArrowLeft", "n"):
        page.keyboard.press(key)
    page.click("text=Save the review")
    assert "Type your name" in page.inner_text("#message")
    file = save(page, tmp_path / "review.json")
    [answer] = file["answers"]
    assert (file["reviewer"], answer["heard"]) == ("Ann <b>", "nothing")
    assert answer["missed"] == [
        {"kind": "alpha", "start_s": pytest.approx(3, abs=0.01), "end_s": pytest.approx(3.5, abs=0.01)}
    ]
    assert "Missed events added: 1" in command("review", folder, "--answers", tmp_path / "review.json")[1]
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
