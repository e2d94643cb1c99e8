"""The parts of the corpus give what their labels claim."""

import numpy as np
import pytest

from hearing_aid.audio import Audio, rms, write_audio
from hearing_aid.audio.events import frame_count, to_mask
from hearing_aid_models.corpus.equipment import through_codec
from hearing_aid_models.corpus.foreign import foreign_sound, pure_share
from hearing_aid_models.corpus.loops import amplified
from support.takes import voice


def test_a_pure_tone_is_never_taught_as_foreign_sound(tmp_path):
    tone = np.sin(np.arange(60_000))
    assert pure_share(tone, 20_000) == 1 and pure_share(voice().samples[:, 0], 20_000) < 0.08
    write_audio(tmp_path / "tone.wav", Audio(tone, 20_000))
    for seed in range(10):
        assert (
            pure_share(
                foreign_sound([tmp_path / "tone.wav"], [], 60_000, 20_000, np.random.default_rng(seed)),
                20_000,
            )
            < 0.5
        )


@pytest.mark.parametrize("swelling", [False, True])
def test_a_plain_loop_is_labelled_where_feedback_makes_it_far_louder(swelling):
    sound, loud = np.random.default_rng(0).standard_normal(64_000, dtype=np.float32), []
    for seed in range(40):
        (closed, howls), (opened, none) = (
            amplified(sound, 20_000, feedback, np.random.default_rng(seed), swelling)
            for feedback in (True, False)
        )
        assert none == []
        ratios = closed.samples[:, 0].reshape(-1, 128).std(axis=1) / rms(opened.samples[:, 0])
        loud += to_mask(howls, frame_count(3.2), "howl", "left")[ratios > 5].tolist()
    assert len(loud) > 200 and np.mean(loud) > 0.97


def test_the_codec_keeps_the_time_that_labels_refer_to():
    samples = voice().samples / np.abs(voice().samples).max()
    decoded = through_codec(samples, voice().rate_hz, np.random.default_rng(0))
    assert rms(decoded - samples) / rms(samples) == pytest.approx(0.2, abs=0.19)
