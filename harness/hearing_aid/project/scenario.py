"""A scenario: reference audio, its level, and a schedule of movements."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import scipy.fft
from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from hearing_aid.audio import Audio, open_audio, pascal, rms
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, text_sha256
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import Names, listed, lower_case, portable
from hearing_aid.project.config import MOST_REPEATS
from hearing_aid.project.fitting import Fitting, case_name
from hearing_aid.project.generated import Generated
from hearing_aid.project.limits import Limits
from hearing_aid.project.procedures import SPEECH_SETTLING_S, Procedure, SpeechMap
from hearing_aid.records.action import Action
from hearing_aid.records.movement import Movement

OPT_IN_TAGS = frozenset({"long", "bench", "self-learning", "test-box"})
"""Scenarios with one of these are no part of the default suite."""
SHORTEST_S, LONGEST_S = 1, 1800
CREST_DB = 12
"""The loudest 125 ms of speech or music stay within this of its level."""
_SILENCE = 1e-5
_LOWEST_HZ = 10

Tag = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


@dataclass(frozen=True)
class Programme:
    """What a scenario plays: mono sound in pascal at the head, and what happens meanwhile."""

    audio: Audio
    speech: Audio | None = None
    """The speech in it, without added noise. None if it is not speech."""
    source_sha256: str = ""
    """Identifies the sound. A hash of its samples could not, since decoders differ between PCs."""
    movements: tuple[Movement, ...] = ()
    actions: tuple[Action, ...] = ()
    in_test_box: bool = False
    """Whether its take needs the reference microphone, and keeps what that heard."""
    adapts: bool = False
    restart_first: bool = False


def _lower_case(table: Any) -> Any:
    return {key: lower_case(value) for key, value in table.items()} if isinstance(table, dict) else table


class Scenario(Schema):
    name: str = Field(min_length=1, max_length=200)
    description: str = ""
    source: str = Field("", exclude=True, description="The file or test that it comes from, for messages.")
    audio: Path | None = None
    generate: Generated | None = None
    start_s: float = Field(0, ge=0)
    duration_s: float | None = Field(None, ge=SHORTEST_S, le=LONGEST_S)
    level_db_spl: float = Field(65, ge=20, le=120, description="Of the audio, before noise is added.")
    noise: Path | None = None
    snr_db: float | None = Field(None, ge=-30, le=60)
    movements: tuple[Annotated[Movement, BeforeValidator(_lower_case)], ...] = ()
    actions: tuple[Action, ...] = ()
    simulated_earmould: Annotated[str | None, BeforeValidator(lower_case)] = Field(
        None, description="On a simulated rig, this replaces the fitting's earmould."
    )
    adapts: bool = Field(False, description="Keep under the cap, and skip refused actions.")
    restart_first: bool = Field(False, description="Restart the aids before each take.")
    repeats: int = Field(ge=1, le=MOST_REPEATS)
    tags: Annotated[tuple[Tag, ...], BeforeValidator(listed)] = ()
    requirements: Names = ()
    measures: Names | None = Field(None, min_length=1, description="By default, all that suit it.")
    limits: Limits = Limits()
    procedure: Procedure | None = None

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if "::" in self.name or not self.name.isprintable():
            raise ValueError("a name is one line without `::`, since it is a part of pytest's test id")
        if bad := next((tag for tag in self.tags if not re.fullmatch(r"[^\W\d_][\w-]*", tag)), None):
            raise ValueError(f"the tag {bad!r} cannot be a pytest marker; use one word, with - or _ inside")
        if (self.noise is None) != (self.snr_db is None):
            raise ValueError("give both `noise` and `snr_db`, or neither")
        if self.noise:
            _file_duration_s(self.noise)
        if self.procedure:
            self.procedure.check(self.tags, self.movements)
        if (self.audio is None) == (self.generate is None):
            raise ValueError("`audio` is missing. Give that or `generate`, but not both")
        if self.in_test_box and (self.noise or self.actions):
            raise ValueError("the test box plays no `noise` and does no `actions`; remove them")
        if self.procedure_kind == "data-sheet" and not (self.generate and self.generate.kind == "noise"):
            raise ValueError('a data sheet needs `generate = { kind = "noise" }`, for the group delay')
        if self.procedure_kind == "speech-map" and not self.audio:
            raise ValueError("speech mapping needs speech as `audio`")
        if self.audio:
            available_s = _file_duration_s(self.audio) - self.start_s
            if available_s < (needed_s := self.duration_s or SHORTEST_S):
                raise ValueError(
                    f"{self.audio} has {max(available_s, 0):.2f} s after `start_s`, "
                    f"and {needed_s:g} s are needed"
                )
        elif self.duration_s is None or self.start_s or "speech" in self.tags:
            raise ValueError("a generated sound needs `duration_s`, and has no `start_s` or `speech` tag")
        if self.length_s > LONGEST_S:
            raise ValueError(f"{self.audio} is longer than {LONGEST_S} s; cut it with `duration_s`")
        if (end_s := max((move.end_s for move in self.movements), default=0)) > self.length_s + 1e-6:
            raise ValueError(
                f"a movement ends at {end_s:g} s, after the audio ({self.length_s:.2f} s); start it earlier"
            )
        if any(action.at_s >= self.length_s for action in self.actions):
            raise ValueError(f"an action comes after the audio ({self.length_s:.2f} s); make `at_s` smaller")
        return self

    @property
    def length_s(self) -> float:
        return self.duration_s or _file_duration_s(self.audio or Path()) - self.start_s

    @property
    def is_opt_in(self) -> bool:
        return not OPT_IN_TAGS.isdisjoint(self.tags)

    @property
    def is_silent(self) -> bool:
        return bool(self.generate and self.generate.kind == "silence" and not self.noise)

    @property
    def procedure_kind(self) -> str | None:
        return self.procedure.kind if self.procedure else None

    @property
    def in_test_box(self) -> bool:
        return self.procedure_kind in ("data-sheet", "speech-map")

    @property
    def files(self) -> list[Path]:
        return [
            path
            for path in (self.audio, self.noise, *(self.procedure.files if self.procedure else ()))
            if path
        ]

    def adapted(self, cap_db_spl: float) -> Self:
        """Return the scenario as it is played on a rig with this `max_level_db_spl`."""
        level_db_spl = min(self.level_db_spl, cap_db_spl - CREST_DB)
        return self.model_copy(update={"level_db_spl": level_db_spl}) if self.adapts else self

    def programme(self) -> Programme:
        if self.generate:
            sound = self.generate.sound(self.length_s, self.level_db_spl)
        else:
            sound = _audible(self.files[0], self.start_s, self.length_s).at_level(self.level_db_spl)
        if isinstance(self.procedure, SpeechMap):
            sound = _joined(sound, self.procedure).at_level(self.level_db_spl)
        speech = sound if "speech" in self.tags else None
        if self.noise and self.snr_db is not None:
            noise = _audible(self.noise, 0, self.length_s).resampled(sound.rate_hz)
            looped = np.resize(noise.samples, sound.samples.shape)
            gain = pascal(self.level_db_spl - self.snr_db) / rms(looped)
            sound = Audio(sound.samples + gain * looped, sound.rate_hz)
        return Programme(
            sound,
            speech,
            text_sha256(self.stimulus_sha256(), self.level_db_spl),
            self.movements,
            self.actions,
            self.in_test_box,
            self.adapts,
            self.restart_first,
        )

    def stimulus_sha256(self) -> str:
        """Return a hash of the files' bytes, since decoded Ogg and MP3 samples differ between platforms."""
        files = [file_sha256(path) for path in self.files]
        recipe = self.model_dump_json(
            include={"generate", "start_s", "duration_s", "snr_db", "actions", "restart_first", "procedure"},
            exclude_defaults=True,
        )
        return text_sha256(*files, recipe)


@dataclass(frozen=True)
class Case:
    """One scenario in one fitting. It is one pytest item, and has one baseline."""

    scenario: Scenario
    fitting: Fitting

    @property
    def name(self) -> str:
        return case_name(self.scenario.name, self.fitting.name)


def _joined(first: Audio, settings: SpeechMap) -> Audio:
    """Return all of the speech at one level, looped to the length that speech mapping plays."""
    more = (_audible(path, 0, _file_duration_s(path)) for path in settings.files)
    parts = [one.resampled(first.rate_hz).at_level(0).samples[:, 0] for one in (first, *more)]
    length = round((SPEECH_SETTLING_S + settings.analysed_s) * first.rate_hz)
    return Audio(np.resize(np.concatenate(parts), length), first.rate_hz)


def _file_duration_s(path: Path) -> float:
    portable(str(path))
    if not path.is_file():
        raise ValueError(f"there is no audio file {path}")
    try:
        file = open_audio(path)
    except HearingAidError as error:
        raise ValueError(str(error).removesuffix(".")) from error
    return file.length / file.rate_hz


def _audible(path: Path, start_s: float, length_s: float) -> Audio:
    """Read mono sound without its offset or slow drift, which must not count towards its level."""
    whole = open_audio(path)
    start = round(start_s * whole.rate_hz)
    samples = whole.read(start, start + round(length_s * whole.rate_hz)).mean(axis=1)
    # Unlike the Fourier transform, the cosine transform sees no step between the two ends.
    spectrum = scipy.fft.dct(samples)
    spectrum[: round(2 * length_s * _LOWEST_HZ)] = 0
    sound = Audio(scipy.fft.idct(spectrum), whole.rate_hz)
    if rms(sound.samples) <= _SILENCE:
        raise HearingAidError(f"{path}: is silent when mixed to mono. Export it again.")
    return sound
