"""From a take to its record. A run, a replay and a rescore all come through here."""

from collections.abc import Sequence
from dataclasses import replace

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.analysis.measures import Measure, read_measures
from hearing_aid.analysis.measures.delay import latency_s
from hearing_aid.analysis.measures.sound import SOUND, take_levels
from hearing_aid.analysis.pipeline import examine
from hearing_aid.audio import Audio
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.run import EarAlignment, TakeRecord
from hearing_aid.records.take import Take


def analysed(
    record: TakeRecord,
    take: Take,
    detector: Detector,
    fitting: Fitting,
    measures: Sequence[Measure],
    speech: Audio | None = None,
    *,
    known_valid: bool = False,
) -> TakeRecord:
    """Return the record with all that follows from the take's audio. An invalid take gets no readings.

    A stored take is `known_valid`: it was checked against what the rig witnessed, which is not kept.
    """
    aligned, problems = examine(take, detector, fitting, speech, known_valid=known_valid)
    found = {
        "duration_s": take.recording.duration_s,
        "programme_s": take.programme_s,
        "channels": take.channels,
        "cues": take.cues,
        "actions": take.actions,
        "problems": problems,
        "measures": {},
    }
    if aligned:
        found["events"] = aligned.events
        found["alignment"] = {
            ear: EarAlignment(lag_s=one.lag_s, drift_ppm=one.drift_ppm, confidence=one.confidence)
            for ear, one in aligned.alignments.items()
        }
    if aligned and not problems:
        latency = record.latency_s if known_valid else latency_s(aligned)
        found |= {
            "latency_s": latency,
            "measures": read_measures(replace(aligned, latency_s=latency), measures),
            "sound": take_levels(aligned) if SOUND in measures else None,
            "disturbances": disturbances(aligned),
        }
    return TakeRecord.model_validate(dict(record) | found)
