"""A run as a few lines of plain text."""

from hearing_aid.baselines.summary import figures, heading
from hearing_aid.records.run import ItemRecord, RunRecord, some_of


def summary_lines(run: RunRecord) -> list[tuple[str, str | None]]:
    """Return a table with a row an item, then the run's verdict. Each line comes with its verdict."""
    shown = [quantity for quantity in run.quantities if quantity.headline]
    rows = [("item", "verdict", *map(heading, shown), "")]
    for item in run.items:
        rows.append(
            (item.name, item.status, *(figures(one, item.judged_takes) for one in shown), _note(item, run))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    lines: list[tuple[str, str | None]] = list(
        zip(table, [None, *(item.verdict for item in run.items)], strict=True)
    )
    lines += [(f"{item.name}: {note}", None) for item in run.items for note in item.notes]
    if missing := run.missing:
        told = f"Not run: {len(missing)} of {len(run.planned)} planned items ({some_of(missing)})."
        lines.append((told, "incomplete"))
    if run.unused_baselines:
        lines.append((unused_baselines(run), None))
    identity = next((rig.identity for rig in run.rigs if rig.identity), None)
    what = f", with {identity.stand_in}" if identity and identity.stand_in else ""
    what = what or (f", firmware {identity.firmware}" if identity else "")
    kind = ("SIMULATED " if run.simulated else "") + ("REPLAY" if run.replay_of else "run")
    return [*lines, (f"{run.status.upper()}: {kind} of {run.aid}{what}.", run.verdict)]


def unused_baselines(run: RunRecord) -> str:
    return (
        f"The baseline has scenarios that the project lacks: {some_of(run.unused_baselines)}. "
        "Restore them, or retire them with `hearing-aid baseline retire`."
    )


def _note(item: ItemRecord, run: RunRecord) -> str:
    gates = item.gates if item.status != "no baseline" else ()
    notes = [gate.gate for gate in gates if gate.outcome in ("failed", "invalid")]
    notes += [problem.code for take in item.takes for problem in take.problems]
    notes += ["retried" for take in item.takes if take.attempt > 1]
    notes += ["played without its actions" for take in item.takes if take.unserved]
    notes += ["better than the baseline" for gate in item.gates if gate.improved and run.verdict == "passed"]
    return ", ".join(dict.fromkeys(notes))
