"""Which audio a simulated run keeps, and how the rest comes back when a command needs it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hearing_aid.baselines.accept import Proposal
from hearing_aid.baselines.audio import run_takes
from hearing_aid.errors import HearingAidError
from hearing_aid.files import remove
from hearing_aid.project.config import Project
from hearing_aid.project.scenario import Case, Scenario
from hearing_aid.records import folder as disk
from hearing_aid.records.run import ItemRecord, RunRecord, TakeRecord
from hearing_aid.runs.plan import Plan


def without_spare_audio(run: RunRecord) -> RunRecord:
    """Return the run without the audio of passed scenarios, but for one take where there is an artefact."""
    if not run.simulated or sum(item.kind == "scenario" for item in run.items) == 1:
        return run  # Whoever runs one scenario wants to hear it.
    gates = [gate for item in run.items for gate in item.gates]
    wanted = {gate.evidence for gate in gates if gate.outcome == "failed" or gate.improved}
    return run.model_copy(update={"items": tuple(_thinned(item, wanted) for item in run.items)})


def delete_spare_audio(before: RunRecord, after: RunRecord, folder: Path) -> None:
    for old, new in zip(before.items, after.items, strict=True):
        for file in set(disk.item_files(old)).difference(disk.item_files(new)):
            remove(folder / file.path)
        for take in (take for take in new.takes if take not in old.takes):
            disk.write_take_record(folder, new.name, take)


def with_audio(
    run: RunRecord, item: ItemRecord, cases: Sequence[Case], project: Project, folder: Path
) -> list[TakeRecord]:
    """Simulate an item's takes again, and return their records with the audio stored in this folder."""
    case = next((case for case in cases if case.name == item.name), None)
    takes = zip(item.takes, run_takes(run, item, case, project), strict=True)
    return [disk.store_take(folder, item.name, record, take) for record, take in takes]


def with_the_builds_audio(
    proposal: Proposal, scenarios: Sequence[Scenario], project: Project, scratch: Path
) -> Proposal:
    """Return the proposal with all audio, made again in `scratch` while the build is still there to make it.

    The built-in model needs none, since its settings are stored with the baseline.
    """
    first = proposal.runs[0]
    cases = Plan(project, project.aid(first.aid), scenarios, (), first.seed, first).cases
    names = {one.item.name for one in proposal.candidates}
    made: dict[int, tuple[Path, TakeRecord]] = {}
    for index, run in enumerate(run for run in proposal.runs if run.build):
        for item in (item for item in run.items if item.name in names and lacks_audio(item)):
            with suppress(HearingAidError):  # No gate needs audio. `baseline rescore` names what is missing.
                folder = scratch / str(index)
                made |= {one.seed: (folder, one) for one in with_audio(run, item, cases, project, folder)}
    candidates = [
        replace(one, takes=[_with_files(at, take, made) for at, take in one.takes])
        for one in proposal.candidates
    ]
    return replace(proposal, candidates=candidates)


def _with_files(
    folder: Path, take: TakeRecord, made: Mapping[int, tuple[Path, TakeRecord]]
) -> tuple[Path, TakeRecord]:
    folder, again = made.get(take.seed, (folder, take))
    return folder, again.model_copy(update={"sound": take.sound})


def lacks_audio(item: ItemRecord) -> bool:
    return any(take.is_measured and not take.recording for take in item.takes)


def _thinned(item: ItemRecord, wanted: set[str | None]) -> ItemRecord:
    # Only a plain row of repeats can be made again from the record alone.
    if item.kind != "scenario" or item.verdict != "passed" or len(item.judged_takes) < len(item.takes):
        return item
    heard = next((take for take in item.takes if take.events), None)
    takes = tuple(
        take
        if take is heard or (take.recording and take.recording.path in wanted)
        else take.model_copy(update={"recording": None, "reference": None, "labels": None})
        for take in item.takes
    )
    kept = {take.recording.path for take in takes if take.recording}
    gates = (one if one.evidence in kept else one.model_copy(update={"evidence": None}) for one in item.gates)
    return item.model_copy(update={"takes": takes, "gates": tuple(gates)})
