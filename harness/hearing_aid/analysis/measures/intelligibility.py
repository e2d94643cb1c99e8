"""How clear the speech is to the wearer, as the CSII."""

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio.events import Ear
from hearing_aid.intelligibility import csii
from hearing_aid.records.quantities import Quantity


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    if take.speech is None:
        return {}
    clarity = csii(
        take.speech,
        take.recorded(ear),
        take.fitting.audiograms[ear],
        lag_s=take.take.programme_s[0] + take.lag_s(ear),
        at_eardrum=take.take.channels[ear].coupler == "ear-simulator",
    )
    return {
        "intelligibility": round(clarity.index, 4),
        "band_intelligibility": {hz: round(value, 3) for hz, value in clarity.bands.items()},
    }


INTELLIGIBILITY = Measure(
    "intelligibility",
    [
        Quantity(
            id="intelligibility",
            worse="lower",
            span=(0, 1),
            margin=0.04,
            widening=4,
            keys={"widening": "benefit_widening"},
        ),
        Quantity(id="band_intelligibility", point_unit="Hz", span=(0, 1), worse=None),
    ],
    _read,
    suits=lambda scenario: "speech" in scenario.tags,
)
