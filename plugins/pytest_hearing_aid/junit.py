"""The record's facts and measures as properties in JUnit XML."""

import pytest

from hearing_aid.records.run import ItemRecord
from hearing_aid.runs.writer import RunWriter


def add_run_properties(config: pytest.Config, writer: RunWriter) -> None:
    if not writer.selected:
        return
    run = writer.run
    facts = {
        "simulated": str(run.simulated).lower(),
        "aid": run.aid,
        "firmware": ", ".join({rig.identity.firmware for rig in run.rigs if rig.identity}),
        "run": run.id,
        "seed": run.seed,
        "replay_of": run.replay_of,
        "missing": ", ".join(run.missing),
        "results": writer.folder,
    }
    # What the record_testsuite_property fixture calls; the fixture itself is lost under xdist.
    for writer in config.pluginmanager.get_plugins():
        if hasattr(type(writer), "add_global_property"):
            for name, value in facts.items():
                if value not in (None, ""):
                    writer.add_global_property(name, str(value))


def item_properties(item: ItemRecord) -> list[tuple[str, object]]:
    """As in `howl.left.time_fraction`, with `.limit`, `.baseline` and `.unit` beside it."""
    properties: list[tuple[str, object]] = [("verdict", item.verdict), ("rig", item.rig)]
    properties += [("requirement", requirement) for requirement in item.requirements]
    for gate in item.gates:
        name = ".".join(filter(None, (gate.gate, gate.ear, "_".join(gate.measure.replace(",", "").split()))))
        values = {"": gate.value, ".limit": gate.limit, ".baseline": gate.baseline, ".unit": gate.unit}
        properties += [(name + suffix, value) for suffix, value in values.items() if gate.value is not None]
    return [(name, value) for name, value in properties if value not in (None, "")]
