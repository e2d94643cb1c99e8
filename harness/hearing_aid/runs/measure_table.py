"""The measures of a project: ours, those of installed packages, and those of its conftest.py."""

import runpy
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.artefacts import ALPHA, HOWL
from hearing_aid.analysis.measures.delay import DELAY
from hearing_aid.analysis.measures.entrainment import ENTRAINMENT
from hearing_aid.analysis.measures.gain import GAIN
from hearing_aid.analysis.measures.intelligibility import INTELLIGIBILITY
from hearing_aid.analysis.measures.noise import NOISE
from hearing_aid.analysis.measures.output import OUTPUT
from hearing_aid.analysis.measures.recovery import RECOVERY
from hearing_aid.analysis.measures.sound import SOUND
from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.procedures import PROCEDURES
from hearing_aid.project.scenario import Scenario
from hearing_aid.test_box.group_delay import GROUP_DELAY
from hearing_aid.test_box.speech_map import SPEECH_MAP

BUILT_IN = (
    HOWL,
    ALPHA,
    GAIN,
    INTELLIGIBILITY,
    OUTPUT,
    NOISE,
    DELAY,
    SOUND,
    RECOVERY,
    ENTRAINMENT,
    *(one for one, _ in PROCEDURES.values()),
    GROUP_DELAY,
    SPEECH_MAP,
)
"""The built-in measures, in the order in which a failure names their gates."""
CONFTEST_LIST = "hearing_aid_measures"


def load_measures(root: Path) -> dict[str, Measure]:
    """Return the measures by name. pytest and the commands both load them here, so they always agree."""
    try:
        installed = [entry.load() for entry in sorted(entry_points(group="hearing_aid.measures"), key=str)]
        measures = [*BUILT_IN, *installed, *_of_conftest(root / "conftest.py")]
    except Exception as error:  # It is a lab's own code.
        raise HearingAidError(f"{root}: the project's measures could not be loaded: {error!r}") from error
    if strangers := [one for one in measures if not isinstance(one, Measure)]:
        raise HearingAidError(f"{root}: {strangers[0]!r} is registered as a measure, but is not a `Measure`.")
    _refuse_twins(root, "measure", (measure.name for measure in measures))
    _refuse_twins(root, "quantity", (one.id for measure in measures for one in measure.quantities))
    _refuse_twins(root, "reading", (one.reading for measure in measures for one in measure.quantities))
    return {measure.name: measure for measure in measures}


def chosen_measures(scenario: Scenario, measures: Mapping[str, Measure]) -> list[Measure]:
    """Return the measures that the scenario names, or else all that suit it. A procedure keeps its own."""
    if scenario.measures is None and not scenario.in_test_box:
        return [measure for measure in measures.values() if measure.suits(scenario)]
    named = scenario.measures or ()
    for name in named:
        if name not in measures:
            hint = suggestion(name, measures)
            raise HearingAidError(f"{scenario.source}: `measures`: there is no measure `{name}`. {hint}")
    plain = scenario.model_copy(update={"procedure": None})
    return [
        measure
        for measure in measures.values()
        if measure.name in named or (measure.suits(scenario) and not measure.suits(plain))
    ]


def _of_conftest(path: Path) -> list[Measure]:
    if not path.is_file() or CONFTEST_LIST.encode() not in path.read_bytes():
        return []
    sys.path.insert(0, str(path.parent))  # As under pytest, it may import the modules beside it.
    try:
        return list(runpy.run_path(str(path)).get(CONFTEST_LIST, ()))
    finally:
        sys.path.remove(str(path.parent))


def _refuse_twins(root: Path, kind: str, names: Iterable[str]) -> None:
    if twins := [name for name, count in Counter(names).items() if count > 1]:
        raise HearingAidError(f"{root}: more than one {kind} is named `{twins[0]}`. Rename yours.")
