import numpy as np
import pytest
import soxr

from hearing_aid.audio import Audio, read_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility import csii, i3, segments
from hearing_aid.intelligibility.audibility import CRITICAL_BANDS
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.intelligibility.coherence import level_regions, region_levels_db
from hearing_aid.project.design import AidDesign, Canceller
from hearing_aid.simulator.takes import simulate
from hearing_aid_scenarios import SPEECH

RATE_HZ = 20_000


@pytest.fixture(scope="module")
def speech():
    whole = read_audio(SPEECH[0]).resampled(RATE_HZ)
    return Audio(whole.samples[: 5 * RATE_HZ], RATE_HZ).at_level(65)


def heard(samples):
    return Audio(samples, RATE_HZ)


def shifted(samples, shift_hz, above_hz):
    spectrum = np.fft.fft(samples[:, 0])
    upper = np.fft.ifft(2 * spectrum * (np.fft.fftfreq(len(samples), 1 / RATE_HZ) > above_hz))
    return (
        samples[:, 0] + (upper * (np.exp(2j * np.pi * shift_hz * np.arange(len(samples)) / RATE_HZ) - 1)).real
    )


def stepped_noise(snr_db):
    steps = np.tile(np.repeat(10 ** (np.array([0, -8, -20]) / 20), RATE_HZ), 7)
    clean, noise = np.random.default_rng(0).standard_normal((2, len(steps))) * steps
    return heard(clean), heard(clean + noise * 10 ** (-snr_db / 20)).at_level(65)


@pytest.mark.parametrize(
    ("low", "mid", "expected"),
    [(0, 0, 0.030178), (0.1, 0.3, 0.428249), (0.5, 0.5, 0.920195), (1, 1, 0.999766)],
)
def test_i3(low, mid, expected):
    assert i3(low, mid) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("snr_db", [-10, 0, 10])
def test_independent_noise_gives_its_snr_in_every_region(snr_db):
    clean, noisy = stepped_noise(snr_db)
    clean_cut, noisy_cut = (segments.cut(sound.samples[:, 0], RATE_HZ) for sound in (clean, noisy))
    spectra = segments.Predictors(segments.spectra(clean_cut)), segments.spectra(noisy_cut)
    speech_db, noise_db = region_levels_db(CRITICAL_BANDS, *spectra, level_regions(clean_cut), RATE_HZ)
    assert (speech_db - noise_db).mean(axis=1) == pytest.approx([snr_db] * 3, abs=0.3)
    score = csii(clean, noisy)
    # Masking and level distortion take a little off (SNR + 15) / 30.
    for region in (score.low, score.mid, score.high):
        assert -0.06 < region - (snr_db + 15) / 30 < 0.01


def test_levels_are_calibrated():
    noise = heard(np.random.default_rng(0).standard_normal(5 * RATE_HZ)).at_level(70)
    cut = segments.cut(noise.samples[:, 0], RATE_HZ)
    spectra = segments.spectra(cut)
    speech_db, _ = region_levels_db(
        CRITICAL_BANDS, segments.Predictors(spectra), spectra, level_regions(cut), RATE_HZ
    )
    assert speech_db == pytest.approx(np.full((3, 21), 70 - 40), abs=1)


def test_identical_and_silent_sounds(speech):
    silence = heard(np.zeros(speech.length))
    same = csii(speech, speech)
    assert min(same.low, same.mid, same.high) > 0.95
    for pair in ((speech, silence), (silence, speech), (silence, silence)):
        score = csii(*pair)
        assert (score.low, score.mid, score.high, set(score.bands.values())) == (0, 0, 0, {0})


def test_the_level_of_the_clean_speech_does_not_matter(speech):
    for level_db_spl in (0, 180):
        assert csii(speech.at_level(level_db_spl), speech).index == pytest.approx(
            csii(speech, speech).index, abs=1e-3
        )


def test_gain_helps_a_hearing_loss_until_it_is_too_loud(speech):
    soft, right, loud = (
        csii(speech, speech.at_level(db), STANDARD_AUDIOGRAMS["N4"]).index for db in (65, 110, 140)
    )
    assert soft < 0.1 and right > 0.6 and loud < right - 0.1


def test_eardrum_levels_count_for_less(speech):
    loss = STANDARD_AUDIOGRAMS["N2"]
    assert csii(speech, speech, loss, at_eardrum=True).index < csii(speech, speech, loss).index - 0.05


@pytest.mark.parametrize(
    "harmless",
    [
        lambda x: -np.roll(x, 143),
        lambda x: np.roll(x, -700),
        lambda x: np.roll(shifted(x, 25, 0), 140),
        lambda x: shifted(x, 10, 900),
        lambda x: shifted(x, -50, 2500),
        lambda x: soxr.resample(x, RATE_HZ, RATE_HZ * (1 + 100e-6)),
    ],
    ids=["late and inverted", "early", "shifted", "shifted above 900 Hz", "shifted down", "drifting"],
)
def test_what_leaves_speech_clear_costs_little(speech, harmless):
    noisy = speech.samples + 0.1 * speech.samples.std() * np.random.default_rng(0).standard_normal(
        (speech.length, 1)
    )
    assert csii(speech, heard(harmless(noisy))).index == pytest.approx(
        csii(speech, heard(noisy)).index, abs=0.03
    )


def test_a_long_lag_and_another_rate(speech):
    late = heard(np.pad(speech.samples[:, 0], (2 * RATE_HZ, 0))).resampled(44_100)
    assert csii(speech.resampled(24_000), late, lag_s=1.98).index > 0.95


def test_unrelated_speech_scores_nothing(speech):
    assert csii(speech, read_audio(SPEECH[-1]).at_level(65)).index < 0.08


@pytest.mark.parametrize("name", ["N3", "N5"])
def test_distortion_shows_in_a_simulated_aid_and_its_shift_does_not(speech, name):
    def index(design):
        recording = simulate(speech, design, (STANDARD_AUDIOGRAMS[name],) * 2, [], 0, label=False).recording
        return csii(speech, heard(recording.samples[:, 0]), STANDARD_AUDIOGRAMS[name]).index

    healthy = index(AidDesign())
    assert index(AidDesign(canceller=Canceller(shift_hz=0))) == pytest.approx(healthy, abs=0.03)
    assert index(AidDesign(distortion=0.3)) < healthy - 0.08


@pytest.mark.parametrize("samples", [np.ones(100), np.ones((RATE_HZ, 2)), np.full(RATE_HZ, np.nan)])
def test_unusable_sound_is_refused(speech, samples):
    with pytest.raises(HearingAidError, match="the heard sound needs"):
        csii(speech, heard(samples))
