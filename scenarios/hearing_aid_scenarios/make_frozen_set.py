"""Makes the labelled takes on which each run scores its detector, unless the lab has a set of its own.

    python -m hearing_aid_scenarios.make_frozen_set

They ship as files, so that the score is the same on every machine. No detector of ours trains on their audio.
A new set needs a new detector baseline, the demo's and every lab's.
"""

import numpy as np
import soundfile

from hearing_aid.audio import Audio, read_audio
from hearing_aid.files import write_text
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.labels import write_labels
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.takes import RATE_HZ, simulate
from hearing_aid_scenarios import BUILT_IN, FROZEN_SET

TAKE_S = 3.0
HAND = (Movement(ear="left", start_s=0.3, hold_s=0.5), Movement(ear="right", start_s=1.5, hold_s=0.5))
PHONE = (Movement(object="phone", ear="right", start_s=0.8, travel_s=0.2, hold_s=1.0),)
HAT = (Movement(object="hat", start_s=1.0, travel_s=0.2, hold_s=0.8),)
UNGUARDED = AidDesign(canceller=Canceller(step=0, shift_hz=0), modulation=Modulation(enabled=False))
TAKES = (
    ("speech-ljspeech-2", "N3", HAND, AidDesign()),
    ("speech-john-2", "N4", PHONE, AidDesign(modulation=Modulation(wait_ms=600, pattern="stepped"))),
    ("speech-cori-2", "N2", HAT, AidDesign(modulation=Modulation(wait_ms=40, pattern="checkerboard"))),
    ("speech-john-3", "N3", (), UNGUARDED.model_copy(update={"gain_db": 20})),
    ("music", "N5", HAND, AidDesign(modulation=Modulation(wait_ms=300, period_ms=20, bands_per_period=-4))),
    ("dishes", "N3", HAT, AidDesign(modulation=Modulation(wait_ms=60, pattern="in-phase"))),
    ("traffic", "N4", HAND, UNGUARDED),
    ("flute", "N3", PHONE, AidDesign(delay_ms=5, modulation=Modulation(wait_ms=400))),
    ("kettle", "N3", (), AidDesign()),
    ("alarm", "N4", (), AidDesign()),
    ("birdsong", "S2", (), AidDesign()),
)


def write(name: str, audio: Audio) -> None:
    scaled = 0.5 * audio.samples / np.abs(audio.samples).max()
    soundfile.write(FROZEN_SET / name, scaled, audio.rate_hz, "PCM_16", compression_level=1)


def main() -> None:
    write_text(FROZEN_SET / "ORIGIN", "seeded simulator takes with computed labels\n")
    for seed, (name, loss, movements, aid) in enumerate(TAKES):
        sound = read_audio(BUILT_IN / "audio" / f"{name}.flac").resampled(RATE_HZ)
        stimulus = Audio(sound.read(0, round(TAKE_S * RATE_HZ)), RATE_HZ).at_level(60)
        audiogram = STANDARD_AUDIOGRAMS[loss]
        take = simulate(stimulus, aid, (audiogram, audiogram), movements, seed)
        write(f"{name}.flac", take.recording)
        write(f"{name}.ref.flac", stimulus)
        write_labels(FROZEN_SET / f"{name}.txt", take.truth or [])


if __name__ == "__main__":
    main()
