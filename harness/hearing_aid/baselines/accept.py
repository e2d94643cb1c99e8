"""Promotes the takes of stored runs to the baseline: first a proposal to look at, then the writing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hearing_aid.baselines.outlook import ceiling_risks
from hearing_aid.baselines.self_test import studied
from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.gates.actions import ACTION
from hearing_aid.gates.comparable import CONDITIONS, awaits_rescore, differences
from hearing_aid.gates.compare import FEWEST_SEATINGS, seatings
from hearing_aid.gates.detector import DETECTOR, judge_detector
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.movement import MOVEMENT, unreliable_movements
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.recurrence import seating_matters
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.project.config import Project
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario import OPT_IN_TAGS
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Approval, Baseline, Change, DetectorBaseline
from hearing_aid.records.folder import folder_of, read_run, with_levels
from hearing_aid.records.run import Conditions, ItemRecord, RunRecord, TakeRecord, some_of

MOST_TAKES = 32
"""More takes would make a baseline too large for git, and hardly any better."""


@dataclass(frozen=True)
class Candidate:
    """What would become one case's baseline."""

    item: ItemRecord
    """The item as the first run recorded it."""
    conditions: Conditions
    takes: list[tuple[Path, TakeRecord]]
    """The takes, each with its run's folder."""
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
        notes = [f"{CONDITIONS[key]} changed" for key in changed]
        notes += [
            f"drops the measure {one}" for one in self.present.measures if one not in self.item.measures
        ]
        return "; ".join(notes)


@dataclass(frozen=True)
class Proposal:
    store: BaselineStore
    runs: list[RunRecord]
    candidates: list[Candidate]
    with_detector: bool
    failures: dict[str, str]
    """The gates that failed, by item. They are accepted only on request."""
    left_out: list[str]
    """Cases without valid takes. They are never accepted."""

    @property
    def firmware(self) -> str:
        return _firmware(self.runs[0])

    def warnings(self) -> Iterator[str]:
        """Yield what will go red though the firmware stays as it is, and what the takes cannot show."""
        for candidate in self.candidates:
            item = candidate.item
            quantities = (one for name in item.measures for one in self.runs[0].measures[name].quantities)
            applied = Limits.model_validate(item.limits).applied(quantities)
            for risk in ceiling_risks(applied, candidate.after, len(item.judged_takes)):
                yield f"WILL GO RED: {item.name}: {risk}."
            if any((gate.gate, gate.outcome) == (MOVEMENT, "not applicable") for gate in item.gates):
                yield f"NOT CHECKED: {item.name}: the ears cannot show that the movement came. Watch it once."
            yield from (f"NOTE: {item.name}: {note}" for note in item.notes)
        if thin := [
            one.item.name
            for one in self.candidates
            if seating_matters(one.conditions, one.after) and len(seatings(one.after)) < FEWEST_SEATINGS
        ]:
            yield (
                f"MAY GO RED: {some_of(thin)}: the takes do not show how feedback changes with the aids' "
                "seating. Accept four runs together, with the aids put in anew for each."
            )


def propose(
    project: Project, folders: Sequence[Path], names: Sequence[str] = (), *, new: bool = False
) -> Proposal:
    """Propose all cases of these runs of one firmware, or those named. More runs show the spread better."""
    runs = {folder_of(path): read_run(path) for path in folders}
    first = _one_kind(list(runs.values()))
    aid = project.aid(first.aid)
    store = project.baselines(aid, first.rig_group)
    found = [(folder, item) for folder, run in runs.items() for item in run.items if item.kind == "scenario"]
    scored = first.model.mcc is not None
    known = [name for _, item in found for name in (item.name, item.scenario)] + [DETECTOR.name] * scored
    if new and not (names := [*names, *(item.name for _, item in found if not store.read(item.name))]):
        raise HearingAidError("Every scenario of the run has a baseline already, so none is new.")
    for name in names:
        if name not in known:
            raise HearingAidError(f"The run has no scenario `{name}`. {suggestion(name, known)}")
    chosen = [(at, item) for at, item in found if not names or {item.name, item.scenario} & set(names)]
    left_out = list(dict.fromkeys(item.name for _, item in chosen if not _is_valid(item)))
    chosen = [(at, _with_levels(item, at)) for at, item in chosen if item.name not in left_out]
    if left_out if names else not chosen and (found or not scored):
        raise HearingAidError(
            f"Only valid takes can be accepted. There are none of {', '.join(left_out) or 'any scenario'}. "
            "Mend what the run's report names, and run again."
        )
    failures = {
        item.name: gates
        for folder, run in runs.items()
        for item in _verdicts(run, [item for at, item in chosen if at == folder], store, aid.limits)
        if (gates := _needs_consent(item))
    }
    # An item that crashed is left out, but the firmware that it failed must not become the standard unseen.
    others = [item for run in runs.values() for item in run.items if item.verdict == "failed" and not names]
    failures = {item.name: _needs_consent(item) or "its assertion" for item in others} | failures
    candidates = _candidates(chosen, store)
    failures |= {
        one.item.name: "baseline: nothing was compared, so run `hearing-aid baseline rescore` first"
        for one in candidates
        if one.present and awaits_rescore(one.item, one.present, store)
    }
    with_detector = scored and (not names or DETECTOR.name in names or not store.read_detector())
    return Proposal(store, list(runs.values()), candidates, with_detector, failures, left_out)


def accept(proposal: Proposal, approval: Approval, *, failed_too: bool = False) -> None:
    if proposal.failures and not failed_too:
        raise HearingAidError(
            f"Nothing was accepted, since these failed: {', '.join(proposal.failures)}. "
            "Choose others with --scenario, or make the worse result the standard with --accept-failed."
        )
    store, first = proposal.store, proposal.runs[0]
    change = Change(
        action="accepted though failed" if proposal.failures else "accepted",
        **dict(approval),
        aid=first.aid,
        firmware=proposal.firmware,
        runs=tuple(run.id for run in proposal.runs),
    )
    baselines = [_baseline(candidate, change, first, store) for candidate in proposal.candidates]
    files: dict[Path, Baseline | DetectorBaseline] = {
        store.path(baseline.scenario): baseline for baseline in studied(baselines, first.measures.values())
    }
    if proposal.with_detector:
        detector = store.read_detector()
        history = (*(detector.history if detector else ()), change)
        files[store.detector_path] = DetectorBaseline(format_version=2, history=history, model=first.model)
    store.write(files)


def _baseline(candidate: Candidate, change: Change, run: RunRecord, store: BaselineStore) -> Baseline:
    item, present = candidate.item, candidate.present
    return Baseline(
        format_version=2,
        history=(*(present.history if present else ()), change),
        scenario=item.name,
        conditions=candidate.conditions,
        measures=item.measures,
        in_suite=OPT_IN_TAGS.isdisjoint(item.tags) or bool(present and present.in_suite),
        unseen_movements=unreliable_movements(candidate.after),
        simulated_aid=run.simulated_aid,
        takes=tuple(_kept(take, folder, store) for folder, take in candidate.takes),
    )


def _with_levels(item: ItemRecord, folder: Path) -> ItemRecord:
    return item.model_copy(update={"takes": tuple(with_levels(folder, take) for take in item.takes)})


def _firmware(run: RunRecord) -> str:
    return ", ".join(sorted({rig.identity.firmware for rig in run.rigs if rig.identity}))


def _one_kind(runs: Sequence[RunRecord]) -> RunRecord:
    if not all(run.rig_group for run in runs):
        raise HearingAidError("A run that played nothing cannot be accepted.")
    builds = [{rig.identity.build_sha256 for rig in run.rigs if rig.identity} for run in runs]
    kinds = [
        (run.aid, _firmware(run), build, run.simulated_aid, run.rig_group, run.model.sha256)
        for run, build in zip(runs, builds, strict=True)
    ]
    if any(kind != kinds[0] for kind in kinds):
        raise HearingAidError("Runs accepted together must share aid, firmware, group of rigs and detector.")
    return runs[0]


def _is_valid(item: ItemRecord) -> bool:
    """Return True if the item was measured, and only its baseline, a movement or an action is in doubt."""
    unjudged = {gate.gate for gate in item.gates if gate.outcome == "invalid"}
    return item.is_whole and bool(item.gates) and unjudged <= {"baseline", MOVEMENT, ACTION}


def _needs_consent(item: ItemRecord) -> str:
    """Return the gates that keep the item from being accepted without `--accept-failed`."""
    bad = [
        one
        for one in item.gates
        if one.outcome == "failed" or (one.outcome == "invalid" and one.gate in (MOVEMENT, ACTION))
    ]
    return ", ".join(dict.fromkeys(gate.gate for gate in bad))


def _verdicts(
    run: RunRecord, items: Sequence[ItemRecord], store: BaselineStore, limits: Limits
) -> Iterator[ItemRecord]:
    """Yield the items as the run judged them, and as they stand against today's baseline."""
    yield from items
    yield judge_detector(run.model, store, limits)
    fittings = dict.fromkeys(item.fitting for item in items)
    judging = Judging(store, run.measures, len(run.planned), len(fittings))
    again = [judge_scenario(item, judging) for item in items]
    yield from again
    compared = [item for item in again if item.baseline and OPT_IN_TAGS.isdisjoint(item.tags)]
    for fitting in fittings:
        names = [item.name for item in compared if item.fitting == fitting]
        yield judge_pooled(again, names, limits, judging, fitting)


def _candidates(items: Sequence[tuple[Path, ItemRecord]], store: BaselineStore) -> list[Candidate]:
    candidates: dict[str, Candidate] = {}
    for folder, item in items:
        if item.conditions is None:
            raise HearingAidError(f"{folder}: does not say what {item.name} played. Run it again.")
        candidate = candidates.setdefault(
            item.name, Candidate(item, item.conditions, [], store.read(item.name))
        )
        if (candidate.conditions, candidate.item.measures) != (item.conditions, item.measures):
            raise HearingAidError(f"{folder}: played {item.name} otherwise than the other runs did.")
        # A take that came twice, by a replay or a repeated seed, would make the spread look smaller.
        seen = [(take.seed, take.sound or take.measures) for take in candidate.after]
        candidate.takes.extend(
            (folder, one) for one in item.judged_takes if (one.seed, one.sound or one.measures) not in seen
        )
    return [replace(one, takes=fewer_takes(one.takes)) for one in candidates.values()]


def fewer_takes(takes: list[tuple[Path, TakeRecord]]) -> list[tuple[Path, TakeRecord]]:
    """Keep the first takes of each run, but never fewer takes than the first run has."""
    most = max(MOST_TAKES, sum(folder == takes[0][0] for folder, _ in takes))
    return [takes[at] for at in sorted(sorted(range(len(takes)), key=lambda at: takes[at][1].repeat)[:most])]


def _kept(take: TakeRecord, folder: Path, store: BaselineStore) -> TakeRecord:
    files = {key: file for key in ("recording", "reference", "microphone") if (file := getattr(take, key))}
    kept = {key: store.keep_audio(file, folder) for key, file in files.items()}
    return take.model_copy(update={**kept, "labels": None})
