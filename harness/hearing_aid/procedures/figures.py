"""The figures that procedures find. A take stores them as "NAME", or as "NAME (where it was found)"."""

from hearing_aid.audio.events import Ear

Figures = dict[Ear, dict[str, float]]

MAXIMUM_STABLE_GAIN = "maximum stable gain"
ADDED_STABLE_GAIN = "added stable gain"
STABLE_GAIN_WITHOUT_CANCELLER = "stable gain without the canceller"
RECOVERY_TIME = "recovery time"
ENTRAINMENT = "entrainment"
VOLUME_ERROR = "distance from the preferred gain"
SII_LOST = "SII lost to the volume"
CORRECTION_LEFT = "last correction as a share of the first"
