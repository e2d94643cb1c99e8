"""The project: hearing-aid.toml, with its aids, rigs and limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from hearing_aid.audio.events import EARS
from hearing_aid.audiogram_files import load_audiograms
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import PathText, listed, read_toml, suggestion, validated
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.limits import Limits
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.records.baselines import BaselineStore

CONFIG_NAME = "hearing-aid.toml"
BUILT_IN = "built-in"
MOST_REPEATS = 100


class AidProfile(AidSetup):
    description: str = ""
    audiogram: PathText = Field(description="N1 to N7, S1 to S3, or a TOML or CSV file.")
    program: int | str | None = None
    volume_db: float = Field(0, ge=-60, le=60)
    fitting: str = Field("", description="Free text, such as the earmould. Baselines are tied to it.")
    baseline: str | None = Field(None, description="The aid whose baseline this one is compared with.")
    limits: Limits = Limits()


class DetectorSettings(Schema):
    model: PathText = Field("default", description="A shipped model's name, or a weights file.")
    frozen_set: PathText | None = Field(None, description="A labelled folder for the detector gate.")


class Settings(Schema):
    """The file as it is written. Paths are relative to its folder."""

    scenarios: Annotated[tuple[PathText, ...], BeforeValidator(listed)] = Field((BUILT_IN,), min_length=1)
    repeats: int = Field(3, ge=1, le=MOST_REPEATS)
    results: PathText = "results"
    baselines: PathText = "baselines"
    baseline_audio: PathText = "baseline-audio"
    detector: DetectorSettings = DetectorSettings()
    limits: Limits = Limits()
    rigs: dict[str, RigSettings] = {}
    aids: dict[str, AidProfile] = {}


@dataclass(frozen=True)
class Aid:
    name: str
    profile: AidProfile
    audiograms: tuple[Audiogram, Audiogram]
    limits: Limits
    """The project's, overlaid with the aid's."""

    @property
    def baseline(self) -> str:
        return self.profile.baseline or self.name

    @property
    def fitting(self) -> Fitting:
        profile = self.profile
        audiograms = dict(zip(EARS, self.audiograms, strict=True))
        return Fitting(audiograms, "", profile.program, profile.volume_db, note=profile.fitting)


@dataclass(frozen=True)
class Project:
    path: Path
    settings: Settings

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def model(self) -> str:
        """What to give `load_detector`."""
        model = self.settings.detector.model
        return str(self.root / model) if Path(model).suffix else model

    @property
    def frozen_set(self) -> Path | None:
        folder = self.settings.detector.frozen_set
        return self.root / folder if folder else None

    def aid(self, name: str) -> Aid:
        if name not in self.settings.aids:
            raise HearingAidError(
                f"{self.path}: there is no aid `{name}`. {suggestion(name, self.settings.aids)}"
            )
        profile = self.settings.aids[name]
        audiograms = load_audiograms(profile.audiogram, self.root)
        return Aid(name, profile, audiograms, self.settings.limits.overlaid(profile.limits))

    def rig(self, name: str) -> RigSettings:
        if name not in self.settings.rigs:
            raise HearingAidError(
                f"{self.path}: there is no rig `{name}`. {suggestion(name, self.settings.rigs)}"
            )
        return self.settings.rigs[name]

    def group(self, rig: str) -> str:
        return self.rig(rig).group or rig

    def baselines(self, aid: Aid, group: str) -> BaselineStore:
        folder, audio = self.root / self.settings.baselines, self.root / self.settings.baseline_audio
        return BaselineStore(folder, audio, aid.baseline, group)

    def choose_rigs(self, named: Sequence[str] = ()) -> list[str]:
        """The interchangeable rigs that a run may use. Beside a real rig, the simulator must be named."""
        real = [name for name, rig in self.settings.rigs.items() if not rig.simulated]
        rigs = list(dict.fromkeys(named or real or self.settings.rigs))
        if not rigs:
            raise HearingAidError(
                f"{self.path}: there is no rig. `hearing-aid rig list` prints one to paste."
            )
        if len({(self.group(name), self.rig(name).simulated) for name in rigs}) > 1:
            raise HearingAidError(
                f"{self.path}: the rigs {', '.join(rigs)} are not interchangeable. "
                "Name one (--hearing-aid-rig), or give real rigs that share baselines the same `group`."
            )
        return rigs


def find_config(starts: Iterable[Path] = (Path(),)) -> Path:
    """The nearest hearing-aid.toml in or above the first of these folders that has one."""
    for start in map(Path.absolute, starts):
        for folder in (start, *start.parents):
            if (folder / CONFIG_NAME).is_file():
                return folder / CONFIG_NAME
    raise HearingAidError(
        f"There is no {CONFIG_NAME} in {Path.cwd()} or above. `hearing-aid init` makes one."
    )


def load_project(path: Path | None = None) -> Project:
    """From this file, or else the nearest one in or above the working folder."""
    path = (path or find_config()).absolute()
    return Project(path, validated(Settings, read_toml(path), path))
