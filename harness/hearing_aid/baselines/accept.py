"""Promoting the takes of stored runs to the baseline: first a proposal to look at, then the writing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.gates.comparable import CONDITIONS, differences
from hearing_aid.gates.detector import DETECTOR, judge_detector
from hearing_aid.gates.movement import MOVEMENT
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.scenario import is_whole, judge_scenario, judged_takes
from hearing_aid.project.config import Project
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario import OPT_IN_TAGS
from hearing_aid.records.baselines import (
    Baseline,
    BaselineStore,
    Change,
    Decision,
    DetectorBaseline,
)
from hearing_aid.records.folder import folder_of, read_run, refuse_if_edited
from hearing_aid.records.run import Conditions, ItemRecord, RunRecord, TakeRecord


@dataclass(frozen=True)
class Candidate:
    """What would become one scenario's baseline."""

    scenario: str
    conditions: Conditions
    takes: list[tuple[Path, TakeRecord]]
    """Each with its run's folder."""
    present: Baseline | None

    @property
    def before(self) -> Sequence[TakeRecord]:
        return self.present.takes if self.present else ()

    @property
    def after(self) -> Sequence[TakeRecord]:
        return [take for _, take in self.takes]

    @property
    def note(self) -> str:
        if self.present is None:
            return "new"
        changed = differences(self.conditions, self.present.conditions)
        return "; ".join(f"{CONDITIONS[key]} changed" for key in changed)


@dataclass(frozen=True)
class Proposal:
    store: BaselineStore
    runs: list[RunRecord]
    candidates: list[Candidate]
    with_detector: bool
    failures: dict[str, str]
    """By item. They are accepted only on request."""
    left_out: list[str]
    """Scenarios without valid takes. They are never accepted."""

    @property
    def firmware(self) -> str:
        return _firmware(self.runs[0])


def propose(project: Project, folders: Sequence[Path], names: Sequence[str] = ()) -> Proposal:
    """From runs of one firmware, all scenarios or those named. More runs show the spread better."""
    runs = {folder_of(path): read_run(path) for path in folders}
    for folder in runs:
        refuse_if_edited(folder)
    first = _one_kind(list(runs.values()))
    aid = project.aid(first.aid)
    store = project.baselines(aid, first.rigs[0].group)
    found = [(folder, item) for folder, run in runs.items() for item in run.items if item.kind == "scenario"]
    scored = first.model.mcc is not None
    known = list(dict.fromkeys(item.name for _, item in found)) + [DETECTOR.name] * scored
    for name in names:
        if name not in known:
            raise HearingAidError(f"The run has no scenario `{name}`. {suggestion(name, known)}")
    chosen = [(folder, item) for folder, item in found if not names or item.name in names]
    left_out = list(dict.fromkeys(item.name for _, item in chosen if not _is_valid(item)))
    chosen = [(folder, item) for folder, item in chosen if item.name not in left_out]
    if left_out if names else not chosen:
        raise HearingAidError(
            f"Only valid takes can be accepted. There are none of {', '.join(left_out) or 'any scenario'}. "
            "Mend what the run's report names, and run again."
        )
    failures = {
        item.name: item.message.partition(":")[0]
        for folder, run in runs.items()
        for item in _verdicts(run, [item for at, item in chosen if at == folder], store, aid.limits)
        if item.verdict == "failed" or any(gate.gate == MOVEMENT for gate in item.gates)
    }
    with_detector = scored and (not names or DETECTOR.name in names or not store.read_detector())
    return Proposal(store, list(runs.values()), _candidates(chosen, store), with_detector, failures, left_out)


def accept(proposal: Proposal, decision: Decision, *, failed_too: bool = False) -> None:
    if proposal.failures and not failed_too:
        raise HearingAidError(
            f"Nothing was accepted, since these failed: {', '.join(proposal.failures)}. "
            "Choose others with --scenario, or make the worse result the standard with --accept-failed."
        )
    store, first = proposal.store, proposal.runs[0]
    change = Change(
        action="accepted though failed" if proposal.failures else "accepted",
        **dict(decision),
        aid=first.aid,
        firmware=proposal.firmware,
        runs=tuple(run.id for run in proposal.runs),
    )
    detector = store.read_detector()
    # Copying can fail, so it is done before any baseline changes.
    baselines = [
        Baseline(
            format_version=1,
            history=(*(candidate.present.history if candidate.present else ()), change),
            scenario=candidate.scenario,
            conditions=candidate.conditions,
            simulated_aid=first.simulated_aid,
            takes=tuple(_kept(take, folder, store) for folder, take in candidate.takes),
        )
        for candidate in proposal.candidates
    ]
    for baseline in baselines:
        store.write(baseline)
    if proposal.with_detector:
        history = (*(detector.history if detector else ()), change)
        store.write_detector(DetectorBaseline(format_version=1, history=history, model=first.model))


def pin(store: BaselineStore, decision: Decision) -> list[Baseline]:
    """Copy the rolling baselines to the release, which later acceptances leave alone."""
    baselines = store.read_all()
    for baseline in baselines:
        store.release.write(baseline.changed("pinned", decision))
    return baselines


def _firmware(run: RunRecord) -> str:
    return ", ".join(sorted({rig.identity.firmware for rig in run.rigs if rig.identity}))


def _one_kind(runs: Sequence[RunRecord]) -> RunRecord:
    if not all(run.rigs for run in runs):
        raise HearingAidError("A run that played nothing cannot be accepted.")
    kinds = [
        (run.aid, _firmware(run), run.simulated_aid, run.rigs[0].group, run.model.sha256) for run in runs
    ]
    if any(kind != kinds[0] for kind in kinds):
        raise HearingAidError("Runs accepted together must share aid, firmware, group of rigs and detector.")
    return runs[0]


def _is_valid(item: ItemRecord) -> bool:
    """Whether nothing kept it from a verdict but, at most, what its baseline lacks or leads it to expect."""
    invalid = {gate.gate for gate in item.gates if gate.outcome == "invalid"}
    return is_whole(item) and (item.verdict != "invalid" or invalid in ({"baseline"}, {MOVEMENT}))


def _verdicts(
    run: RunRecord, items: Sequence[ItemRecord], store: BaselineStore, limits: Limits
) -> Iterator[ItemRecord]:
    """As the run judged them, and against today's baseline, which may be another."""
    yield from items
    yield judge_detector(run.model, store, limits)
    again = [judge_scenario(one, store, Limits.model_validate(one.limits), len(run.planned)) for one in items]
    yield from again
    pooled = [item.name for item in again if item.baseline and OPT_IN_TAGS.isdisjoint(item.tags)]
    yield judge_pooled(again, pooled, store, limits)


def _candidates(items: Sequence[tuple[Path, ItemRecord]], store: BaselineStore) -> list[Candidate]:
    candidates: dict[str, Candidate] = {}
    for folder, item in items:
        if item.conditions is None:
            raise HearingAidError(f"{folder}: does not say what {item.name} played. Run it again.")
        candidate = candidates.setdefault(
            item.name, Candidate(item.name, item.conditions, [], store.read(item.name))
        )
        if candidate.conditions != item.conditions:
            raise HearingAidError(f"{folder}: played {item.name} otherwise than the other runs did.")
        # A take that came twice, by a replay or a repeated seed, would make the spread look smaller.
        seen = {take.recording.sha256 for _, take in candidate.takes if take.recording}
        for take in judged_takes(item):
            if not (take.recording and take.recording.sha256 in seen):
                candidate.takes.append((folder, take))
    return list(candidates.values())


def _kept(take: TakeRecord, folder: Path, store: BaselineStore) -> TakeRecord:
    files = {key: file for key in ("recording", "reference") if (file := getattr(take, key))}
    kept = {key: store.keep_audio(file, folder) for key, file in files.items()}
    return take.model_copy(update={**kept, "labels": None})
