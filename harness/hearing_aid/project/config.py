"""The project: hearing-aid.toml, with its aids, rigs and limits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from hearing_aid.audio.events import EARS
from hearing_aid.audiogram_files import load_audiograms
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import Names, PathText, listed, read_toml, suggestion, validated
from hearing_aid.project.fitting import Fitting, FittingSettings
from hearing_aid.project.limits import Limits
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.project.test_box import BoxSettings, NominalFigures
from hearing_aid.records.baseline_store import BaselineStore

CONFIG_NAME = "hearing-aid.toml"
BUILT_IN = "built-in"
MOST_REPEATS = 100


class AidProfile(AidSetup, FittingSettings):
    fittings: Names = Field((), description="The `[fittings.NAME]` tables that it is tested in.")
    fitting: str = Field("", description="Free text about the fitting. Baselines are tied to it.")
    baseline: str | None = Field(None, description="The aid whose baseline this one is compared with.")
    limits: Limits = Limits()
    test_box: BoxSettings = BoxSettings()
    data_sheet: NominalFigures = NominalFigures()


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
    keep_simulated_audio: bool = Field(False, description="Also of scenarios that passed.")
    detector: DetectorSettings = DetectorSettings()
    limits: Limits = Limits()
    rigs: dict[str, RigSettings] = {}
    fittings: dict[str, FittingSettings] = {}
    aids: dict[str, AidProfile] = {}

    @model_validator(mode="after")
    def _every_aid_is_fitted(self) -> Self:
        for name in self.fittings:
            if not re.fullmatch(r"\w[\w.+-]*", name):
                raise ValueError(f"the fitting {name!r} needs a name that `-k` can select, such as N4-open")
        for name, aid in self.aids.items():
            if unknown := [one for one in aid.fittings if one not in self.fittings]:
                hint = suggestion(unknown[0], self.fittings).removesuffix(".")
                raise ValueError(f"`aids.{name}.fittings`: there is no [fittings.{unknown[0]}]. {hint}")
            tables = {f"fittings.{one}": self.fittings[one] for one in aid.fittings} or {f"aids.{name}": aid}
            for place, table in tables.items():
                if not (table.audiogram or aid.audiogram):
                    raise ValueError(f"`{place}.audiogram` is missing. Add it")
            for key in ("earmould", "program"):
                lacking = [place for place, table in tables.items() if getattr(table, key) is None]
                if 0 < len(lacking) < len(tables) and getattr(aid, key) is None:
                    raise ValueError(
                        f"`{lacking[0]}` needs `{key}`, or it would keep that of another fitting"
                    )
        return self


@dataclass(frozen=True)
class Aid:
    name: str
    profile: AidProfile
    fittings: Mapping[str, Fitting]
    """The fittings by name, in the order in which they are tested."""
    limits: Limits
    """The project's limits, overlaid with the aid's."""

    @property
    def baseline(self) -> str:
        return self.profile.baseline or self.name

    @property
    def fitting(self) -> Fitting:
        """The first fitting, which serves where any will do."""
        return next(iter(self.fittings.values()))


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
        fittings = [self._fitting(one, profile) for one in profile.fittings or ("",)]
        # Changing an earmould takes a person, so fittings that share one come together.
        earmoulds = [fitting.earmould for fitting in fittings]
        fittings.sort(key=lambda fitting: earmoulds.index(fitting.earmould))
        limits = self.settings.limits.overlaid(profile.limits)
        return Aid(name, profile, {fitting.name: fitting for fitting in fittings}, limits)

    def _fitting(self, name: str, profile: AidProfile) -> Fitting:
        own = self.settings.fittings.get(name, FittingSettings())
        table = profile.model_copy(update=own.model_dump(exclude_unset=True))
        both = dict(zip(EARS, load_audiograms(table.audiogram or "", self.root), strict=True))
        audiograms = {ear: both[ear] for ear in table.ears}
        return Fitting(audiograms, name, table.program, table.volume_db, table.earmould, profile.fitting)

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
        """Return the rigs that a run may use. If there is a real rig, the simulator is used only by name."""
        real = [name for name, rig in self.settings.rigs.items() if not rig.simulated]
        rigs = list(dict.fromkeys(named or real or self.settings.rigs))
        if not rigs:
            raise HearingAidError(
                f"{self.path}: there is no rig. `hearing-aid rig list` prints one to paste."
            )
        tables = {name: self.rig(name) for name in rigs}
        kinds = [
            (self.group(name), one.simulated, one.ears, one.coupler, one.acoustics)
            for name, one in tables.items()
        ]
        if any(kind != kinds[0] for kind in kinds):
            raise HearingAidError(
                f"{self.path}: the rigs {', '.join(rigs)} are not interchangeable. "
                "Name one (--hearing-aid-rig), or give real rigs that share baselines the same `group`."
            )
        return rigs


def find_config(starts: Iterable[Path] = (Path(),)) -> Path:
    """Return the nearest hearing-aid.toml in or above the first of these folders that has one."""
    for start in map(Path.absolute, starts):
        for folder in (start, *start.parents):
            if (folder / CONFIG_NAME).is_file():
                return folder / CONFIG_NAME
    raise HearingAidError(
        f"There is no {CONFIG_NAME} in {Path.cwd()} or above. `hearing-aid init` makes one."
    )


def load_project(path: Path | None = None) -> Project:
    """Load the project from this file, or from the nearest one in or above the working folder."""
    path = (path or find_config()).absolute()
    return Project(path, validated(Settings, read_toml(path), path))
