"""What imperfect loudspeakers and recorders do to a take."""

import io

import numpy as np
import soundfile
import soxr
from scipy import signal

from hearing_aid_models.corpus.sounds import Rng, coloured, log_uniform, unit


def through_loudspeaker(sound: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    """A small loudspeaker that distorts, lacks bass, and rings at some modes of its box or the room."""
    drive = log_uniform(rng, 0.1, 4) / (np.abs(sound).max() + 1e-12)
    sound = np.tanh(drive * sound + rng.uniform(0, 0.4))
    high_pass = signal.butter(2, log_uniform(rng, 50, 700), "highpass", fs=rate_hz, output="sos")
    sound = signal.sosfilt(high_pass, sound - np.median(sound))
    for _ in range(rng.integers(4)):
        mode = signal.iirpeak(log_uniform(rng, 120, 4000), log_uniform(rng, 3, 40), fs=rate_hz)
        sound = sound + rng.uniform(-1, 2) * signal.lfilter(*mode, sound)
    curve_db = rng.normal(0, rng.uniform(1, 6), rng.integers(4, 40))
    return coloured(sound, rate_hz, 0, log_uniform(rng, 5000, 20_000), curve_db)


def moving(sound: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    """The sound as its colour and level change, because somebody moves or covers the loudspeaker."""
    other = coloured(sound, rate_hz, rng.uniform(-2, 2), rate_hz, rng.normal(0, 4, rng.integers(4, 30)))
    knots = rng.integers(2, 10)
    share = np.interp(np.linspace(0, knots - 1, len(sound)), range(knots), rng.random(knots).round())
    return unit(sound * (1 - share) + other * share * log_uniform(rng, 0.4, 2.5))


def drifting(sound: np.ndarray, ppm: float) -> np.ndarray:
    return soxr.resample(sound, 1e6, 1e6 + ppm)


def through_codec(samples: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    """Ogg Vorbis at a low bit rate. Samples are shaped (samples, channels) and fit in full scale."""
    encoded, level = io.BytesIO(), rng.uniform(0.6, 1)
    with soundfile.SoundFile(
        encoded, "w", rate_hz, samples.shape[1], format="OGG", compression_level=level
    ) as file:
        # The encoder keeps each block on the stack, so a long one would crash it.
        for start in range(0, len(samples), rate_hz):
            file.write(samples[start : start + rate_hz])
    encoded.seek(0)
    return soundfile.read(encoded, dtype="float32", always_2d=True)[0]
