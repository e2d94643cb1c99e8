"""Simulated nights in one process, through the rig, the analysis, the gates and the rule for more takes.

No audio is written. Each take's readings are kept in a folder, so that a night can be judged again.
"""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np

from hearing_aid.analysis.take_records import analysed
from hearing_aid.audio import Audio
from hearing_aid.baselines.accept import fewer_takes
from hearing_aid.baselines.self_test import studied
from hearing_aid.files import text_sha256
from hearing_aid.gates.movement import unreliable_movements
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.scenario import judge_scenario, needs_more_takes
from hearing_aid.gates.verdict import broken_off
from hearing_aid.project.config import Project, Settings
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.baselines import Baseline, Change
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.seeds import take_seed
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import open_rig
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import take_totals
from hearing_aid_models.loading import load_detector
from hearing_aid_scenarios import BUILT_IN

detector = cache(load_detector)
NO_CEILINGS = {"howl_ceiling_percent": 100, "longest_howl_ceiling_s": 10}
"""Firmware that rings on tones breaks the default ceilings, so a lab would have to raise them."""
ACCEPTED = Change(action="accepted", by="benchmark", reason="", aid="aid", firmware="", runs=())


class Firmware:
    """`aid` is an `[aids.NAME]` table. Firmwares of one `family` share a baseline.

    With `card`, each night has a latency of its own that no witness shows, as on a real sound card, and
    nobody reseats the aids for extra takes. With `fixed`, every scenario of a night gets that many takes,
    which are judged by the same rules and against the same baseline. With `hasty`, a scenario ends after its
    first take unless that leaves doubt.
    """

    def __init__(self, aid, family, folder, limits=None, card=False, fixed=None, hasty=False):
        self._card, self._fixed, self._hasty = card, fixed, hasty
        aids = {"aid": {"audiogram": "N3", "baseline": family} | aid}
        tables = {"rigs": {"simulator": {"simulated": True}}, "aids": aids, "limits": limits or {}}
        self.project = Project(folder / "hearing-aid.toml", Settings.model_validate(tables))
        self.takes = folder / "takes" / text_sha256(json.dumps(aid), *["card"] * card, detector().sha256)[:12]
        self.takes.mkdir(parents=True, exist_ok=True)
        self.plan = Plan(
            self.project, self.project.aid("aid"), load_scenarios(self.project, BUILT_IN), ["simulator"], 0
        )
        self.cases = [case for case in self.plan.cases if case.name in self.plan.suite]
        self._programme = cache(
            lambda name: next(c for c in self.cases if c.name == name).scenario.programme()
        )
        self._rig = self._opened = self._at = None

    def accept(self, seeds):
        """Play first runs, make them the baseline, and return what would have needed `--accept-failed`."""
        shutil.rmtree(self.plan.baselines.home, ignore_errors=True)
        self.plan = replace(self.plan)
        runs = [[self.item(case, seed) for case in self.cases] for seed in seeds]
        baselines = []
        for items in zip(*runs, strict=True):
            takes = [(item.rig, take) for item in items for take in item.takes if take.is_measured]
            takes = [take for _, take in fewer_takes(takes)]
            baselines.append(
                Baseline(
                    format_version=2,
                    history=[ACCEPTED],
                    scenario=items[0].name,
                    conditions=items[0].conditions,
                    measures=items[0].measures,
                    unseen_movements=unreliable_movements(takes),
                    takes=takes,
                )
            )
        store = self.plan.baselines
        store.write(
            {store.path(one.scenario): one for one in studied(baselines, self.plan.measure_records.values())}
        )
        self.plan = replace(self.plan)
        return {gate.gate for run in runs for item in run for gate in red_gates([item])} - {"baseline"}

    def night(self, seed, enough=lambda item: False):
        """Return the judged items, up to the first of which `enough` is true."""
        items = []
        for case in self.cases:
            items.append(self.item(case, seed))
            if enough(items[-1]):
                return items
        names = [item.name for item in items]
        return [*items, judge_pooled(items, names, self.plan.aid.limits, self.plan.judging(None))]

    def item(self, case, seed):
        item, judging = self.plan.item(case, detector().sha256), self.plan.judging(None)
        takes = []
        for total in self.totals(case, item):
            takes += [self.take(case, seed, repeat) for repeat in range(len(takes) + 1, total + 1)]
            item = item.model_copy(update={"takes": tuple(takes), "rig": str(seed)})
            if problems := [problem.code for take in takes for problem in take.problems]:
                return broken_off(item, problems[0])
            judged = judge_scenario(item, judging)
            if not needs_more_takes(judged, judging):
                break
        pairs = zip(judged.takes, takes, strict=True)
        with_levels = tuple(one.model_copy(update={"sound": own.sound}) for one, own in pairs)
        return judged.model_copy(update={"takes": with_levels})

    def totals(self, case, item):
        totals = take_totals(case.scenario, Limits.model_validate(item.limits))
        return [self._fixed] if self._fixed else [1] * self._hasty + totals

    def close(self):
        if self._opened:
            self._opened.__exit__(None, None, None)
        self._rig = self._opened = self._at = None

    def take(self, case, seed, repeat):
        """Return a take's record, from the folder or else from the simulator."""
        path = self.takes / f"{seed}-{case.name}-{repeat}.json"
        if path.is_file():
            return TakeRecord.model_validate_json(path.read_bytes())
        if not self._rig:
            aid = self.plan.aid
            self._opened = open_rig(
                "simulator", self.project.rig("simulator"), aid.profile, aid.fitting, Path()
            )
            self._rig = self._opened.__enter__()
        if self._at != (case.name, seed, repeat - 1):
            self._rig.prepare(case.fitting)
            for earlier in range(1, repeat if self.plan.aid.profile.build else 1):  # A build keeps its state.
                self._play(case, seed, earlier)
        self._at = case.name, seed, repeat
        take, unserved = self._play(case, seed, repeat)
        if self._card:
            late = np.random.default_rng(seed).integers(take.recording.rate_hz // 10)
            samples = np.pad(take.recording.samples, ((late, 0), (0, 0)), mode="reflect")
            take = replace(take, recording=Audio(samples, take.recording.rate_hz))
        record = self.analysed(
            case, take, repeat, known_valid=self._card, unserved=unserved, seed=self._seed(case, seed, repeat)
        )
        sound = {"sound": record.sound and record.sound.model_dump()}
        path.write_text(json.dumps(record.model_dump(mode="json") | sound))
        return record

    def analysed(self, case, take, repeat, known_valid, unserved="", seed=0):
        blank = dict.fromkeys(("recording", "reference", "labels")) | {"duration_s": 0, "programme_s": (0, 0)}
        record = TakeRecord(
            repeat=repeat,
            attempt=1,
            seed=seed,
            started=datetime.now(UTC),
            channels={},
            reference_full_scale_pa=1,
            unserved=unserved,
            **blank,
        )
        speech, measures = self._programme(case.name).speech, self.plan.measures_of(case.scenario)
        return analysed(record, take, detector(), case.fitting, measures, speech, known_valid=known_valid)

    def _seed(self, case, seed, repeat):
        return take_seed(seed, case.name, repeat, reseated=repeat > case.scenario.repeats and not self._card)

    def _play(self, case, seed, repeat):
        programme = self._programme(case.name)
        arguments = programme.audio, programme.movements, self._seed(case, seed, repeat)
        try:
            return self._rig.play(*arguments, programme.actions), ""
        except RigError as error:
            return self._rig.play(*arguments), str(error)


def red_gates(items):
    return [gate for item in items for gate in item.gates if gate.outcome in ("failed", "invalid")]


def played_s(items):
    return sum(take.duration_s for item in items for take in item.takes)
