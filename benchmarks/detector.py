"""How the detector holds up: rooms, steady tones, sample rates, levels, drift, and recorded howls.

python benchmarks/detector.py DATA [--model NAME|PATH] [--only TRIAL]
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.audio.events import EARS, FRAME_S, frame_count, to_mask
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.labelled import find_recordings, metrics
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.simulator.acoustics import standard_acoustics
from hearing_aid.simulator.takes import RATE_HZ, simulate
from hearing_aid_models.loading import load_detector


def stable_takes(data):
    """Each clip of audio/dev through a stable aid, in one of the measured rooms in turn."""
    rooms = sorted((data / "rooms").glob("*.wav"))
    for seed, path in enumerate(sorted((data / "audio/dev").rglob("*.ogg"))):
        rng = np.random.default_rng(seed)
        room = read_audio(rooms[seed % len(rooms)]).resampled(RATE_HZ).samples
        audiogram = STANDARD_AUDIOGRAMS[("N2", "N3", "N4", "N5", "S2")[seed % 5]]
        acoustics = [
            replace(
                standard_acoustics(audiogram, ear, RATE_HZ, rng), room=response / np.linalg.norm(response)
            )
            for ear, response in enumerate((room[:, 0], room[:, -1]))
        ]
        aid = AidDesign(
            gain_db=-3,
            compression_ratio=rng.uniform(1, 2.5),
            compressor_bands=rng.choice([1, 4, 8, 16]),
            canceller=Canceller(step=rng.choice([0, 0.001]), shift_hz=rng.choice([0, 15])),
            modulation=Modulation(enabled=False),
        )
        clip = read_audio(path)
        take = simulate(clip.at_level(65), aid, (audiogram, audiogram), [], seed, acoustics=acoustics)
        yield f"{path.stem} in {rooms[seed % len(rooms)].stem}", take, clip


def rooms(detector, data):
    everything = list(stable_takes(data))
    takes = [(name, take, clip) for name, take, clip in everything if not take.truth]
    frames = sum(frame_count(clip.duration_s) for *_, clip in takes)
    print(f"  {len(takes)} of {len(everything)} takes were stable: {frames * FRAME_S / 60:.1f} minutes")
    for guided in (True, False):
        flagged = {}
        for name, take, clip in takes:
            events = detector.detect(take.recording, clip if guided else None)
            flagged[name] = int(np.count_nonzero(metrics.classes(events, frame_count(clip.duration_s))))
        worst = sorted(flagged.items(), key=lambda item: -item[1])[:6]
        print(f"  reference {guided}: {sum(flagged.values()) / frames:.3%} flagged; frames in {worst}")


def tones(detector, data):
    rng = np.random.default_rng(0)
    takes = list(stable_takes(data))
    for level_db, guided in [(-10, True), (0, True), (20, True), (-10, False), (20, False)]:
        marked = {}
        for name, take, clip in takes:
            samples, frequency_hz = take.recording.samples, 1000 * 8 ** rng.random()
            tone = np.sqrt(2) * np.sin(2 * np.pi * frequency_hz * np.arange(len(samples)) / RATE_HZ)
            levels = np.array([rms(ear) for ear in samples.T]) * 10 ** (level_db / 20)
            events = detector.detect(
                Audio(samples + tone[:, None] * levels, RATE_HZ), clip if guided else None
            )
            frames = frame_count(clip.duration_s)
            marked[f"{name} {frequency_hz:.0f}"] = min(
                to_mask(events, frames, "howl", ear).mean() for ear in EARS
            )
        short = {name: round(float(share), 2) for name, share in marked.items() if share < 0.95}
        print(f"  {level_db:+} dB, reference {guided}: {len(short)} of {len(takes)} under 95% {short}")


def drifting(audio, ppm):
    return Audio(soxr.resample(audio.samples, audio.rate_hz, audio.rate_hz * (1 + ppm / 1e6)), audio.rate_hz)


def changes(detector, data):
    variants = {
        "as it is": lambda audio: audio,
        "44.1 kHz": lambda audio: audio.resampled(44_100),
        "48 kHz": lambda audio: audio.resampled(48_000),
        "96 kHz": lambda audio: audio.resampled(96_000),
        "30 dB lower, 24 bits": lambda audio: Audio(
            np.rint(audio.samples * 10**-1.5 * 2**23) / 2**23, audio.rate_hz
        ),
        "inverted": lambda audio: Audio(-audio.samples, audio.rate_hz),
        "100 ppm drift": lambda audio: drifting(audio, 100),
    }
    for folder in ("third-party-aids", "second-simulator"):
        takes = [
            (one, read_audio(one.audio), read_audio(one.reference))
            for one in find_recordings([data / folder])
        ]
        for name, change in variants.items():
            matrix = sum(
                metrics.confusion(
                    metrics.classes(one.events(), one.frames),
                    metrics.classes(detector.detect(change(audio), reference), one.frames),
                )
                for one, audio, reference in takes
            )
            print(f"  {folder}, {name}: MCC {metrics.mcc(matrix):.3f}")


def public_address(detector, data):
    """Mono, with no reference; those that howl above 500 Hz. The howl builds from 8 to 12 s."""
    with (data / "howl-recordings/labels.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if float(row["howl_hz"]) > 500]
    before, after = [], []
    for row in rows:
        audio = read_audio(data / "howl-recordings" / row["file"])
        mask = to_mask(detector.detect(audio, None), frame_count(audio.duration_s), "howl")
        before.append(mask[: frame_count(8)].mean())
        after.append(mask[frame_count(12) :].mean())
    print(f"  {len(rows)} clips: {np.mean(before):.1%} flagged before, {np.mean(after):.1%} after")
    print(f"  howl marked for over a tenth of the time after: {sum(share > 0.1 for share in after)} clips")


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (rooms, tones, changes, public_address)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", choices=trials)
    arguments = parser.parse_args()
    for title in [arguments.only] if arguments.only else trials:
        print(title)
        trials[title](load_detector(arguments.model), arguments.data)
