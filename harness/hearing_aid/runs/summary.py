"""A run as a few lines of plain text."""

from statistics import fmean

from hearing_aid.audio.events import EARS
from hearing_aid.records.run import ItemRecord, RunRecord, some_of

_HEADINGS = ("item", "verdict", "howl % L/R", "alpha % L/R", "longest howl s", "")


def summary_lines(run: RunRecord) -> list[tuple[str, str | None]]:
    """A table with a row an item, then the run's verdict. Each line comes with the verdict that it tells."""
    rows = [_HEADINGS, *((item.name, item.verdict, *_measures(item), _note(item)) for item in run.items)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines: list[tuple[str, str | None]] = list(
        zip(table, [None, *(item.verdict for item in run.items)], strict=True)
    )
    if missing := run.missing:
        lines.append(
            (
                f"Not run: {len(missing)} of {len(run.planned)} planned items ({some_of(missing)}).",
                "incomplete",
            )
        )
    if run.unused_baselines:
        lines.append((unused_baselines(run), None))
    firmware = next((f", firmware {rig.identity.firmware}" for rig in run.rigs if rig.identity), "")
    kind = ("SIMULATED " if run.simulated else "") + ("REPLAY" if run.replay_of else "run")
    return [*lines, (f"{run.verdict.upper()}: {kind} of {run.aid}{firmware}.", run.verdict)]


def unused_baselines(run: RunRecord) -> str:
    return (
        f"The baseline has scenarios that the project lacks: {some_of(run.unused_baselines)}. "
        "Restore them, or delete their baseline files."
    )


def _measures(item: ItemRecord) -> tuple[str, str, str]:
    ears = [[take.measures[ear] for take in item.takes if take.measures] for ear in EARS]
    if not all(ears):
        return "", "", ""
    return (
        " / ".join(f"{100 * fmean(one.howl_fraction for one in ear):.1f}" for ear in ears),
        " / ".join(f"{100 * fmean(one.alpha_fraction for one in ear):.1f}" for ear in ears),
        f"{max(one.longest_howl_s for ear in ears for one in ear):.2f}",
    )


def _note(item: ItemRecord) -> str:
    notes = [gate.gate for gate in item.gates if gate.outcome in ("failed", "invalid")]
    notes += [problem.code for take in item.takes for problem in take.problems]
    notes += ["retried" for take in item.takes if take.attempt > 1]
    notes += ["better than the baseline" for gate in item.gates if gate.improved]
    return ", ".join(dict.fromkeys(notes))
