"""Speech and noise from folders, grouped by speaker or source so that a split leaks nothing."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.fft

from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.wearer import RATE_HZ
from hearing_aid.labelled import find_recordings

SHORTEST_S = 1
LONGEST_S = 30
MOST_CLIPS = 300

Clips = dict[str, list[Audio]]
"""By speaker or source."""


def read_sound(path: Path) -> Audio:
    """Read a file as mono, at the rate of the features."""
    sound = read_audio(path).mono()
    if sound.duration_s < SHORTEST_S or not 0 < rms(sound.samples) < np.inf:
        raise HearingAidError(f"{path}: needs {SHORTEST_S} s or more of sound, with finite samples")
    return sound.resampled(RATE_HZ)


def read_clips(paths: Sequence[Path]) -> Clips:
    """The first 30 s of up to 300 files. The speaker is the subfolder, or the name less its last number."""
    files = defaultdict(list)
    for recording in find_recordings(paths):
        folder, slash, _ = recording.name.partition("/")
        files[folder if slash else re.sub(r"[\W_]*\d+$", "", folder.casefold())].append(recording.audio)
    in_turn = [
        (name, path)
        for turn in itertools.zip_longest(*files.values())
        for name, path in zip(files, turn, strict=True)
        if path
    ]
    clips = defaultdict(list)
    for name, path in in_turn[:MOST_CLIPS]:
        clips[name].append(Audio(read_sound(path).samples[: LONGEST_S * RATE_HZ].copy(), RATE_HZ))
    return dict(clips)


def training_and_test(
    paths: Sequence[Path], test_paths: Sequence[Path] | None, seed: int
) -> tuple[Clips, Clips]:
    """Return the training and the test clips.

    With no `test_paths`, a quarter of the speakers or sources is held out.
    """
    clips = read_clips(paths)
    if test_paths:
        test = read_clips(test_paths)
        if {clip.sha256() for clip in flat(clips)} & {clip.sha256() for clip in flat(test)}:
            raise HearingAidError(f"{test_paths[0]}: a test clip is among the training clips too; remove it")
        return clips, test
    if len(clips) < 2:
        raise HearingAidError(
            "a test on unseen speakers and noises takes two or more of each. Give each its own subfolder, or "
            "name the files like anna-1.wav and ben-1.wav."
        )
    names = np.random.default_rng(seed).permutation(sorted(clips)).tolist()
    held_out = max(len(names) // 4, 1)
    return {name: clips[name] for name in names[held_out:]}, {name: clips[name] for name in names[:held_out]}


def flat(clips: Clips) -> list[Audio]:
    return list(itertools.chain(*clips.values()))


def excerpt(clip: Audio, duration_s: float, rng: np.random.Generator) -> Audio:
    """Return an excerpt that starts at a random moment with sound. The clip is looped if need be."""
    start = rng.choice(np.flatnonzero(np.abs(clip.samples) >= rms(clip.samples) / 2))
    return Audio(np.resize(np.roll(clip.samples[:, 0], -start), round(duration_s * RATE_HZ)), RATE_HZ)


def varied(sound: Audio, strength: float, rng: np.random.Generator) -> Audio:
    """Return the sound at another speed and through a random equaliser, to vary a small set of clips."""
    played_hz = round(RATE_HZ * 2 ** (strength * rng.uniform(-1, 1)))
    samples = np.resize(Audio(sound.samples, played_hz).resampled(RATE_HZ).samples, sound.length)
    octaves = np.log2(1 + np.fft.rfftfreq(sound.length, 1 / RATE_HZ) / 100)
    gain_db = np.interp(octaves, np.arange(8), np.cumsum(rng.normal(0, 8 * strength, 8)))
    return Audio(scipy.fft.irfft(scipy.fft.rfft(samples) * 10 ** (gain_db / 20).astype(np.float32)), RATE_HZ)
