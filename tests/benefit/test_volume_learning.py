import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from typer.testing import CliRunner

from hearing_aid.audio import Audio, read_audio, write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.intelligibility.wearer import RATE_HZ, Situation, Wearer, mix
from hearing_aid_cli.main import app
from hearing_aid_models.volume import buechler, clips, experiments, perceptron
from hearing_aid_models.volume.features import CoherentLevels, modulation_and_level
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_models.volume.log import read_log
from hearing_aid_scenarios import NOISES, SPEECH

N3 = STANDARD_AUDIOGRAMS["N3"]
TIME_S = np.arange(4 * RATE_HZ) / RATE_HZ
NOISE = Audio(np.random.default_rng(0).standard_normal(len(TIME_S)), RATE_HZ)


def volume(*arguments):
    return CliRunner().invoke(app, ["volume", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def speech():
    return clips.excerpt(clips.read_sound(SPEECH[0]), 4, np.random.default_rng(0))


def test_conventional_features_find_what_was_planted():
    def features(samples):
        return buechler.features(Audio(samples, RATE_HZ))

    swaying = features(NOISE.samples[:, 0] * (1 + 0.8 * np.sin(2 * np.pi * 8 * TIME_S)))
    assert len(swaying) == 18
    assert swaying["m2"] == pytest.approx(0.8 / np.sqrt(2), abs=0.03) and swaying["m1"] < 0.05
    assert (
        features(NOISE.samples[:, 0] * (TIME_S % 0.5 < 0.1))["beat"]
        > 0.7
        > 0.3
        > features(NOISE.samples)["beat"]
    )
    two_notes = np.sign(np.sin(2 * np.pi * np.where(TIME_S < 2, 160, 200) * TIME_S))
    assert features(two_notes)["pitchvar"] == pytest.approx(20**2, rel=0.15)


def test_only_our_first_feature_hears_the_level(speech):
    soft, loud = (modulation_and_level(speech.at_level(level)) for level in (50, 80))
    assert (soft[0], loud[0]) == pytest.approx((50, 80), abs=0.7)
    assert soft[1:] == pytest.approx(loud[1:], abs=0.01)


def test_zhou_features_fall_as_speech_gets_clearer(speech):
    def features(snr_db, gain_db):
        clean, _, noisy = mix(speech, NOISE, snr_db, 65)
        return CoherentLevels.of(clean, noisy).zhou_features(N3, gain_db)

    assert features(15, -60) == pytest.approx(np.full(18, np.exp(3.47)))
    assert np.log(features(15, 30)).mean() < np.log(features(-5, 30)).mean() - 1


def test_networks_side_by_side_learn_their_own_targets():
    inputs = np.random.default_rng(0).uniform(-1, 1, (2, 200, 3))
    targets = np.stack([50 + 10 * inputs[0, :, 0] ** 2, -5 * inputs[1, :, 1]])
    errors = perceptron.fit(inputs, targets, 14, seed=0, steps=500)(inputs) - targets
    assert (errors.std(axis=1) < 0.15 * targets.std(axis=1)).all()


def test_shipped_learner_follows_the_wearer_on_audio_it_has_not_heard(speech):
    learner, errors_db = load_learner(), []
    babble = clips.excerpt(clips.read_sound(NOISES[0]), 4, np.random.default_rng(0))
    for level_db_spl, snr_db in ((52, 20), (65, 10), (83, 0)):
        *parts, sound = mix(speech, babble, snr_db, level_db_spl)
        for audiogram in STANDARD_AUDIOGRAMS.values():
            chosen_db = Wearer(audiogram).preferred_gain_db(Situation.of(*parts, level_db_spl))
            errors_db.append(learner.preferred_gain_db(sound, audiogram) - chosen_db)
    assert np.mean(np.square(errors_db)) < 25


def test_zhou_experiment_draws_its_figure(tmp_path):
    printed = volume("--out", tmp_path, "--repetitions", 2, "--clip-s", 2, "--speech", SPEECH[0])
    scores = json.loads((tmp_path / "zhou.json").read_text())["scores"]
    assert experiments.MEAN in printed
    assert scores["Zhou: conventional"]["mse_db2"] < scores[experiments.MEAN]["mse_db2"] / 2
    assert (tmp_path / "zhou.png").read_bytes().startswith(b"\x89PNG")


def test_wide_experiment_saves_a_model_with_its_card(tmp_path, speech):
    volume("wide", "--out", tmp_path, "--sounds", 40)
    scores = json.loads((tmp_path / "wide.json").read_text())["scores"]
    assert scores[experiments.OURS]["mse_db2"] < scores[experiments.MEAN]["mse_db2"] / 2
    learner = load_learner(tmp_path / "volume.safetensors")
    assert learner.preferred_gain_db(speech.at_level(55), N3) > learner.preferred_gain_db(
        speech.at_level(80), N3
    )
    assert "--sounds=40" in (tmp_path / "volume.safetensors.md").read_text()


def test_a_speaker_stays_on_one_side(tmp_path):
    for name in ("anna-1", "Anna_02", "ben/1", "ben/2", "cleo"):
        write_audio(tmp_path / f"{name}.wav", NOISE)
    training, test = clips.training_and_test([tmp_path], None, seed=0)
    assert {name: len(found) for name, found in (training | test).items()} == {"anna": 2, "ben": 2, "cleo": 1}
    assert len(test) == 1 and not set(training) & set(test)
    with pytest.raises(HearingAidError, match="two or more"):
        clips.training_and_test([tmp_path / "cleo.wav"], None, seed=0)
    with pytest.raises(HearingAidError, match="among the training clips"):
        clips.training_and_test([tmp_path], [tmp_path / "ben"], seed=0)


@pytest.fixture
def log(tmp_path):
    """A wearer who wants 20 dB at 60 dB SPL, and a third of a decibel less for each one more."""
    shutil.copy(SPEECH[0], tmp_path / "talk.flac")
    shutil.copy(NOISES[0], tmp_path / "café.flac")
    rows = [
        f"{name}.flac,{level},{20 - (level - 60) / 3:g}"
        for name in ("talk", "café")
        for level in (51, 60, 69, 84)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["sound,level_db_spl,volume_db", *rows]), encoding="utf-8")
    return tmp_path / "log.csv"


def test_learns_a_wearer_from_a_short_log(log, tmp_path):
    model = tmp_path / "mine.safetensors"
    assert "Learned from 8 choices" in volume("learn", log, "--audiogram", "N3", "--out", model)
    printed = volume("predict", SPEECH[5], "--level-db-spl", 75, "--audiogram", "N3", "--model", model)
    assert float(printed.split()[0]) == pytest.approx(15, abs=1)


def test_a_log_from_a_spreadsheet(log):
    expected = read_log(log, N3, None)
    rows = [line.split(",") for line in log.read_text(encoding="utf-8").splitlines()[1:]]
    lines = [
        "Diary",
        "Time;Volume (dB);Sound level;Audio file",
        *(f"9:00;{v},0 dB;{db};{s}" for s, db, v in rows),
    ]
    log.write_text("\r\n".join(lines), encoding="utf-8-sig")
    np.testing.assert_equal(read_log(log, N3, None), expected)


def test_levels_can_come_from_calibrated_files(log):
    log.write_text("file,gain\n" + "talk.flac,20\n" * 5)
    file_db = 20 * np.log10(read_audio(SPEECH[0]).samples.std())
    assert read_log(log, N3, 100)[0][0, 0] == pytest.approx(100 + file_db, abs=0.3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sound,volume\ntalk.flac,20", "has 1 rows"),
        ("sound,volume\n" + "talk.flac,20\n" * 5, "line 2: has no level"),
        ("sound,level,volume\n" + "gone.wav,60,20\n" * 5, "line 2: there is no sound file"),
        ("sound,level,volume\n" + "silent.wav,60,20\n" * 5, "silent.wav: needs 1 s or more of sound"),
        ("sound,level,volume\n" + "talk.flac,60,loud\n" * 5, "'loud' is no volume"),
        ("sound,level,volume,gain\n" + "talk.flac,60,2,20\n" * 5, "'volume' and 'gain' could each be"),
    ],
)
def test_a_bad_log_is_explained(log, text, message):
    write_audio(log.with_name("silent.wav"), Audio(np.zeros(2 * RATE_HZ), RATE_HZ))
    log.write_text(text)
    with pytest.raises(HearingAidError, match=message):
        read_log(log, N3, None)


def test_other_files_are_not_taken_for_models(log, tmp_path):
    safetensors.numpy.save_file({"a": np.ones(1)}, tmp_path / "new", {"format": "hearing-aid volume 2"})
    for path, message in ((tmp_path / "new", "format that this version reads"), (log, "cannot be read")):
        with pytest.raises(HearingAidError, match=message):
            load_learner(path)
    with pytest.raises(HearingAidError, match=r"NAME\.safetensors"):
        volume("learn", log, "--audiogram", "N3", "--out", log)


def test_options_before_a_subcommand_are_not_ignored():
    with pytest.raises(HearingAidError, match="after `wide`"):
        volume("--seed", 3, "wide")
