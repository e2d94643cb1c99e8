"""Music and daily sounds, made from sines and noise. Each takes a random generator and gives mono samples."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from scipy import signal

RATE_HZ = 32_000
CLIP_S = 4.0
NOISE_S = 10.0


def _times(duration_s: float) -> np.ndarray:
    return np.arange(round(duration_s * RATE_HZ)) / RATE_HZ


def _unit(sound: np.ndarray) -> np.ndarray:
    return sound / np.sqrt(np.mean(sound**2))


def _noise(rng: Generator, duration_s: float, low_hz: float, high_hz: float, order: int = 2) -> np.ndarray:
    band = signal.butter(order, (low_hz, high_hz), "bandpass", fs=RATE_HZ, output="sos")
    return _unit(signal.sosfilt(band, rng.standard_normal(len(_times(duration_s)))))


def _wander(rng: Generator, duration_s: float, per_s: float) -> np.ndarray:
    """A smooth random curve of unit size."""
    knots = rng.standard_normal(int(duration_s * per_s) + 2)
    return signal.resample(knots, len(_times(duration_s)))


def _harmonics(pitch_hz: np.ndarray, strengths: Sequence[float] | np.ndarray) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ
    numbers = np.arange(1, len(strengths) + 1)[:, None]
    return strengths @ (np.sin(numbers * phase) * (numbers * pitch_hz < RATE_HZ / 2))


def _struck(
    modes_hz: np.ndarray, strengths: np.ndarray, decays_s: np.ndarray, duration_s: float
) -> np.ndarray:
    t = _times(duration_s)
    modes = np.sin(2 * np.pi * modes_hz[:, None] * t) * np.exp(-t / decays_s[:, None])
    return (strengths * (modes_hz < RATE_HZ / 2)) @ modes


def _shaped(sound: np.ndarray, attack_s: float, release_s: float) -> np.ndarray:
    t = np.arange(len(sound)) / RATE_HZ
    return sound * np.sin(np.pi / 2 * np.clip(np.minimum(t / attack_s, t[::-1] / release_s), 0, 1)) ** 2


def _arranged(parts: Sequence[tuple[float, np.ndarray]], duration_s: float = CLIP_S) -> np.ndarray:
    """The sum of sounds, each from its start in seconds."""
    mix = np.zeros(len(_times(duration_s)))
    for start_s, sound in parts:
        place = mix[round(start_s * RATE_HZ) :][: len(sound)]
        place += sound[: len(place)]
    return _unit(mix)


def _in_room(rng: Generator, sound: np.ndarray, reverberation_s: float, wet: float) -> np.ndarray:
    """With a decaying tail, and the room's murmur 35 dB down."""
    tail = _noise(rng, reverberation_s, 100, 6000, 1) * 10 ** (-3 * _times(reverberation_s) / reverberation_s)
    echo = signal.fftconvolve(sound, tail / np.linalg.norm(tail))[: len(sound)]
    return _unit(sound + wet * echo) + 0.018 * _noise(rng, len(sound) / RATE_HZ, 60, 1500, 1)


def _pitch_hz(midi_note: float) -> float:
    return 440 * 2 ** ((midi_note - 69) / 12)


def _piano_note(midi_note: int, duration_s: float) -> np.ndarray:
    """Two strings, slightly apart, with the stretched partials of a stiff string struck at an eighth."""
    numbers = np.arange(1, 25)
    partials_hz = _pitch_hz(midi_note) * numbers * np.sqrt(1 + 3e-4 * numbers**2)
    strengths = np.abs(np.sin(np.pi * numbers / 8.3)) / numbers**1.2
    decays_s = 1.2 / (1 + partials_hz / 900)
    strings = [_struck(partials_hz * tuning, strengths, decays_s, duration_s) for tuning in (1, 1.0012)]
    return _shaped(np.sum(strings, axis=0), 0.004, 0.08)


def music(rng: Generator) -> np.ndarray:
    """Two bars of piano, bass and drums at 120 beats a minute, over C, A minor, F and G."""
    chords = [(36, 60, 64, 67), (33, 57, 60, 64), (41, 57, 60, 65), (43, 59, 62, 67)]
    tune = [
        (0, 76),
        (0.5, 79),
        (0.75, 84),
        (1, 81),
        (1.5, 76),
        (2, 77),
        (2.25, 81),
        (2.5, 84),
        (3, 83),
        (3.5, 79),
    ]
    piano = [(start_s, 1.6 * _piano_note(note, 0.55)) for start_s, note in tune]
    piano += [
        (second + offset_s + rng.uniform(0, 0.012), _piano_note(note, held_s))
        for second, chord in enumerate(chords)
        for offset_s, held_s in ((0, 0.7), (0.75, 0.25))
        for note in chord
    ]
    t = _times(0.25)
    kick = 2.5 * _harmonics(50 + 90 * np.exp(-t / 0.03), [1]) * np.exp(-t / 0.07)
    drums = [(float(second), kick) for second in range(4)]
    drums += [(second + 0.5, _noise(rng, 0.25, 200, 7000, 1) * np.exp(-t / 0.05)) for second in range(4)]
    drums += [(step / 4, 0.3 * _noise(rng, 0.25, 6000, 14_000) * np.exp(-t / 0.03)) for step in range(16)]
    return _in_room(rng, _arranged(piano) + 0.45 * _arranged(drums), 0.8, 0.35)


def flute(rng: Generator) -> np.ndarray:
    """Held notes in the top octaves, with breath and a vibrato that sets in late."""
    notes = []
    for start_s, held_s, note in (
        (0, 1.1, 86),
        (1.1, 0.3, 88),
        (1.4, 1.2, 91),
        (2.6, 0.25, 90),
        (2.85, 1.1, 93),
    ):
        t = _times(held_s)
        vibrato = np.clip((t - 0.25) / 0.4, 0, 1) * np.sin(2 * np.pi * 5.2 * t)
        pitch_hz = _pitch_hz(note) * (1 + 0.005 * vibrato + 0.001 * _wander(rng, held_s, 12))
        tone = _harmonics(pitch_hz, [1, 0.22, 0.1, 0.03, 0.012]) * (1 + 0.15 * vibrato)
        breath = _noise(rng, held_s, 800, 6000, 1) * (0.025 + 0.12 * np.exp(-t / 0.04))
        notes.append((start_s, _shaped(tone + breath, 0.06, 0.07)))
    return _in_room(rng, _arranged(notes), 1.0, 0.3)


def alarm(rng: Generator) -> np.ndarray:
    """A bedside clock: bursts of four beeps from a buzzer at 2048 Hz."""
    beep = _shaped(_harmonics(np.full(len(_times(0.08)), 2048.0), [1, 0.3, 0.25, 0.05, 0.06]), 0.003, 0.006)
    beeps = [(0.1 + burst + 0.135 * index, beep) for burst in range(4) for index in range(4)]
    return _in_room(rng, _arranged(beeps), 0.4, 0.3)


def kettle(rng: Generator) -> np.ndarray:
    """Boiling water and steam, and a whistle that catches, rises and holds."""
    t = _times(CLIP_S)
    pitch_hz = 2750 - 650 * np.exp(-t / 0.9) + 9 * _wander(rng, CLIP_S, 14)
    pressure = np.clip((t - 0.4) / 1.2, 0, 1) ** 2 * (1 + 0.12 * _wander(rng, CLIP_S, 18))
    whistle = pressure * _harmonics(pitch_hz, [1, 0.12, 0.05])
    short = _times(0.04)
    bubble_hz = rng.uniform(250, 1400, 240)
    bubbles = [
        (
            rng.uniform(0, CLIP_S),
            rng.random() * _harmonics(hz * (1 + 8 * short), [1]) * np.exp(-short / 0.008),
        )
        for hz in bubble_hz
    ]
    boil = 0.08 * _arranged(bubbles) + 0.08 * _noise(rng, CLIP_S, 120, 900)
    steam = (0.04 + 0.05 * pressure) * _noise(rng, CLIP_S, 1500, 9000, 1)
    return _in_room(rng, whistle + boil + steam, 0.4, 0.25)


def _syllable(
    rng: Generator, duration_s: float, contour_hz: Sequence[float], warble_hz: float = 0
) -> np.ndarray:
    t = _times(duration_s)
    pitch_hz = np.interp(t, np.linspace(0, duration_s, len(contour_hz)), contour_hz) * rng.normal(1, 0.012)
    tone = _harmonics(pitch_hz + warble_hz * np.sin(2 * np.pi * 45 * t), [1, 0.06, 0.02])
    return rng.uniform(0.7, 1) * _shaped(tone, duration_s / 4, duration_s / 3)


def birdsong(rng: Generator) -> np.ndarray:
    """Three birds over wind in leaves: fluted whistles, a two-note call, and a falling trill."""
    song = [
        (0.1, _syllable(rng, 0.32, (1900, 2500, 2550, 2300))),
        (0.48, _syllable(rng, 0.2, (2900, 2950, 2100))),
        (0.75, _syllable(rng, 0.35, (2400, 2450, 3100), warble_hz=160)),
        (3.3, _syllable(rng, 0.5, (3300, 3250, 3200))),
    ]
    for start_s in (1.2, 1.55, 1.9):
        song.append((start_s, 0.7 * _syllable(rng, 0.1, (5400, 4900, 4900))))
        song.append((start_s + 0.14, 0.8 * _syllable(rng, 0.15, (3600, 3500, 3500))))
    song += [(2.25 + 0.07 * n, _syllable(rng, 0.045, (6500 - 170 * n, 3600 - 90 * n))) for n in range(11)]
    song.append((3.05, _syllable(rng, 0.2, (3000, 5600, 4200, 2600))))
    leaves = _noise(rng, CLIP_S, 200, 3000, 1) * (1 + 0.25 * _wander(rng, CLIP_S, 2))
    return _in_room(rng, _arranged(song), 0.5, 0.2) + 0.1 * leaves


def dishes(rng: Generator) -> np.ndarray:
    """A running tap, and plates and cutlery that bounce as they are put down."""
    knocks = []
    for start_s in rng.uniform(0, NOISE_S, 26):
        modes_hz = rng.uniform(700, 2400) * np.array([1, 1.7, 2.33, 3.1, 3.9, 5.2]) * rng.normal(1, 0.04, 6)
        decays_s = rng.uniform(0.02, 0.09) * np.sqrt(1500 / modes_hz)
        for bounce in range(rng.integers(1, 4)):
            ring = _struck(modes_hz, rng.uniform(0.2, 1, 6), decays_s, 0.5)
            knocks.append((start_s + 0.09 * bounce**0.7, 0.55**bounce * ring))
    tap = _noise(rng, NOISE_S, 500, 7000, 1) * (1 + 0.25 * _wander(rng, NOISE_S, 40))
    return _in_room(rng, _arranged(knocks, NOISE_S) + 0.3 * tap, 0.5, 0.4)


def traffic(rng: Generator) -> np.ndarray:
    """Cars that pass on a street: tyre noise, and an engine whose pitch falls as it goes by."""
    street = 0.35 * _noise(rng, NOISE_S, 40, 400, 1)
    for passes_s in (1.5, 4.2, 5.6, 8.6):
        offset = (_times(NOISE_S) - passes_s) / rng.uniform(0.5, 0.9)
        nearness = 1 / np.hypot(1, offset)
        engine = _harmonics(rng.uniform(55, 95) * (1 - 0.045 * offset * nearness), 1 / np.arange(1, 13))
        street += nearness * (_noise(rng, NOISE_S, 500, 1500, 1) + 0.6 * engine)
    return street


SOUNDS: tuple[Callable[[Generator], np.ndarray], ...] = (
    music,
    flute,
    alarm,
    kettle,
    birdsong,
    dishes,
    traffic,
)
