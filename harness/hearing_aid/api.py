"""The public API. docs/api.md describes it, and every later version keeps it working."""

from hearing_aid.alignment import Alignment, align
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio import Audio, open_audio, pascal, read_audio, rms, write_audio
from hearing_aid.audio.events import Ear, Event
from hearing_aid.audiogram_files import load_audiograms
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility import csii, sii
from hearing_aid.labelled import find_recordings
from hearing_aid.labels import read_labels, write_labels
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.folder import read_run
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import GateResult, Identity, ItemRecord, RunRecord, TakeRecord
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import AidControl, Mover

__all__ = [
    "AidControl",
    "AlignedTake",
    "Alignment",
    "Audio",
    "Ear",
    "Event",
    "Fitting",
    "GateResult",
    "HearingAidError",
    "Identity",
    "ItemRecord",
    "Measure",
    "Mover",
    "Quantity",
    "RigError",
    "RunRecord",
    "Scenario",
    "TakeRecord",
    "align",
    "csii",
    "find_recordings",
    "load_audiograms",
    "open_audio",
    "pascal",
    "read_audio",
    "read_labels",
    "read_run",
    "rms",
    "sii",
    "write_audio",
    "write_labels",
]
