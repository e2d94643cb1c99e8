import io

import numpy as np
import pytest
import soundfile

from hearing_aid.audio import Audio, audio_kind, open_audio, read_audio, write_audio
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


def written(container, frames=None, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, NOISE[:frames], 48_000, subtype, format=container)
    return file.getvalue()


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC"])
@pytest.mark.parametrize("stated", [0, 20_000])
def test_a_header_that_understates_the_length_loses_no_sound(tmp_path, container, stated):
    whole = written(container)
    size = 42 if container == "FLAC" else len(whole) - NOISE.size * 2
    (tmp_path / "a").write_bytes(written(container, stated)[:size].ljust(size, b"\0") + whole[size:])
    try:
        assert read_audio(tmp_path / "a").length == len(NOISE)
    except HearingAidError as error:
        assert "header" in str(error) or (not stated and "truncated" in str(error))


@pytest.mark.parametrize(("container", "subtype"), [("OGG", "VORBIS"), ("MP3", None), ("RF64", "PCM_16")])
def test_files_that_were_joined_byte_by_byte_are_refused(tmp_path, container, subtype):
    (tmp_path / "a").write_bytes(written(container, subtype=subtype) * 2)
    with pytest.raises(HearingAidError, match="more sound follows"):
        open_audio(tmp_path / "a")


@pytest.mark.parametrize("container", ["WAV", "AIFF"])
@pytest.mark.parametrize("tail", ["chunks", "ID3", "zeros"])
def test_tags_and_padding_after_the_sound_are_no_sound(tmp_path, container, tail):
    size = (5001).to_bytes(4, "little" if container == "WAV" else "big")
    tails = {
        "chunks": (b"iXML" + size + b"x" * 5001 + b"\0") * 2,
        "ID3": b"ID3" + b"x" * 9999,
        "zeros": bytes(9999),
    }
    (tmp_path / "a").write_bytes(written(container) + tails[tail])
    assert read_audio(tmp_path / "a").length == len(NOISE)


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
def test_a_size_that_counts_the_header_as_sound_is_whole(tmp_path, container):
    content = bytearray(written(container))
    at = content.index(b"data") + 4
    content[4:8] = (len(content) + at - 4).to_bytes(4, "little")
    content[at : at + 4] = len(content).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    assert read_audio(tmp_path / "a.wav").length == len(NOISE)


def test_the_kind_of_a_file_goes_by_its_content_and_then_by_its_suffix(tmp_path):
    kinds = {
        ("a.bwf", written("WAV")): "readable",
        ("b.m4a", written("FLAC")): "readable",
        ("c.M4A", bytes(99)): "unreadable",
        ("d.wav", b""): "unreadable",
        ("e.raw", bytes(99)): "unreadable",
        ("f.txt", "notes ".encode("utf-16") * 999): "other",
        ("g.png", b"\x89PNG" + bytes(99)): "other",
    }
    for (name, content), kind in kinds.items():
        (tmp_path / name).write_bytes(content)
        assert audio_kind(tmp_path / name) == kind, name
