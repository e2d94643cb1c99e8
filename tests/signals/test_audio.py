import numpy as np
import pytest
import soundfile

from hearing_aid.audio import Audio, open_audio, read_audio, write_audio
from hearing_aid.errors import HearingAidError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (48_000, 2)).astype(np.float32)
FORMATS = [
    ("WAV", "PCM_16"),
    ("WAV", "PCM_24"),
    ("WAV", "PCM_32"),
    ("WAV", "FLOAT"),
    ("WAVEX", "PCM_24"),
    ("RF64", "PCM_24"),
    ("W64", "FLOAT"),
    ("AIFF", "PCM_16"),
    ("FLAC", "PCM_16"),
    ("OGG", "VORBIS"),
]


@pytest.mark.parametrize(("container", "subtype"), FORMATS)
def test_pieces_equal_the_whole(tmp_path, container, subtype):
    path = tmp_path / "Prøve 1.SOUND"
    soundfile.write(path, NOISE, 48_000, subtype, format=container)
    whole, file = soundfile.read(path, dtype="float32")[0], open_audio(path)
    np.testing.assert_allclose(read_audio(path).samples, whole, atol=1e-7)
    np.testing.assert_allclose(file.read(20_000, 60_000), whole[20_000:], atol=1e-7)
    np.testing.assert_allclose(file.read(-5, 10), whole[:10], atol=1e-7)
    assert file.read(50_000, 60_000).shape == (0, 2)


@pytest.mark.parametrize(("container", "subtype"), FORMATS)
def test_a_truncated_file_is_noticed(tmp_path, container, subtype):
    path = tmp_path / "cut"
    soundfile.write(path, NOISE, 48_000, subtype, format=container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(HearingAidError, match="truncated"):
        read_audio(path)


def test_a_wav_of_unknown_length_is_whole(tmp_path):
    path = tmp_path / "piped.wav"
    soundfile.write(path, NOISE, 48_000, "PCM_16")
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    path.write_bytes(content)
    assert read_audio(path).length == len(NOISE)


def test_channels_are_chosen_in_order(tmp_path):
    write_audio(tmp_path / "a.wav", Audio(NOISE, 48_000))
    np.testing.assert_array_equal(open_audio(tmp_path / "a.wav", [1, 0]).read(0, 9), NOISE[:9, ::-1])
    with pytest.raises(HearingAidError, match="no channel 3"):
        open_audio(tmp_path / "a.wav", [0, 2])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_streaming_stops_at_non_finite_samples(tmp_path, bad):
    samples = NOISE.copy()
    samples[24_000, 1] = bad
    write_audio(tmp_path / "a.wav", Audio(samples, 48_000))
    with pytest.raises(HearingAidError, match=r"non-finite samples at 0\.50 s"):
        open_audio(tmp_path / "a.wav").read(100, 48_000)


def test_files_out_of_bounds_are_refused(tmp_path, monkeypatch):
    write_audio(tmp_path / "slow.wav", Audio(NOISE, 4000))
    write_audio(tmp_path / "long.wav", Audio(NOISE, 8000))
    (tmp_path / "text.wav").write_text("not audio")
    monkeypatch.setattr("hearing_aid.audio.LONGEST_H", 0.001)
    for name, cause in [
        ("slow", "4000 Hz"),
        ("long", "Split"),
        ("text", "cannot be read"),
        ("no", "no such"),
    ]:
        with pytest.raises(HearingAidError, match=cause):
            open_audio(tmp_path / f"{name}.wav")
