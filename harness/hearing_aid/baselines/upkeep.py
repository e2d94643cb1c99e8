"""Changes to baselines that bring in no new takes: pinning a release, and retiring a case."""

from collections.abc import Sequence

from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Approval, Baseline


def pin(store: BaselineStore, approval: Approval, only: Sequence[str] = ()) -> list[Baseline]:
    """Copy the rolling baselines to the release, which later acceptances leave alone."""
    known = {baseline.scenario: baseline for baseline in store.read_all()}
    for name in set(only).difference(known):
        raise HearingAidError(f"The baseline has no scenario `{name}`. {suggestion(name, known)}")
    baselines = [known[name] for name in only or known]
    store.write({store.release.path(one.scenario): one.changed("pinned", approval) for one in baselines})
    return baselines


def retire(store: BaselineStore, cases: Sequence[str], approval: Approval) -> None:
    """Record that these cases have left the suite. Their takes stay, for a run that asks for them."""
    if not cases:
        raise HearingAidError(
            "Nothing was retired, since no such case has left the suite. First delete the scenario, tag it "
            "`long`, or take the fitting off the aid's list."
        )
    store.write(
        {
            line.path(case): baseline.changed("retired", approval, in_suite=False)
            for line in (store, store.release)
            for case in cases
            if (baseline := line.read(case))
        }
    )
