"""Small labelled folders with planted artefacts: noise, a tone for howl and a gated band for alpha."""

import numpy as np

from hearing_aid.audio import Audio, write_audio
from hearing_aid.audio.events import EARS, Event
from hearing_aid.labels import write_labels


def planted(seed, rate_hz=20_000, duration_s=2.0):
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    samples = 0.01 * rng.standard_normal((len(time_s), 2))
    start_s = round(rng.uniform(0.1, 0.3), 3)
    events = [Event("howl", "left", start_s, start_s + 0.5), Event("alpha", "right", 1.2, 1.7)]
    for event in events:
        inside = (event.start_s <= time_s) & (time_s < event.end_s)
        if event.kind == "howl":
            sound = 0.3 * np.sin(2 * np.pi * 3000 * time_s)
        else:
            sound = 0.1 * rng.standard_normal(len(time_s)) * (time_s % 0.032 < 0.016)
        samples[:, EARS.index(event.ear)] += inside * sound
    return Audio(samples, rate_hz), events


def write_folder(folder, count):
    for seed in range(count):
        audio, events = planted(seed)
        write_audio(folder / f"take{seed}.wav", audio)
        write_labels(folder / f"take{seed}.txt", events)
    return folder
