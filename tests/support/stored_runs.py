"""Stored runs made up for the reports' tests. They claim a real rig, so that they can be signed off."""

from datetime import UTC, datetime, timedelta

import numpy as np

from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Event
from hearing_aid.gates.verdict import conclude
from hearing_aid.labels import write_labels
from hearing_aid.records import run as record
from hearing_aid.records.folder import item_folder, store_audio, stored, write_run
from hearing_aid.records.movement import Movement
from hearing_aid.records.quantities import Readings
from support.judged import TABLE

START = datetime(2026, 3, 1, 2, tzinfo=UTC)
RATE_HZ = 20_000
DURATION_S = 4
LAG_S = 0.25
BASELINE_LAG_S = 0.1
HOWL = Event("howl", "right", 2.0, 2.5, 0.99, 2950, 3050, 12)
CHANNELS = dict.fromkeys(EARS, record.Channel(full_scale_pa=20, coupler="ear-simulator"))
ALPHA = Event("alpha", "left", 1.0, 1.4)
SILENT = record.Problem(
    code="silent", message="The left ear is silent.", remedy="Check the battery.", ear="left"
)
DROPOUT = record.Problem(
    code="dropout", message="A block was lost.", remedy="Close programs.", proven_rig_fault=True
)


def changed(model, /, **fields):
    return model.model_copy(update=fields)


def sound(channels=2, howl=None):
    samples = np.random.default_rng(0).normal(0, 0.003, (DURATION_S * RATE_HZ, channels))
    if howl:
        during = np.arange(round(howl.start_s * RATE_HZ), round(howl.end_s * RATE_HZ))
        samples[during, EARS.index(howl.ear)] += 0.1 * np.sin(2 * np.pi * 3000 * during / RATE_HZ)
    return Audio(samples, RATE_HZ)


def measures(howl_percent=0.0):
    one = Readings(
        howl_fraction=howl_percent / 100,
        alpha_fraction=0.1,
        longest_howl_s=howl_percent / 25,
        band_gain_db={500: 8.0, 1000: 17.0, 2000: 19.0, 4000: 22.0},
        level_db_spl=80.0,
        intelligibility=0.7,
        band_intelligibility={500: 0.9, 1000: 0.8, 2000: 0.7, 4000: 0.4},
    )
    return dict.fromkeys(EARS, one)


def take(folder=None, name="speech", howl_percent=0.0, **fields):
    """With no folder, the take names files that do not exist."""
    events = (ALPHA, HOWL) if howl_percent else (ALPHA,)
    stem = f"{item_folder(name)}/{fields.get('repeat', 1)}-{fields.get('attempt', 1)}"
    files = [
        record.StoredFile(path=stem + suffix, sha256="0" * 64) for suffix in (".flac", ".ref.flac", ".txt")
    ]
    if folder:
        files[0] = store_audio(folder, stem, sound(howl=HOWL if howl_percent else None))
        files[1] = store_audio(folder, f"{stem}.ref", sound(channels=1))
        write_labels(folder / files[2].path, events)
        files[2] = stored(folder, folder / files[2].path)
    usual = record.TakeRecord(
        repeat=1,
        attempt=1,
        seed=1,
        rig="booth",
        started=START,
        duration_s=DURATION_S,
        programme_s=(0, DURATION_S - LAG_S),
        recording=files[0],
        channels=CHANNELS,
        reference=files[1],
        reference_full_scale_pa=10,
        labels=files[2],
        cues=(record.Cue(movement=Movement(object="phone", ear="right", start_s=1.5), given_s=1.5),),
        alignment=dict.fromkeys(EARS, record.EarAlignment(lag_s=LAG_S, drift_ppm=0, confidence=1)),
        events=events,
        measures=measures(howl_percent),
    )
    return changed(usual, **fields)


def gate(word="howl", value=1.0, **fields):
    usual = record.GateResult(
        gate=word,
        measure=f"{word} time",
        ear="right",
        outcome="passed" if value <= 3 else "failed",
        value=value,
        limit=3,
        baseline=0.5,
        unit="%",
        message=f"The right ear's {word} time is {value} %.",
    )
    return changed(usual, **fields)


def scenario(folder=None, name="speech", howl_percent=0.0, **fields):
    """It fails if it has more than 3% of howl."""
    only = take(folder, name, howl_percent)
    old = record.BaselineTake(
        events=(Event("alpha", "left", 0.75, 1.15),),
        measures=measures(),
        lag_s=BASELINE_LAG_S,
        recording=store_audio(folder, "baseline/old", sound()) if folder else None,
        channels=CHANNELS,
    )
    item = record.ItemRecord(
        name=name,
        kind="scenario",
        verdict="invalid",
        tags=("still",),
        requirements=("REQ-7",),
        level_db_spl=65,
        rig="booth",
        rerun=("pytest", "--hearing-aid=v2", "-k", name),
        takes=(only,),
        baseline=record.BaselineUsed(
            aid="v2", firmware="2.0.0", sha256="b" * 64, accepted=START, accepted_by="qa", takes=(old,)
        ),
        limits={"howl_ceiling_percent": 2.5},
    )
    howl = gate("howl", howl_percent, evidence=only.recording.path, worst_at_s=HOWL.start_s)
    return changed(conclude(item, [howl, gate("alpha")]), **fields)


def rig(firmware="2.1.0", **fields):
    usual = record.RigRecord(
        name="booth",
        group="booths",
        simulated=False,
        host="rig-pc",
        card="USB card",
        calibrated=START - timedelta(days=10),
        calibration_expires=START + timedelta(days=20),
        calibration_sha256="c" * 64,
        identity=record.Identity(firmware=firmware, serial_numbers=("SN-L1", "SN-R2"), source="read back"),
    )
    return changed(usual, **fields)


def run(*items, night=0, firmware="2.1.0", **fields):
    mcc = gate(
        "detector", 0.95, measure="MCC", outcome="passed", limit=0.8, bound="at least", cause="detector"
    )
    detector = record.ItemRecord(name="detector", kind="detector", verdict="passed", gates=(mcc,))
    items = (*(items or [scenario()]), detector)
    usual = record.RunRecord(
        id=f"night-{night}",
        tool_version="0.1.0",
        started=START + timedelta(days=night),
        finished=START + timedelta(days=night, minutes=5),
        tester="nightly",
        aid="v2",
        config_sha256="f" * 64,
        seed=1,
        simulated=False,
        rigs=(rig(firmware),),
        model=record.ModelRecord(
            name="default",
            sha256="d" * 64,
            qualified_on="twelve frozen takes",
            mcc=0.95,
            confusion=((9000, 12, 8, 0), (7, 431, 0, 1), (5, 0, 512, 2), (0, 1, 3, 77)),
        ),
        measures=TABLE,
        rig_group="booths",
        planned=tuple(item.name for item in items),
        items=items,
    )
    return changed(usual, **fields)


def store(folder, *items, **fields):
    """With no items, one scenario that passes."""
    write_run(folder, run(*(items or [scenario(folder)]), **fields))
    return folder
