"""The record as JUnit XML: the properties that pytest's file gets, and a whole file for a merged run."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from hearing_aid.files import replacing
from hearing_aid.project.config import CONFIG_NAME
from hearing_aid.records.run import GateResult, ItemRecord, RunRecord

JUNIT_NAME = "junit.xml"
Properties = list[tuple[str, str]]
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def run_properties(run: RunRecord, folder: Path) -> Properties:
    identities = [rig.identity for rig in run.rigs if rig.identity]
    facts = {
        "verdict": run.verdict,
        "simulated": str(run.simulated).lower(),
        "aid": run.aid,
        "firmware": _listed(one.firmware for one in identities),
        "stand_in": _listed(one.stand_in for one in identities),
        "build_sha256": _listed(one.build_sha256 for one in identities),
        "run": run.id,
        "seed": run.seed,
        "replay_of": run.replay_of,
        "missing": _listed(run.missing),
        "results": folder,
    }
    return _given(facts.items())


def item_properties(item: ItemRecord) -> Properties:
    """Each gate is named as in `howl.left.howl_time`, with `.limit`, `.baseline` and `.unit` beside it."""
    properties: list[tuple[str, object]] = [("verdict", item.verdict), ("rig", item.rig)]
    properties += [("requirement", requirement) for requirement in item.requirements]
    properties += [("note", note) for note in item.notes]
    for gate in item.gates:
        if gate.quantity or gate.value is not None or gate.gate == "timeline":
            # A value that this run lacks is NaN, so that every run has the same properties.
            numbers = {"": gate.value, ".limit": gate.limit, ".baseline": gate.baseline}
            values = {suffix: "nan" if value is None else value for suffix, value in numbers.items()}
            name = _property_name(gate, item)
            properties += [
                (name + suffix, value) for suffix, value in (values | {".unit": gate.unit}).items()
            ]
    return _given(properties)


def _property_name(gate: GateResult, item: ItemRecord) -> str:
    words = gate.measure.replace(",", "")
    if gate.quantity:
        words = (
            "mean " * (item.kind == "pooled") + gate.quantity + " since the release" * gate.against_release
        )
    return ".".join(filter(None, (gate.gate, gate.ear, "_".join(words.split()))))


def write_junit(run: RunRecord, folder: Path, path: Path) -> None:
    """Write the run in `folder` as pytest would. A planned test that has no result is an error."""
    suite = Element("testsuite", name="pytest", timestamp=run.started.isoformat())
    _add_properties(suite, run_properties(run, folder))
    for item in run.items:
        case = _add_case(suite, item.name)
        _add_properties(case, item_properties(item))
        if item.verdict != "passed":
            _add_result(case, "failure" if item.verdict == "failed" else "error", item.message)
    for name in run.missing:
        _add_result(_add_case(suite, name), "error", "not run: the run has no result for this test.")
    counts = Counter(element.tag for element in suite.iter())
    for key, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": ""}.items():
        suite.set(key, str(counts[tag]))
    root = Element("testsuites", name="pytest tests")
    root.append(suite)
    with replacing(path) as partial:
        ElementTree(root).write(partial, encoding="utf-8", xml_declaration=True)


def _add_case(suite: Element, name: str) -> Element:
    """pytest makes the class `tests.test_lab` and the name `test_a[x]` of `tests/test_lab.py::test_a[x]`."""
    test, bracket, parameters = name.partition("[")
    file, *classes, last = test.split("::") if "::" in test else (CONFIG_NAME, test)
    classname = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
    return SubElement(suite, "testcase", classname=_text(classname), name=_text(last + bracket + parameters))


def _add_result(case: Element, kind: str, message: str) -> None:
    SubElement(case, kind, message=_text(message)).text = _text(message)


def _add_properties(parent: Element, properties: Properties) -> None:
    element = SubElement(parent, "properties")
    for name, value in properties:
        SubElement(element, "property", name=_text(name), value=_text(value))


def _given(properties: Iterable[tuple[str, object]]) -> Properties:
    return [(name, str(value)) for name, value in properties if value not in (None, "")]


def _listed(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values)))


def _text(text: str) -> str:
    """Spell out the characters that XML cannot hold, as pytest does."""
    return _NOT_IN_XML.sub(lambda match: f"#x{ord(match[0]):02X}", text)
