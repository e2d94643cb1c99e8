"""How the detector holds up: rooms, foreign sound, faint artefacts, other recorders and real recordings.

python benchmarks/detector.py DATA [--model NAME|PATH] [--sounds FOLDER] [--only TRIAL ...]

While choosing between models, name sounds of your own, and leave out the last three trials.
"""

import argparse
import csv
import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.audio.events import EARS, FRAME_S, frame_count, to_mask
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.labelled import find_recordings, metrics
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import standard_acoustics
from hearing_aid.simulator.takes import RATE_HZ, simulate
from hearing_aid_models.corpus.benches import FAMILIES
from hearing_aid_models.corpus.foreign import MOST_PURE_SHARE, pure_share
from hearing_aid_models.corpus.sounds import log_uniform
from hearing_aid_models.loading import load_detector


def clips_in(folder):
    return [(one.audio.stem, read_audio(one.audio).resampled(RATE_HZ)) for one in find_recordings([folder])]


def in_a_room(data, sound, seed, movements=(), gain_db=-3):
    """The sound through a plain aid, in one of the measured rooms in turn. It is stable at rest."""
    rng = np.random.default_rng(seed)
    rooms = sorted((data / "rooms").glob("*.wav"))
    room = read_audio(rooms[seed % len(rooms)]).resampled(RATE_HZ).samples
    audiogram = STANDARD_AUDIOGRAMS[("N2", "N3", "N4", "N5", "S2")[seed % 5]]
    acoustics = [
        replace(standard_acoustics(audiogram, ear, RATE_HZ, rng), room=response / np.linalg.norm(response))
        for ear, response in enumerate((room[:, 0], room[:, -1]))
    ]
    aid = AidDesign(
        gain_db=gain_db,
        compression_ratio=rng.uniform(1, 2.5),
        compressor_bands=rng.choice([1, 4, 8, 16]),
        canceller=Canceller(step=rng.choice([0, 0.001]), shift_hz=rng.choice([0, 15])),
        modulation=Modulation(enabled=False),
    )
    return simulate(sound, aid, (audiogram, audiogram), movements, seed, acoustics=acoustics)


def stable_takes(data, clips):
    for seed, (name, clip) in enumerate(clips):
        yield name, in_a_room(data, clip.at_level(65), seed), clip


def mixtures(clips):
    """Each clip with another one from 15 dB under it to level with it, and whether that is a pure tone."""
    rng = np.random.default_rng(0)
    for index, (name, clip) in enumerate(clips):
        other_name, other = clips[(index + rng.integers(1, len(clips))) % len(clips)]
        foreign = Audio(np.resize(other.samples, clip.length), RATE_HZ).at_level(rng.uniform(50, 65))
        mixed = Audio(clip.at_level(65).samples + foreign.samples, RATE_HZ)
        yield (
            f"{name} with {other_name}",
            clip,
            mixed,
            pure_share(foreign.samples[:, 0], RATE_HZ) > MOST_PURE_SHARE,
        )


def matrix_of(truth, found, duration_s):
    return metrics.confusion(*(metrics.classes(events, frame_count(duration_s)) for events in (truth, found)))


def print_flagged(detector, everything):
    takes = [(name, take, clip) for name, take, clip in everything if not take.truth]
    frames = sum(frame_count(clip.duration_s) for *_, clip in takes)
    print(f"  {len(takes)} of {len(everything)} takes were stable: {frames * FRAME_S / 60:.1f} minutes")
    for guided in (True, False) if takes else ():
        flagged = {}
        for name, take, clip in takes:
            events = detector.detect(take.recording, clip if guided else None)
            flagged[name] = int(matrix_of([], events, clip.duration_s)[0, 1:].sum())
        worst = sorted(flagged.items(), key=lambda item: -item[1])[:4]
        print(f"  reference {guided}: {sum(flagged.values()) / frames:.3%} flagged; frames in {worst}")


def rooms(detector, data, clips):
    print_flagged(detector, list(stable_takes(data, clips)))


def foreign(detector, data, clips):
    takes = {False: [], True: []}
    for seed, (name, clip, mixed, pure) in enumerate(mixtures(clips)):
        takes[pure].append((name, in_a_room(data, mixed, seed), clip))
    for pure, some in takes.items():
        print(" with pure tones" if pure else " with other sound")
        print_flagged(detector, some)


def howl_under_foreign(detector, data, clips):
    matrices = defaultdict(int)
    for seed, (_, clip, mixed, pure) in enumerate(mixtures(clips)):
        movements = [Movement(object="phone", ear=EARS[seed % 2], start_s=1, hold_s=clip.duration_s / 3)]
        for title, sound in (("alone", clip.at_level(65)), ("with foreign sound", mixed)) if not pure else ():
            take = in_a_room(data, sound, seed, movements, gain_db=0)
            matrices[title] += matrix_of(take.truth, detector.detect(take.recording, clip), clip.duration_s)
    for title, matrix in matrices.items():
        print(f"  {title}: MCC {metrics.mcc(matrix):.3f}")


def tones(detector, data, clips):
    rng = np.random.default_rng(0)
    takes = list(stable_takes(data, clips))
    # Level over the programme, range of frequencies, and start and end in seconds.
    kinds = [(db, (1000, 8000), (0, 1000)) for db in (-10, 0, 20)]
    kinds += [(10, (1000, 8000), (2, 3)), (20, (200, 500), (2, 4))]
    for (level_db, band_hz, span_s), guided in itertools.product(kinds, (True, False)):
        short = 0
        for _, take, clip in takes:
            samples, time_s = take.recording.samples, np.arange(take.recording.length) / RATE_HZ
            tone = np.sqrt(2) * np.sin(2 * np.pi * log_uniform(rng, *band_hz) * time_s)
            tone *= (span_s[0] <= time_s) & (time_s < span_s[1])
            levels = np.array([rms(ear) for ear in samples.T]) * 10 ** (level_db / 20)
            events = detector.detect(
                Audio(samples + tone[:, None] * levels, RATE_HZ), clip if guided else None
            )
            masks = [to_mask(events, frame_count(clip.duration_s), "howl", ear) for ear in EARS]
            short += min(mask[slice(*map(frame_count, span_s))].mean() for mask in masks) < 0.95
        print(f"  {level_db:+} dB, {band_hz} Hz, {span_s} s, reference {guided}: {short} under 95%")


def faint_alpha(detector, data, clips):
    """A stable aid's pattern is switched on once, between 2 and 5 kHz, whatever it hears just then."""
    audiograms = (STANDARD_AUDIOGRAMS["N3"],) * 2
    for depth_db, duration_s in ((10, 1), (30, 0.15)):
        found = Counter()
        for seed, (_, clip) in enumerate(clips):
            rng = np.random.default_rng(seed)
            shape = {
                "period_ms": rng.uniform(12, 40),
                "band_hz": rng.uniform(200, 1000),
                "depth_db": depth_db,
            }
            always = {"trigger_db": -100, "wait_ms": 0, "low_hz": 2000, "high_hz": 5000}
            pattern = Modulation(pattern=FAMILIES[seed % len(FAMILIES)], **shape, **always)
            on, off = (
                simulate(
                    clip.at_level(65),
                    AidDesign(gain_db=-10, modulation=one),
                    audiograms,
                    [],
                    seed,
                    label=False,
                )
                for one in (pattern, Modulation(enabled=False))
            )
            start_s, samples = rng.uniform(1, 3.5), off.recording.samples
            span = slice(round(start_s * RATE_HZ), round((start_s + duration_s) * RATE_HZ))
            samples[span, 0] = on.recording.samples[span, 0]
            for guided in (True, False):
                events = detector.detect(Audio(samples, RATE_HZ), clip if guided else None)
                mask = to_mask(events, frame_count(start_s + duration_s), "alpha")
                found[guided] += mask[frame_count(start_s) :].any()
        print(f"  {depth_db} dB for {duration_s} s: {found[True]} of {len(clips)}, blind {found[False]}")


def real_recordings(detector, data, clips):
    for folder, guided in itertools.product(("clean", "howl"), (True, False)):
        marked = {}
        for one in find_recordings([data / "real-recordings" / folder]):
            if one.reference or not guided:
                events = detector.detect(one.sound, read_audio(one.reference) if guided else None)
                row = matrix_of(one.events(), events, one.duration_s)[int(folder == "howl")] * FRAME_S
                marked[one.name] = (row[1::2].sum() if folder == "howl" else row[1:].sum(), row.sum())
        marked_s, whole_s = np.sum(list(marked.values()), axis=0)
        each = ", ".join(
            f"{name} {part:.1f} of {whole:.1f} s" for name, (part, whole) in marked.items() if part
        )
        print(f"  {folder}, reference {guided}: {marked_s / whole_s:.2%} of {whole_s:.0f} s marked; {each}")


def drifting(audio, ppm):
    return Audio(soxr.resample(audio.samples, audio.rate_hz, audio.rate_hz * (1 + ppm / 1e6)), audio.rate_hz)


def changes(detector, data, clips):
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
                matrix_of(one.events(), detector.detect(change(audio), reference), one.duration_s)
                for one, audio, reference in takes
            )
            print(f"  {folder}, {name}: MCC {metrics.mcc(matrix):.3f}")


def public_address(detector, data, clips):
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
    simulated = (rooms, foreign, howl_under_foreign, tones, faint_alpha)
    trials = {trial.__name__: trial for trial in (*simulated, changes, public_address, real_recordings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--sounds", type=Path, help="by default DATA/audio/dev")
    parser.add_argument("--only", choices=trials, nargs="+", default=trials)
    arguments = parser.parse_args()
    sounds = clips_in(arguments.sounds or arguments.data / "audio/dev")
    for title in arguments.only:
        print(title)
        trials[title](load_detector(arguments.model), arguments.data, sounds)
