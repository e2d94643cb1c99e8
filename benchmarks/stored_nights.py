"""The gates on stored nights of a firmware that we did not write. They cannot add takes.

python benchmarks/stored_nights.py ../shared/data/chapro-nights
"""

import csv
import sys
import tempfile
from pathlib import Path

from night_lab import NO_CEILINGS, Firmware, red_gates

from hearing_aid.audio import Audio, read_audio
from hearing_aid.audio.events import EARS
from hearing_aid.records.run import Channel, Cue
from hearing_aid.records.take import Take

FULL_SCALE_PA = 20
BASELINE = ["unchanged-1", "unchanged-2", "unchanged-3"]


class StoredFirmware(Firmware):
    """The name of a night stands in for its seed. No witness shows the card's latency."""

    def __init__(self, source, folder):
        super().__init__({"simulated": {}, "audiogram": "N2"}, "stored", folder, NO_CEILINGS)
        self.source = source
        self.rows = list(csv.DictReader((source / "takes.csv").read_text("utf-8").splitlines()))

    def choose(self, night):
        names = {row["scenario"] for row in self.rows if row["night"] == night}
        self.cases = [case for case in self.plan.cases if case.name in names]

    def totals(self, case, item):
        """As in a replay, the takes are judged as they stand."""
        return [case.scenario.repeats]

    def take(self, case, night, repeat):
        row = next(row for row in self.rows if row["file"] == f"{night}/{case.name}-{repeat}.flac")
        start_s, end_s = float(row["programme_start_s"]), float(row["programme_end_s"])
        stimulus = read_audio(self.source / "stimuli" / f"{case.name}.flac")
        cues = [
            Cue(movement=one.model_copy(update={"start_s": one.start_s + start_s}), given_s=float(cue[-4:]))
            for one, cue in zip(case.scenario.movements, row["cues"].split(), strict=True)
        ]
        take = Take(
            read_audio(self.source / row["file"]),
            dict.fromkeys(EARS, Channel(full_scale_pa=FULL_SCALE_PA, coupler="flat")),
            Audio(stimulus.samples * FULL_SCALE_PA, stimulus.rate_hz),
            (start_s, end_s),
            tuple(cues),
        )
        return self.analysed(case, take, repeat, known_valid=True)


def main(source):
    with tempfile.TemporaryDirectory() as folder:
        firmware = StoredFirmware(source, Path(folder))
        firmware.choose(BASELINE[0])
        firmware.accept(BASELINE)
        for night in dict.fromkeys(row["night"] for row in firmware.rows if row["night"] not in BASELINE):
            firmware.choose(night)
            items = firmware.night(night)
            print(f"{night}: {', '.join(sorted({gate.gate for gate in red_gates(items)})) or 'green'}")
            for line in [f"  {item.name}: {gate.message}" for item in items for gate in red_gates([item])][
                :4
            ]:
                print(line, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
