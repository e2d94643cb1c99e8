import numpy as np
import pytest
import scipy.signal
import soxr

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid_models import ninos
from hearing_aid_models.stft import resampled_power
from support.labelled import planted, write_folder


@pytest.mark.parametrize("rate_hz", [8000, 20_000, 44_100, 48_000])
def test_a_part_of_the_stft_is_that_of_the_sound_resampled_whole(rate_hz):
    audio, _ = planted(0, rate_hz)
    whole = soxr.resample(audio.samples, rate_hz, 20_000)
    expected = np.abs(scipy.signal.stft(whole, nperseg=256, axis=0)[2].T * 128) ** 2
    part = resampled_power(audio, 20_000, 256, 128, start=99 * 128, frames=50)
    np.testing.assert_allclose(part, expected[100:150], rtol=0.01, atol=1e-4)


@pytest.mark.parametrize("history", [7, 32])
def test_the_measure_is_the_papers(history, monkeypatch):
    monkeypatch.setattr(ninos, "CHUNK_HOPS", 17)
    audio, _ = planted(0, 16_000)
    magnitudes = np.abs(scipy.signal.stft(audio.samples[:, 1], nperseg=1024, noverlap=704)[2])
    v = magnitudes[ninos.LOWEST_BIN :, 32 - history // 2 :][:, :history].astype(float)
    expected = (np.linalg.norm(v, 2, axis=1) / np.linalg.norm(v, 4, axis=1) - 1) / (history**0.25 - 1)
    assert ninos.steadiness(audio, [history])[0, 1, 100] == pytest.approx(expected.max(), abs=1e-4)


def test_tuned_on_some_recordings_it_finds_the_howl_in_another(tmp_path):
    ninos.save_ninos(tmp_path / "n.json", ninos.tune_ninos(find_recordings([write_folder(tmp_path, 3)])))
    detector = ninos.load_ninos(tmp_path / "n.json")
    audio, (howl, _) = planted(9, 48_000)
    [found] = detector.detect(audio, None)
    assert (found.kind, found.ear) == ("howl", "left")
    assert (found.start_s, found.end_s) == pytest.approx((howl.start_s, howl.end_s), abs=0.1)
    assert detector.detect(Audio(np.zeros(8000), 8000), None) == []


def test_tuning_needs_howl(tmp_path):
    (write_folder(tmp_path, 1) / "take0.txt").write_text("")
    with pytest.raises(HearingAidError, match="both howl and"):
        ninos.tune_ninos(find_recordings([tmp_path]))


def test_another_format_is_refused(tmp_path):
    (tmp_path / "n.json").write_text('{"format_version": 2, "history": 8, "threshold": 0.9}')
    with pytest.raises(HearingAidError, match="format version 1"):
        ninos.load_ninos(tmp_path / "n.json")
