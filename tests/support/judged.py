"""Takes with planted measures, and baselines of them, for tests of the gates."""

from datetime import UTC, datetime

from hearing_aid.audio.events import EARS, Event
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Baseline, Change
from hearing_aid.records.movement import Movement
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import (
    Channel,
    Conditions,
    Cue,
    EarAlignment,
    ItemRecord,
    StoredFile,
    TakeRecord,
)
from hearing_aid.runs.measure_table import BUILT_IN

NOW = datetime(2026, 5, 1, tzinfo=UTC)
PROGRAMME_S = 4.0
TABLE = {measure.name: measure.record for measure in BUILT_IN}
CONDITIONS = Conditions(
    stimulus_sha256="audio",
    level_db_spl=65,
    movements=(),
    fitting="N3",
    model_sha256="model",
    rig_group="bench",
    simulated=True,
)
ACCEPTED = Change(action="accepted", at=NOW, by="qa", reason="first", aid="v2", firmware="2.0", runs=("run",))


def howl(start_s, duration_s, ear="left"):
    return Event("howl", ear, start_s, start_s + duration_s)


def alpha(start_s, duration_s, ear="left"):
    return Event("alpha", ear, start_s, start_s + duration_s)


def take(*events, gain_db=20.0, lag_s=0.0, **changes):
    """`events` are in the programme's time. `changes` replace measures of both ears."""

    def measures(ear):
        howls, alphas = (
            [e.duration_s for e in events if (e.kind, e.ear) == (k, ear)] for k in ("howl", "alpha")
        )
        planted = {
            "howl_fraction": sum(howls) / PROGRAMME_S,
            "alpha_fraction": sum(alphas) / PROGRAMME_S,
            "longest_howl_s": max(howls, default=0),
            "band_gain_db": {1000: 15.0, 4000: gain_db},
            "level_db_spl": 80,
        }
        return Readings(planted | changes)

    return TakeRecord(
        repeat=1,
        attempt=1,
        seed=0,
        started=NOW,
        duration_s=PROGRAMME_S + 1,
        programme_s=(0.5, 0.5 + PROGRAMME_S),
        recording=None,
        channels=dict.fromkeys(EARS, Channel(full_scale_pa=1, coupler="flat")),
        reference=None,
        reference_full_scale_pa=1,
        labels=None,
        alignment=dict.fromkeys(EARS, EarAlignment(lag_s=lag_s, drift_ppm=0, confidence=1)),
        events=tuple(event.shifted(0.5 + lag_s) for event in events),
        measures={ear: measures(ear) for ear in EARS},
    )


def moved(*events, disturbance=5.0):
    """A take in which a hand is at the left ear from 1 s to 2.6 s of the programme."""
    cue = Cue(movement=Movement(ear="left", start_s=1.5), given_s=1.5)
    return take(*events).model_copy(update={"cues": (cue,), "disturbances": (disturbance,)})


def measures_of(takes):
    has_speech = any("intelligibility" in readings for take in takes for readings in take.measures.values())
    return dict.fromkeys(["howl", "alpha", "gain", *["intelligibility"] * has_speech], 1)


def item(takes, name="speech", **conditions):
    numbered = [
        one.model_copy(update={"repeat": repeat, "recording": StoredFile(path=f"{repeat}.flac", sha256="0")})
        for repeat, one in enumerate(takes, 1)
    ]
    return ItemRecord(
        name=name,
        kind="scenario",
        verdict="passed",
        scenario=name,
        rig="bench",
        takes=numbered,
        measures=measures_of(takes),
        conditions=CONDITIONS.model_copy(update=conditions),
    )


def store_in(folder):
    return BaselineStore(folder / "baselines", folder / "audio", "v2", "bench")


def write(store, takes, name="speech", **fields):
    usual = {"scenario": name, "conditions": CONDITIONS, "measures": measures_of(takes), "takes": takes}
    store.write({store.path(name): Baseline(format_version=2, history=[ACCEPTED], **usual | fields)})


def judged(one, store, cases=1, folder=None, **limits):
    return judge_scenario(one.model_copy(update={"limits": limits}), Judging(store, TABLE, cases, 1, folder))


def gate(judged, measure, ear="left"):
    return next(result for result in judged.gates if (result.measure, result.ear) == (measure, ear))
