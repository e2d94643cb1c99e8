"""What a run is to do: an aid, its cases and measures, the rigs that may play them, and a seed."""

import math
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hearing_aid.analysis.measures import Measure
from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, text_sha256
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.project.config import CONFIG_NAME, Aid, Project, Settings
from hearing_aid.project.fitting import Fitting, case_name
from hearing_aid.project.limits import Limits
from hearing_aid.project.procedures import DataSheet
from hearing_aid.project.scenario import Case, Scenario
from hearing_aid.project.scenario_files import POOLED
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.quantities import MeasureRecord
from hearing_aid.records.run import Conditions, Coupler, ItemRecord, RunRecord
from hearing_aid.runs.measure_table import chosen_measures, load_measures
from hearing_aid.simulator.builds import check_build
from hearing_aid.simulator.surroundings import acoustics_sha256, check_earmould

_BYTES_PER_SECOND = 48_000 * 3 * 3
"""Two ears and the reference at 24 bits. What FLAC saves leaves room for the report."""


@dataclass(frozen=True)
class Plan:
    project: Project
    aid: Aid
    scenarios: Sequence[Scenario]
    """All of the project's scenarios, opt-in ones too."""
    rigs: Sequence[str]
    """The interchangeable rigs that may play. A replay has none."""
    seed: int
    replayed: RunRecord | None = None
    """The stored run whose takes stand in for a rig."""

    def __post_init__(self) -> None:
        """Refuse limits and measures that the table does not have, before anything is played."""
        quantities = [one for measure in self.measures.values() for one in measure.quantities]
        settings, path = self.project.settings, self.project.path
        settings.limits.check(quantities, path, "limits", Settings.model_fields)
        for name, aid in settings.aids.items():
            aid.limits.check(quantities, path, f"aids.{name}.limits", Settings.model_fields)
        for scenario in self.scenarios:
            scenario.limits.check(quantities, scenario.source, "limits", Scenario.model_fields)
            self.measures_of(scenario)
        for fitting in self.aid.fittings.values():
            if not self.ears(fitting):
                raise HearingAidError(
                    f"{path}: the rig has none of the ears that {self.aid.name} is worn on."
                )

    @property
    def group(self) -> str:
        return self.replayed.rig_group if self.replayed else self.project.group(self.rigs[0])

    @property
    def simulated(self) -> bool:
        return self.replayed.simulated if self.replayed else self.project.rig(self.rigs[0]).simulated

    @cached_property
    def baselines(self) -> BaselineStore:
        return self.project.baselines(self.aid, self.group).as_of_now()

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return load_measures(self.project.root)

    @cached_property
    def measure_records(self) -> dict[str, MeasureRecord]:
        return {name: measure.record for name, measure in self.measures.items()}

    def measures_of(self, scenario: Scenario) -> list[Measure]:
        return chosen_measures(scenario, self.measures)

    @cached_property
    def cases(self) -> list[Case]:
        """One fitting's cases come together, so that the aids are seldom fitted anew."""
        return [self.case(one, fitting) for fitting in self.aid.fittings.values() for one in self.scenarios]

    def case(self, scenario: Scenario, fitting: Fitting) -> Case:
        earmould = "sealed" if scenario.in_test_box else scenario.simulated_earmould
        if self.simulated and earmould:
            fitting = replace(fitting, earmould=earmould)
        if isinstance(scenario.procedure, DataSheet):
            of_aid = self.aid.profile.test_box.model_dump(exclude_unset=True)
            scenario = scenario.model_copy(update={"procedure": scenario.procedure.model_copy(update=of_aid)})
        return Case(scenario.adapted(self.cap_db_spl), fitting)

    @property
    def cap_db_spl(self) -> float:
        """The lowest `max_level_db_spl` of the rigs that share the baselines, so that all play the same."""
        rigs = self.project.settings.rigs
        caps = [one.max_level_db_spl for name, one in rigs.items() if self.project.group(name) == self.group]
        return min(caps, default=math.inf)

    @cached_property
    def suite(self) -> list[str]:
        """The cases that every run has, which are those that are pooled."""
        return [case.name for case in self.cases if not case.scenario.is_opt_in]

    @cached_property
    def pools(self) -> dict[str, list[str]]:
        """The name of each fitting's pooled item, with the cases that it needs."""
        if not self.suite and not self.departed:
            return {}
        names = [scenario.name for scenario in self.scenarios if not scenario.is_opt_in]
        return {
            case_name(POOLED, fitting): [case_name(name, fitting) for name in names]
            for fitting in self.aid.fittings
        }

    @cached_property
    def outside_suite(self) -> list[Baseline]:
        """The baselines of cases that are not in the suite. The rolling one stands for a pinned one."""
        rolling = self.baselines.read_all(missing_ok=True, but=self.suite)
        seen = [*self.suite, *(baseline.scenario for baseline in rolling)]
        return rolling + self.baselines.release.read_all(missing_ok=True, but=seen)

    @property
    def departed(self) -> list[str]:
        """The cases that have left the suite, though nobody has retired their baselines."""
        return [baseline.scenario for baseline in self.outside_suite if baseline.in_suite]

    @cached_property
    def config_sha256(self) -> str:
        """Equal on every PC that has the same project, wherever it lies and whichever rigs are there."""
        scenarios = sorted(
            text_sha256(one.stimulus_sha256(), one.model_dump_json(exclude={"audio", "noise", "description"}))
            for one in self.scenarios
        )
        fittings = [(name, one.summary, self.ears(one)) for name, one in self.aid.fittings.items()]
        aid = self.aid.profile.model_dump_json(exclude={"description"})
        measures = [(name, one.model_dump_json()) for name, one in self.measure_records.items()]
        rigs = self.group, self.simulated, self.coupler, self.acoustics
        return text_sha256(
            self.aid.name, aid, fittings, self.aid.limits.model_dump_json(), measures, rigs, *scenarios
        )

    @cached_property
    def acoustics(self) -> str:
        if self.replayed:
            return self.replayed.acoustics
        settings = self.project.rig(self.rigs[0]).acoustics
        return acoustics_sha256(settings, self.project.root) if self.simulated else ""

    @property
    def rig_ears(self) -> tuple[Ear, ...]:
        return self.replayed.rig_ears if self.replayed else self.project.rig(self.rigs[0]).ears

    @property
    def coupler(self) -> Coupler:
        return self.replayed.coupler if self.replayed else self.project.rig(self.rigs[0]).coupler

    def ears(self, fitting: Fitting) -> tuple[Ear, ...]:
        """Return the ears that are recorded in this fitting."""
        return tuple(ear for ear in fitting.ears if ear in self.rig_ears)

    def refuse_if_unplayable(self) -> None:
        """Raise an error for a build or an earmould that the simulator cannot use."""
        if not (self.simulated and self.rigs):
            return
        if self.aid.profile.build:
            check_build(self.aid.profile.build, self.project.root)
        for fitting in (*self.aid.fittings.values(), *(case.fitting for case in self.cases)):
            check_earmould(self.project.rig(self.rigs[0]).acoustics, fitting.earmould)

    def setup_sha256(self, rig: str) -> str:
        image = self.project.root / (self.aid.profile.image or "")
        return text_sha256(self.project.rig(rig).model_dump_json(), image.is_file() and file_sha256(image))

    def judging(self, run_folder: Path | None) -> Judging:
        rigs = self.project.settings.rigs
        rig = next((name for name in rigs if self.project.group(name) == self.group), None)
        target = shell_line([self.aid.name, *(["--rig", rig] if rig and len(rigs) > 1 else [])])
        counts = len(self.suite), len(self.aid.fittings)
        return Judging(self.baselines, self.measure_records, *counts, run_folder, target)

    def item(self, case: Case, model_sha256: str) -> ItemRecord:
        """Return the case's record before anything is played."""
        scenario, measures = case.scenario, self.measures_of(case.scenario)
        limits, nominal = self.aid.limits.overlaid(scenario.limits), self.aid.profile.data_sheet
        if scenario.procedure:
            limits = limits.overlaid(Limits(extra_takes=0))
        return ItemRecord(
            name=case.name,
            kind="scenario",
            verdict="invalid",
            scenario=scenario.name,
            fitting=case.fitting.name,
            description=scenario.description,
            tags=scenario.tags,
            requirements=scenario.requirements,
            level_db_spl=None if scenario.is_silent else scenario.level_db_spl,
            measures={measure.name: measure.version for measure in measures},
            limits=dict(limits.in_force(one for measure in measures for one in measure.quantities)),
            tolerances=tuple(nominal.tolerances()) if scenario.procedure_kind == "data-sheet" else (),
            conditions=Conditions(
                stimulus_sha256=scenario.stimulus_sha256(),
                level_db_spl=scenario.level_db_spl,
                movements=scenario.movements,
                fitting=case.fitting.summary,
                model_sha256=model_sha256,
                rig_group=self.group,
                simulated=self.simulated,
                ears=self.ears(case.fitting),
                coupler=self.coupler,
                acoustics=self.acoustics,
            ),
        )

    def pooled_item(self, name: str, items: Sequence[ItemRecord], run_folder: Path | None) -> ItemRecord:
        fitting = next(one for one in self.aid.fittings if case_name(POOLED, one) == name)
        judging = self.judging(run_folder)
        item = judge_pooled(items, self.pools[name], self.aid.limits, judging, fitting, self.departed)
        return item.model_copy(update={"rerun": self.rerun(item)})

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
        scenarios = [case.scenario for case in self.cases if case.name in wanted]
        return sum((one.length_s + 1) * one.repeats for one in scenarios)

    def disk_bytes(self, names: Iterable[str]) -> float:
        rates_hz = [card.rate_hz for rig in self.rigs if (card := self.project.rig(rig).card)]
        return self.playing_s(names) * _BYTES_PER_SECOND * max([48_000, *rates_hz]) / 48_000


def shell_line(arguments: Sequence[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
