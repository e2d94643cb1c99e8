"""Times `annotate` beside Lauridsen's pipeline and the floor, and then the whole command.

python benchmarks/speed.py FOLDER [--hours 3]

FOLDER holds two-ear recordings with references. They are first saved as 48 kHz 16-bit WAV. Needs Linux.
"""

# ruff: noqa: E402
import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from hearing_aid_cli.cores import one_thread_per_process

one_thread_per_process()

import numpy as np
import soundfile
import soxr

from hearing_aid.alignment import align
from hearing_aid.audio import open_audio, read_audio
from hearing_aid.audio.spectra import power_spectrogram
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.labelled import find_recordings
from hearing_aid.labels import read_labels, write_labels
from hearing_aid.project.design import AidDesign
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.takes import simulate
from hearing_aid_models.annotation.labelling import Job
from hearing_aid_models.loading import load_detector

RATE_HZ = 48_000
COMMAND = Path(sys.executable).with_name("hearing-aid")


def in_process(takes, scratch):
    ours, his = load_detector(), load_detector("lauridsen")

    def label(take):
        job = Job(take.name, take.audio, take.reference, scratch / "labels")
        assert job.run(ours).status == "labelled"
        job.labels.unlink()

    jobs = {
        "Lauridsen's pipeline": lambda take: write_labels(scratch / "his.txt", his.detect(take.sound, None)),
        "annotate, with the reference, checks and hashes": label,
        "our detector alone, with the reference": lambda take: ours.detect(
            take.sound, open_audio(take.reference)
        ),
        "our detector alone, with no reference": lambda take: ours.detect(take.sound, None),
        "floor: decode, resample, STFT": lambda take: [
            power_spectrogram(read_audio(path).resampled(20_000)) for path in (take.audio, take.reference)
        ],
    }
    # The jobs take turns on each take, so that a machine whose speed wanders treats them alike.
    times = np.empty((5, len(takes), len(jobs)))
    for attempt, take, job in np.ndindex(times.shape):
        start = time.process_time()
        list(jobs.values())[job](takes[take])
        times[attempt, take, job] = time.process_time() - start
    best = dict(zip(jobs, times.min(axis=0).sum(axis=0), strict=True))
    duration_s = sum(take.duration_s for take in takes)
    for name, seconds in best.items():
        ratio = best["Lauridsen's pipeline"] / seconds
        print(f"{name}: {duration_s / seconds:.0f}x real time, {ratio:.2f}x Lauridsen's")


def simulator(take):
    played, fitting = read_audio(take.reference).at_level(65), (STANDARD_AUDIOGRAMS["N3"],) * 2
    times = timeit.repeat(lambda: simulate(played, AidDesign(), fitting, [Movement(start_s=2)], 0), number=1)
    print(f"simulator, two ears with labels: {played.duration_s / min(times):.0f}x real time")


def whole(*arguments):
    """Wall time in seconds, and peak memory in MB."""
    start = time.perf_counter()
    with tempfile.NamedTemporaryFile() as report:
        measured = ["/usr/bin/time", "-f", "%M", "-o", report.name, COMMAND, *arguments]
        subprocess.run(measured, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, int(report.read()) / 1000


def annotate(path, out, *options):
    return whole("annotate", path, "--out", out, *options)


def long_recording(takes, path, duration_s):
    """The takes one after another, each at its reference's time, with the recorder's clock 100 ppm off."""
    pairs = [(read_audio(take.audio), read_audio(take.reference)) for take in takes]
    lags = [round(align(*pair)[0].lag_s * RATE_HZ) for pair in pairs]
    drift = soxr.ResampleStream(RATE_HZ, RATE_HZ * 1.0001, 2)
    with (
        soundfile.SoundFile(path, "w", RATE_HZ, 2, "PCM_16", format="RF64") as heard,
        soundfile.SoundFile(path.with_suffix(".ref.wav"), "w", RATE_HZ, 1, "PCM_16") as played,
    ):
        index = 0
        while played.frames < duration_s * RATE_HZ:
            (recording, reference), lag = pairs[index % len(pairs)], lags[index % len(pairs)]
            heard.write(drift.resample_chunk(recording.samples[lag:]).clip(-1, 1))
            played.write(reference.samples[: recording.length - lag])
            index += 1


def commands(takes, scratch, hours):
    print(f"--help: {min(whole('--help')[0] for _ in range(5)):.2f} s")
    print(f"one take: {min(annotate(takes[0].audio, scratch / f'one{n}')[0] for n in range(5)):.2f} s")
    for copy in range(60):
        (scratch / f"many/{copy}").mkdir(parents=True)
        for path in takes[0].audio.parent.iterdir():
            os.link(path, scratch / f"many/{copy}" / path.name)
    one, two = (annotate(scratch / "many", scratch / f"jobs{n}", "--jobs", str(n))[0] for n in (1, 2))
    again = annotate(scratch / "many", scratch / "jobs1")[0]
    print(f"{60 * len(takes)} takes: {one:.1f} s, two jobs {one / two:.2f}x as fast, rerun {again:.1f} s")
    for duration_s in (180, 1080, hours * 3600):
        long_recording(takes[:1], scratch / "long.wav", duration_s)
        seconds, peak_mb = annotate(scratch / "long.wav", scratch / f"long{duration_s}")
        labels = read_labels(scratch / f"long{duration_s}/long.txt")
        share = sum(label.duration_s for label in labels) / duration_s / 2
        print(f"one file of {duration_s:.0f} s: {seconds:.1f} s, {peak_mb:.0f} MB, {share:.1%} labelled")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=float, default=3, help="of the longest file; 0 times no commands")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "takes").mkdir()
        for found in find_recordings([arguments.folder]):
            for path, suffix in ((found.audio, ".wav"), (found.reference, ".ref.wav")):
                samples = read_audio(path).resampled(RATE_HZ).samples.clip(-1, 1)
                soundfile.write(scratch / "takes" / (found.audio.stem + suffix), samples, RATE_HZ, "PCM_16")
        takes = find_recordings([scratch / "takes"])
        in_process(takes, scratch)
        simulator(takes[0])
        if arguments.hours:
            commands(takes, scratch, arguments.hours)
