"""What a run is to do: an aid, its scenarios, the rigs that may play them, and a seed."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hearing_aid.files import file_sha256, text_sha256
from hearing_aid.project.config import CONFIG_NAME, Aid, Project
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario import OPT_IN_TAGS, Scenario
from hearing_aid.records.baselines import BaselineStore
from hearing_aid.records.run import Conditions, ItemRecord, RunRecord

_BYTES_PER_SECOND = 48_000 * 3 * 3
"""Two ears and the reference at 24 bits. What FLAC saves leaves room for the report."""


@dataclass(frozen=True)
class Plan:
    project: Project
    aid: Aid
    scenarios: Sequence[Scenario]
    """All of the project's, opt-in ones too."""
    rigs: Sequence[str]
    """Interchangeable ones. A replay has none."""
    seed: int
    replayed: RunRecord | None = None
    """The stored run whose takes stand in for a rig."""

    @property
    def group(self) -> str:
        return self.replayed.rigs[0].group if self.replayed else self.project.group(self.rigs[0])

    @property
    def simulated(self) -> bool:
        return self.replayed.simulated if self.replayed else self.project.rig(self.rigs[0]).simulated

    @property
    def baselines(self) -> BaselineStore:
        return self.project.baselines(self.aid, self.group)

    @cached_property
    def suite(self) -> list[str]:
        """The scenarios that every run has, which are those that are pooled."""
        return [scenario.name for scenario in self.scenarios if OPT_IN_TAGS.isdisjoint(scenario.tags)]

    @cached_property
    def config_sha256(self) -> str:
        """Equal on every PC that has the same project, wherever it lies and whichever rigs are there."""
        scenarios = sorted(
            text_sha256(
                scenario.stimulus_sha256(),
                scenario.model_dump_json(exclude={"audio", "noise", "description"}),
                self.limits(scenario).model_dump_json(),
            )
            for scenario in self.scenarios
        )
        aid = self.aid.profile.model_dump_json(exclude={"description"})
        limits = self.aid.limits.model_dump_json()
        return text_sha256(
            self.aid.name, aid, self.aid.fitting.summary, limits, self.group, self.simulated, *scenarios
        )

    def setup_sha256(self, rig: str) -> str:
        image = self.project.root / (self.aid.profile.image or "")
        return text_sha256(self.project.rig(rig).model_dump_json(), image.is_file() and file_sha256(image))

    def limits(self, scenario: Scenario) -> Limits:
        return self.aid.limits.overlaid(scenario.limits)

    def item(self, scenario: Scenario, model_sha256: str) -> ItemRecord:
        """The scenario's record before anything is played."""
        return ItemRecord(
            name=scenario.name,
            kind="scenario",
            verdict="invalid",
            description=scenario.description,
            tags=scenario.tags,
            requirements=scenario.requirements,
            level_db_spl=scenario.level_db_spl,
            limits=self.limits(scenario).model_dump(mode="json"),
            conditions=Conditions(
                stimulus_sha256=scenario.stimulus_sha256(),
                level_db_spl=scenario.level_db_spl,
                movements=scenario.movements,
                fitting=self.aid.fitting.summary,
                model_sha256=model_sha256,
                rig_group=self.group,
                simulated=self.simulated,
            ),
        )

    def rerun(self, item: ItemRecord) -> tuple[str, ...]:
        """The command that runs this item again, from the project's folder."""
        config = self.project.path.name
        options = {
            "": self.aid.name,
            "-config": config != CONFIG_NAME and config,
            "-rig": len(self.project.settings.rigs) > 1 and (item.rig or ",".join(self.rigs)),
            "-seed": self.simulated and str(self.seed),
        }
        given = [f"--hearing-aid{suffix}={value}" for suffix, value in options.items() if value]
        return "pytest", *given, item.name if item.kind == "custom" else f"{config}::{item.name}"

    def playing_s(self, names: Iterable[str]) -> float:
        """About how long these items play, with a second of padding for each take."""
        wanted = set(names)
        return sum((one.length_s + 1) * one.repeats for one in self.scenarios if one.name in wanted)

    def disk_bytes(self, names: Iterable[str]) -> float:
        rates_hz = [card.rate_hz for rig in self.rigs if (card := self.project.rig(rig).card)]
        return self.playing_s(names) * _BYTES_PER_SECOND * max([48_000, *rates_hz]) / 48_000


def take_seed(run_seed: int, item: str, repeat: int, step: int = 1) -> int:
    """It depends on no order, worker or PC, so that however a run is split, its takes are the same."""
    return int(text_sha256(run_seed, item, repeat, step)[:8], 16)


def shell_line(arguments: Sequence[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
