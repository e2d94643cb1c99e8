"""Tries a scenario file as pytest would: a baseline from the old build, and then nights of both builds."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from hearing_aid.analysis.detection import Detector
from hearing_aid.baselines.accept import accept, propose
from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.hunt.candidates import Candidate
from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid.records.baselines import Approval
from hearing_aid.records.run import ItemRecord, ModelRecord
from hearing_aid.runs.link import RunStart
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid.runs.writer import RunWriter

NIGHTS = 3


def write_scenario(candidate: Candidate, path: Path) -> None:
    """Write the scenario file, with a copy of its recording beside it."""
    table: dict[str, Any] = {"description": f"Found by a hunt: {candidate}.", **candidate.table()}
    path.parent.mkdir(parents=True, exist_ok=True)
    if audio := table.get("audio"):
        table["audio"] = Path(shutil.copyfile(audio, path.with_suffix(audio.suffix))).name
    write_text(path, "".join(f"{key} = {_toml(value)}\n" for key, value in table.items()))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(one)}" for key, one in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def prove(
    path: Path, fitting: str, plans: tuple[Plan, Plan], detector: Detector, seeds: Iterator[int], kept: Path
) -> ItemRecord | None:
    """Return the new build's last item, if that build is red and the old one green on every night.

    Its run is written to `kept`. The other runs and the baseline go beside the scenario file.
    """
    old, new = plans
    places = {key: str(path.parent / key) for key in ("results", "baselines", "baseline_audio")}
    project = replace(new.project, settings=new.project.settings.model_copy(update=places))
    scenarios = [*new.scenarios, *read_scenarios(path, project.settings.repeats)]

    def night(plan: Plan, seed: int, folder: Path | None = None) -> ItemRecord:
        return _run(replace(plan, project=project, scenarios=scenarios, seed=seed), fitting, detector, folder)

    if night(old, next(seeds), first := path.parent / "first").status != "no baseline":
        return None
    accept(propose(project, [first]), Approval(by="the hunt", reason="The old build."))
    for seed in islice(seeds, NIGHTS):
        shutil.rmtree(kept, ignore_errors=True)
        item = night(new, seed, kept)
        if item.verdict == "passed" or night(old, seed).verdict != "passed":
            shutil.rmtree(kept)
            return None
    return item


def _run(plan: Plan, fitting: str, detector: Detector, folder: Path | None) -> ItemRecord:
    """Run the plan's last scenario in this fitting."""
    case = plan.case(plan.scenarios[-1], plan.aid.fittings[fitting])
    start = RunStart(
        config_sha256=plan.config_sha256,
        baselines_sha256=plan.baselines.state_sha256,
        model=ModelRecord(name=detector.name, sha256=detector.sha256),
        planned=(case.name,),
        selected=(case.name,),
    )
    with closing(RunWriter(plan, folder)) as writer:
        writer.begin(start)
        with closing(Runner(plan, detector, writer, _no_learner)) as runner:
            item = runner.run_case(case)
        writer.add_item(item)
        writer.finish()
    return item


def _no_learner(*_: object) -> NoReturn:
    raise HearingAidError("A hunt plays no bench procedure.")
