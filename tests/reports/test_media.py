import numpy as np
import pytest

from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.audio.events import Event
from hearing_aid.records.folder import store_audio
from hearing_aid_reports.media import MOST_COLUMNS, Source, listening_copy, spectrograms, top_hz, write_media
from hearing_aid_reports.takes import audio_sources, view_take
from support import stored_runs as made

HOWLING = made.sound(howl=made.HOWL)
DURING = slice(41_000, 49_000)


@pytest.mark.parametrize(("digital_gain", "full_scale_pa"), [(0.001, 20_000), (1, 20), (9, 200), (500, 1)])
def test_each_ear_has_its_own_copy_at_a_safe_level(tmp_path, digital_gain, full_scale_pa):
    file = store_audio(tmp_path, "take", Audio(HOWLING.samples * digital_gain, made.RATE_HZ))
    [media] = write_media({Source(file.path, file.sha256, (full_scale_pa,) * 2)}, tmp_path, tmp_path).values()
    left, right = (read_audio(tmp_path / name).samples[DURING] for name in media.sounds)
    assert 20 * np.log10(rms(right)) == pytest.approx(-16, abs=0.5)
    assert rms(left) / rms(right) == pytest.approx(0.003 / 0.0707, rel=0.05)


def test_a_copy_keeps_quiet_passages_beside_a_loud_howl():
    samples, full_scale_pa = listening_copy(HOWLING)
    quiet = HOWLING.samples[:30_000, 1]
    assert rms(samples[1, :30_000] * (full_scale_pa / 32767) - quiet) < rms(quiet) / 30


def test_silence_is_not_amplified_and_a_click_does_not_wrap():
    samples = np.random.default_rng(0).normal(0, 1e-4, 20_000)
    assert rms(listening_copy(Audio(samples, 20_000))[0] / 32767) < 0.005
    samples[100] = 50
    assert listening_copy(Audio(samples, 20_000))[0][0, 100] > 20_000


def test_the_baseline_plays_at_its_true_level_beside_the_take(tmp_path):
    item = made.scenario(tmp_path, howl_percent=5)
    media = write_media(set(audio_sources(item, item.takes[0]).values()), tmp_path, tmp_path)
    tracks = view_take(item, item.takes[0], media, (), tmp_path).tracks
    heard = {track.name: rms(read_audio(tmp_path / track.address).samples) * track.volume for track in tracks}
    assert heard["baseline left"] == pytest.approx(heard["left"], rel=0.02)
    assert max(track.volume for track in tracks) == 1


def test_the_spectrogram_is_darkest_at_the_howl():
    right = np.array(spectrograms(HOWLING, 10_000)[1].convert("L"))
    row, column = np.unravel_index(right.argmin(), right.shape)
    assert (128 - row) * 78.125 == pytest.approx(3000, abs=160)
    assert made.HOWL.start_s <= column / right.shape[1] * made.DURATION_S <= made.HOWL.end_s


def test_a_long_take_gives_an_image_of_bounded_width():
    [image] = spectrograms(Audio(np.zeros(60 * 8000), 8000), 10_000)
    assert MOST_COLUMNS / 2 < image.width <= MOST_COLUMNS


def test_a_howl_above_10_khz_widens_the_axis():
    take = made.take(events=(Event("howl", "left", 1, 2, low_hz=12_900, high_hz=13_100),))
    assert top_hz(take.events) == 20_000


@pytest.mark.parametrize(
    ("samples", "shown"), [(np.full((9000, 2), np.nan), True), (np.zeros((10, 2)), False)]
)
def test_broken_recordings_do_not_stop_the_report(tmp_path, samples, shown):
    file = store_audio(tmp_path, "take", Audio(samples, 20_000))
    source = Source(file.path, file.sha256, (20, 20), 10_000)
    assert bool(write_media({source}, tmp_path, tmp_path)) == shown


def test_audio_that_has_changed_is_not_shown_as_the_take(tmp_path):
    file = store_audio(tmp_path, "take", HOWLING)
    store_audio(tmp_path, "take", made.sound())
    assert not write_media({Source(file.path, file.sha256, (20, 20))}, tmp_path, tmp_path)
