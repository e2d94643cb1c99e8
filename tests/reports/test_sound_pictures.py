import io
import re
from base64 import b64decode

import numpy as np
from PIL import Image

from hearing_aid.gates.verdict import conclude
from hearing_aid.records.sound import Grid, SoundPicture
from hearing_aid_reports.run_report import write_run_report
from support import stored_runs as made


def test_a_failed_sound_gate_shows_baseline_take_and_difference_without_any_audio(text_of, tmp_path):
    usual, above, below = np.full((10, 3), 60.0), np.zeros((10, 3)), np.zeros((10, 3))
    above[7, 2], below[2, 0], above[4] = 18, 18, np.nan
    levels = {"baseline": usual, "take": usual + above - below, "above": above, "below": below}
    picture = SoundPicture(
        start_s=1.5,
        step_s=0.1,
        edges_hz=(100, 1000, 3000, 9000),
        **{name: Grid.of(db) for name, db in levels.items()},
    )
    item = conclude(made.scenario(), [made.gate("sound", 18, picture=picture)])
    page = write_run_report(made.store(tmp_path, item))
    baseline, take, difference = (
        np.array(Image.open(io.BytesIO(b64decode(encoded)))).astype(int)
        for encoded in re.findall(r"data:image/png;base64,([^\"]+)", page.read_text(encoding="utf-8"))
    )
    assert take[0, 7].sum() < baseline[0, 7].sum() == take[0, 6].sum() < take[2, 2].sum()
    assert (difference[0, 7].argmax(), difference[2, 2].argmax()) == (0, 2)
    assert difference[1, 0].min() > 250
    assert difference[1, 4].tolist() == [190] * 3
    assert "by up to 18 dB 9 kHz 2 0.1 1.5 s 2.5 s" in text_of(page)
