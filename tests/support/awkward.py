"""Programmes and aids that are awkward for the validity check, on a bench with a sound card."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import EARS
from hearing_aid.audio.levels import BANDS_HZ
from hearing_aid.audio.stimulus import padded, pink_noise
from hearing_aid.records.run import Channel
from hearing_aid.records.take import Take, Witnesses

RATE_HZ = 48_000


def programme(kind, rng, duration_s=3.0):
    """Return one programme of this kind, with its frequencies and levels drawn at random."""
    time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    hz = rng.choice([125, 250, 500, 800, 1000, 1600, 2000, 3150, 4000, 6000, 8000])
    noise = pink_noise(duration_s, 60, RATE_HZ, rng.integers(10, 10**6)).samples[:, 0]

    def glide(frequencies_hz):
        return np.sin(2 * np.pi * np.cumsum(frequencies_hz) / RATE_HZ)

    def steps(values):
        return np.asarray(values)[(time_s / duration_s * len(values)).astype(int)]

    tone = np.sin(2 * np.pi * hz * time_s)
    carrier = tone if rng.random() < 0.5 else noise
    if kind == "silence":
        return Audio(0 * time_s, RATE_HZ)
    samples = {
        "tone": lambda: tone,
        "harmonics": lambda: sum(np.sin(2 * np.pi * n * min(hz, 1000) * time_s) / n for n in range(1, 9)),
        "clicks": lambda: np.arange(len(time_s)) % rng.choice([96, 480, 4800]) == 0,
        "sweep": lambda: glide(100 * 100 ** (time_s * rng.choice([1, -1, 3, 12]) / duration_s % 1)),
        "stepped tones": lambda: glide(steps(rng.permutation(BANDS_HZ)[: rng.integers(3, 14)])),
        "level steps": lambda: carrier * 10 ** (steps(np.arange(-50, 1, 10)[:: rng.choice([1, -1])]) / 20),
        "attack and release": lambda: carrier * 10 ** (steps([-35, 0, -35]) / 20),
        "pulses": lambda: carrier * (time_s * rng.choice([1, 4, 10]) % 1 < 0.5),
        "loop": lambda: np.resize(noise[: rng.choice([480, 1024, 4800, 9600, 48_000])], len(noise)),
        "noise": lambda: noise,
    }[kind]()
    level_db_spl = rng.choice([20, 40, 50, 60, 70, 80, 90])
    loudest_db_spl = {"clicks": 60, "level steps": 82, "attack and release": 85}.get(kind, 90)
    return Audio(samples, RATE_HZ).at_level(min(level_db_spl, loudest_db_spl))


PROGRAMMES = (
    *("tone", "harmonics", "clicks", "sweep", "stepped tones", "level steps", "attack and release"),
    *("pulses", "loop", "noise", "silence"),
)


@dataclass(frozen=True)
class PlainAid:
    """A one-band aid with no feedback path, which shares no code with the simulator's."""

    gain_db: float = 25
    delay_ms: float = 5
    rate_hz: int = 24_000
    leak_db: float = -20
    ratio: float = 1
    release_s: float = 0.05
    expands_below_db_spl: float = 0
    noise_reduction_db: float = 0
    limit_db_spl: float = 125
    bass_cut: float = 0.3

    def amplified(self, sound_pa, rng):
        sound = Audio(sound_pa, RATE_HZ).resampled(self.rate_hz).samples[:, 0]
        sound = sound + rng.normal(0, pascal(25), len(sound))
        block = self.rate_hz // 500
        power = np.square(sound[: len(sound) // block * block]).reshape(-1, block).mean(axis=1)
        fall_db = 20 / self.release_s / 500 * np.arange(len(power))
        level_db = np.maximum.accumulate(10 * np.log10(power / pascal(0) ** 2) + fall_db) - fall_db
        gain_db = self.gain_db - np.maximum(level_db - 60, 0) * (1 - 1 / self.ratio)
        gain_db -= 3 * np.maximum(self.expands_below_db_spl - level_db, 0)
        gain_db -= self.noise_reduction_db * signal.lfilter([0.001], [1, -0.999], level_db > 40)
        gain = np.interp(np.arange(len(sound)) / block, np.arange(len(power)), 10 ** (gain_db / 20))
        limit_pa = np.sqrt(2) * pascal(self.limit_db_spl)
        driven = signal.lfilter([1, -self.bass_cut], 1, np.clip(sound * gain, -limit_pa, limit_pa))
        out = Audio(driven, self.rate_hz).resampled(RATE_HZ)
        return _late(out.samples[:, 0], self.delay_ms / 1000, len(sound_pa))


AIDS = {
    "linear": PlainAid(),
    "0.1 ms": PlainAid(delay_ms=0.1, rate_hz=48_000, leak_db=-60),
    "30 ms, open": PlainAid(delay_ms=30, gain_db=12, leak_db=0, ratio=3),
    "8 kHz": PlainAid(rate_hz=8000),
    "little gain, open": PlainAid(gain_db=3, leak_db=0),
    "little gain, closed": PlainAid(gain_db=-5, leak_db=-30),
    "noise reduction": PlainAid(gain_db=25, leak_db=-3, noise_reduction_db=25),
    "expansion": PlainAid(expands_below_db_spl=55, leak_db=-10),
    "slow limiter, open": PlainAid(gain_db=15, leak_db=0, ratio=20, release_s=3),
    "clipper": PlainAid(gain_db=30, limit_db_spl=95, leak_db=0),
}


def _late(samples, delay_s, length):
    return np.pad(samples, (round(delay_s * RATE_HZ), length))[:length]


def card_take(sound, aid, rng, change=lambda output_pa, ear: output_pa, ears=EARS):
    """Return a take with a bit-exact loopback and a microphone. `change` alters what an aid puts out."""
    stimulus, programme_s = padded(sound)
    played = stimulus.resampled(RATE_HZ).samples[:, 0]
    sent = _late(played, rng.uniform(0.01, 0.2), len(played) + RATE_HZ // 2)

    def in_air():
        """Return the sound at one place in a small room."""
        tail = rng.normal(0, 0.008, 4800) * np.exp(-np.arange(4800) / 800)
        room = np.r_[np.zeros(140), 1, np.zeros(100), tail]
        return signal.oaconvolve(sent, room)[: len(sent)] + rng.normal(0, pascal(20), len(sent))

    def at_eardrum(ear):
        outside = in_air()
        unaided = outside * 10 ** (aid.leak_db / 20) + rng.normal(0, pascal(20), len(sent))
        return change(aid.amplified(outside, rng), ear) + unaided

    return Take(
        Audio(np.clip(np.stack([at_eardrum(ear) for ear in ears], axis=1) / 200, -1, 1), RATE_HZ),
        dict.fromkeys(ears, Channel(full_scale_pa=200, coupler="flat")),
        stimulus,
        programme_s,
        witnesses=Witnesses(
            dict.fromkeys(ears, [aid.leak_db] * len(BANDS_HZ)),
            Audio(in_air(), RATE_HZ),
            Audio(np.round(sent / 8 * 2**23) * 8 / 2**23, RATE_HZ),
        ),
    )
