"""The run record. Terminal, JUnit, HTML and baselines all read this and nothing else."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from hearing_aid.audio.events import EARS, Ear, Event
from hearing_aid.files.schema import Schema
from hearing_aid.records.action import DoneAction
from hearing_aid.records.movement import Movement
from hearing_aid.records.quantities import MeasureRecord, Point, Quantity, Readings
from hearing_aid.records.sound import SoundPicture, TakeLevels
from hearing_aid.records.test_box import Box, Tolerance

Verdict = Literal["passed", "failed", "invalid"]
Coupler = Literal["ear-simulator", "flat", "2cc"]
Cause = Literal["firmware", "rig", "detector", "setup"]


class StoredFile(Schema):
    path: str
    """Relative to the run folder, with forward slashes."""
    sha256: str


class Channel(Schema):
    """How one ear was recorded."""

    full_scale_pa: float
    """The pressure that a sample of 1.0 stands for."""
    coupler: Coupler
    """An ear simulator records at the eardrum, with the open ear's resonance. The others add nothing."""


class Cue(Schema):
    """A movement, and when the rig really asked for it, in the stimulus's time."""

    movement: Movement
    given_s: float


class Problem(Schema):
    """Why a take or a rig check is invalid."""

    code: str
    message: str
    remedy: str
    ear: Ear | None = None
    cause: Cause = "rig"
    proven_rig_fault: bool = False
    """Whether the fault is proven to be the rig's. Only such a take is played again."""
    gate: str | None = None
    """The gate that this fails, such as `crash`. With none, the take is invalid and nothing is judged."""


class EarAlignment(Schema):
    lag_s: float
    """A sound at time t in the stimulus is at t + lag_s in the recording."""
    drift_ppm: float
    confidence: float


class TakeRecord(Schema):
    repeat: int
    step: int = 1
    """Which play of its repeat this is, where a procedure has several. All three numbers count from 1."""
    attempt: int
    leading: bool = False
    """Whether it only leads up to the result of a procedure. No gate judges it."""
    seed: int
    rig: str = ""
    volume_db: float = 0
    """Relative to the aid's own setting."""
    program: int | str | None = None
    """The program that a procedure selected in place of the fitting's."""
    request_sha256: str = ""
    """A hash of the sound, level, movements and volume. A stored take is reused only if it matches."""
    started: datetime
    duration_s: float
    programme_s: tuple[float, float]
    recording: StoredFile | None
    """The audio is None if nothing was recorded or it was not kept. So are the reference and the labels."""
    channels: dict[Ear, Channel]
    """The recording's channels, in order."""
    reference: StoredFile | None
    reference_full_scale_pa: float
    labels: StoredFile | None
    microphone: StoredFile | None = None
    """The reference microphone. Only a take in a real test box keeps it, and has `box`."""
    box: Box | None = None
    levels: StoredFile | None = None
    """The file that holds `sound`. It is kept even where the audio is not."""
    sound: TakeLevels | None = Field(None, exclude=True, repr=False)
    """The levels that the `sound` gate compares. They are too large for the record, and only in memory."""
    cues: tuple[Cue, ...] = ()
    actions: tuple[DoneAction, ...] = ()
    unserved: str = ""
    """Why the scenario was played without its actions, if it was."""
    latency_s: float | None = None
    """How late the rig itself records the stimulus, where that is known."""
    problems: tuple[Problem, ...] = ()
    alignment: dict[Ear, EarAlignment] = {}
    events: tuple[Event, ...] = ()
    """In the recording's time."""
    measures: dict[Ear, Readings] = {}
    disturbances: tuple[float, ...] = ()
    """How clearly the ears show each movement. About 1 means that they do not show it."""

    @property
    def full_scale_pa(self) -> tuple[float, ...]:
        return tuple(channel.full_scale_pa for channel in self.channels.values())

    @property
    def is_measured(self) -> bool:
        """True if the take is valid and has readings for each of its ears."""
        ears = set(self.channels)
        return bool(ears) and not self.problems and ears == set(self.measures) == set(self.alignment)


class GateResult(Schema):
    gate: str
    """The word that a failure message begins with."""
    measure: str
    """What was compared, in words, such as "howl time" or "gain at 4000 Hz"."""
    quantity: str = ""
    """The id of the quantity. It is empty for a gate that judges none."""
    point: Point | None = None
    """The point of a curve that is nearest to failing."""
    failed_points: tuple[Point, ...] = ()
    point_limits: dict[Point, tuple[float | None, float | None]] = {}
    """The lowest and the highest value that is allowed at each point of a curve."""
    against_release: bool = False
    ear: Ear | None = None
    outcome: Verdict | Literal["not applicable"]
    cause: Cause = "firmware"
    value: float | None = None
    limit: float | None = None
    bound: Literal["at most", "at least"] = "at most"
    baseline: float | None = None
    unit: str = ""
    detectable: float | None = None
    """The smallest change from the baseline that this run could have detected."""
    improved: bool = False
    in_doubt: bool = False
    """Whether more takes might well change the outcome."""
    picture: SoundPicture | None = None
    worst_at_s: float | None = None
    evidence: str | None = None
    message: str

    @property
    def excess(self) -> float | None:
        """How far the value is past its limit; negative within it."""
        if self.value is None or self.limit is None:
            return None
        return self.value - self.limit if self.bound == "at most" else self.limit - self.value


class BaselineTake(Schema):
    events: tuple[Event, ...]
    """In the stimulus's time."""
    measures: dict[Ear, Readings]
    lag_s: float
    recording: StoredFile | None = None
    """A copy in the run folder, where the baseline's audio was at hand."""
    channels: dict[Ear, Channel] = {}


class BaselineUsed(Schema):
    """What an item was compared with."""

    aid: str
    firmware: str
    sha256: str
    accepted: datetime
    accepted_by: str
    takes: tuple[BaselineTake, ...] = ()


class Conditions(Schema):
    """What must be equal for takes to be comparable. A baseline is tied to it."""

    stimulus_sha256: str
    """A hash of the audio files, how they are cut and mixed, and the procedure."""
    level_db_spl: float
    movements: tuple[Movement, ...]
    fitting: str
    model_sha256: str
    rig_group: str
    simulated: bool
    ears: tuple[Ear, ...] = EARS
    coupler: Coupler = "ear-simulator"
    acoustics: str = ""
    """Identifies what a simulated rig simulates."""


class ItemRecord(Schema):
    """One pytest item."""

    name: str
    kind: Literal["scenario", "detector", "pooled", "custom"]
    verdict: Verdict
    scenario: str = ""
    fitting: str = ""
    """The name of the fitting. It is empty for an aid that lists none."""
    message: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    level_db_spl: float | None = None
    rig: str | None = None
    rerun: tuple[str, ...] = ()
    """The command that runs this item again, as an argument list."""
    takes: tuple[TakeRecord, ...] = ()
    """Every attempt, retried ones too."""
    gates: tuple[GateResult, ...] = ()
    baseline: BaselineUsed | None = None
    release: BaselineUsed | None = None
    """The pinned release, without its takes."""
    conditions: Conditions | None = None
    measures: dict[str, int] = {}
    """The version of each measure that was applied, by name."""
    limits: dict[str, JsonValue] = {}
    tolerances: tuple[Tolerance, ...] = ()
    """The limits from the maker's data sheet. An item that has some needs no baseline."""
    notes: tuple[str, ...] = ()
    """What a reader must know about the readings."""

    @property
    def judged_takes(self) -> list[TakeRecord]:
        """The last attempt at each play, without the steps that lead up to a procedure's result."""
        attempts = sorted(self.takes, key=lambda take: take.attempt)
        last = {(take.repeat, take.step): take for take in attempts}
        return [take for take in last.values() if not take.leading]

    @property
    def is_whole(self) -> bool:
        """True if every repeat has a valid, measured take."""
        takes = self.judged_takes
        return bool(takes) and all(take.is_measured for take in takes)

    @property
    def is_spoiled(self) -> bool:
        """True if a take is invalid, other than through a proven fault of the rig that a retry made good."""
        valid = {(take.repeat, take.step) for take in self.takes if not take.problems}
        return any(
            not problem.proven_rig_fault or (take.repeat, take.step) not in valid
            for take in self.takes
            for problem in take.problems
        )

    @property
    def status(self) -> Verdict | Literal["no baseline"]:
        """The verdict in a word for people. An item that only lacks a baseline is no fault of the rig."""
        unjudged = {gate.gate for gate in self.gates if gate.outcome == "invalid"}
        return "no baseline" if self.verdict == "invalid" and unjudged == {"baseline"} else self.verdict


class Identity(Schema):
    firmware: str
    serial_numbers: tuple[str, ...] = ()
    source: Literal["read back", "typed by operator", "simulated"]
    stand_in: str = ""
    """In a simulated run, what really ran, such as "the built-in model" or "the build aid.so"."""
    build_sha256: str = ""


class RigRecord(Schema):
    name: str
    group: str
    """Rigs of one group are interchangeable, and share baselines."""
    simulated: bool
    host: str
    card: str | None = None
    calibrated: datetime | None = None
    calibration_expires: datetime | None = None
    calibration_sha256: str | None = None
    setup_sha256: str = ""
    """A hash of the rig's table and the firmware image."""
    identity: Identity | None = None
    problems: tuple[Problem, ...] = ()


class ModelRecord(Schema):
    name: str
    sha256: str
    qualified_on: str = ""
    """The frozen labelled set of the detector gate, in words."""
    mcc: float | None = None
    confusion: tuple[tuple[int, ...], ...] = ()
    """Frames of empty, howl, alpha and both; truth in rows."""


class RunRecord(Schema):
    format_version: Literal[2] = 2
    id: str
    tool_version: str
    started: datetime
    finished: datetime | None = None
    tester: str
    aid: str
    baseline_aid: str = ""
    """The aid whose baseline this one is compared with."""
    rig_group: str = ""
    rig_ears: tuple[Ear, ...] = EARS
    coupler: Coupler = "ear-simulator"
    acoustics: str = ""
    """Identifies what a simulated rig simulated."""
    baselines_sha256: str = ""
    """A hash of all baseline files of that aid and group. The whole run is judged against this state."""
    simulated_aid: dict[str, JsonValue] | None = None
    """The settings of the built-in model, if that stood in for the aids."""
    build: dict[str, JsonValue] | None = None
    """The table of the firmware build, if a build stood in for the aids."""
    config_sha256: str = ""
    """A hash of the aid's profile, the scenarios and the limits."""
    seed: int
    simulated: bool
    replay_of: str | None = None
    rigs: tuple[RigRecord, ...] = ()
    model: ModelRecord
    measures: dict[str, MeasureRecord] = {}
    """The table of quantities, by the name of their measure."""
    fittings: dict[str, str] = {}
    """What each fitting sets, by its name."""
    planned: tuple[str, ...]
    """Names of all items of the suite, before any selection."""
    requirements: dict[str, tuple[str, ...]] = {}
    """The requirements of every test of the project, by its name, whether or not it was planned or run."""
    items: tuple[ItemRecord, ...] = ()
    unused_baselines: tuple[str, ...] = ()
    """The baselines of opt-in scenarios that the project no longer has."""

    @property
    def quantities(self) -> list[Quantity]:
        return [quantity for measure in self.measures.values() for quantity in measure.quantities]

    @property
    def missing(self) -> tuple[str, ...]:
        done = {item.name for item in self.items}
        return tuple(name for name in self.planned if name not in done)

    @property
    def verdict(self) -> Verdict | Literal["incomplete"]:
        verdicts = {item.verdict for item in self.items}
        if "failed" in verdicts:
            return "failed"
        if "invalid" in verdicts:
            return "invalid"
        return "incomplete" if self.missing or not self.items or not self.finished else "passed"

    @property
    def status(self) -> str:
        """The verdict in a word for people, as for an item."""
        lacking = {item.status for item in self.items} - {"passed"} == {"no baseline"}
        return "no baseline" if lacking else self.verdict


def some_of(names: Iterable[str], most: int = 5) -> str:
    """A list that stays short enough for a sentence."""
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")
