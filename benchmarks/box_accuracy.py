"""The test box's errors on aids that are known on paper.

python benchmarks/box_accuracy.py simulator 12
python benchmarks/box_accuracy.py instant 6     # the virtual card's box, with no JACK and no waiting
python benchmarks/box_accuracy.py jack 1        # through the virtual card in real time
"""

import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import known_box
from support.box_runs import BLOCK_MS, REAL_AID, allowed_error, found, on_paper, play
from support.instant_card import InstantCard
from support.known_aid import aid_table


def drawn(index: int) -> dict[str, float]:
    """Return a compressor for an even index, and for an odd one a linear aid that clips."""
    random = np.random.default_rng(index)
    design = {
        "square_percent": random.uniform(0, 1.5),
        "noise_db_spl": random.uniform(26, 30),
        "delay_ms": random.integers(2, 20) / 2,
        "gain_db": random.uniform(15, 25),
    }
    if index % 2:
        return design | {
            "gain_db": 35,
            "square_percent": random.uniform(1, 6),
            "limit_db_spl": random.uniform(110, 120),
        }
    return design | {
        "ratio": random.uniform(1.5, 4),
        "attack_ms": np.exp(random.uniform(np.log(3), np.log(40))),
        "release_ms": np.exp(random.uniform(np.log(30), np.log(500))),
    }


def main(way: str, count: int) -> None:
    errors, longest_s = defaultdict(list), 0.0
    with ExitStack() as stack:
        root, card = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if way == "jack":
            card = stack.enter_context(known_box.RealTimeBox("rig3"))
        elif way == "instant":
            card = InstantCard(known_box.KnownBox).plugged_in(
                stack.enter_context(pytest.MonkeyPatch.context())
            )
        calibration = card and known_box.calibrated(card, root).as_posix()
        for index in range(count):
            design, folder = drawn(index), root / str(index)
            folder.mkdir()
            if card:
                card.set(design=design)
                item = play(folder, REAL_AID, known_box.rig_table(card, f'calibration = "{calibration}"'))
            else:
                item = play(folder, aid_table("new", **design))
            longest_s = max(longest_s, sum(take.duration_s for take in item.takes if not take.problems))
            readings, paper = found(item), on_paper(0 if card else BLOCK_MS, **design)
            for id, value in paper.items():
                error = np.nan if readings[id] is None else abs(readings[id] - value)
                errors[id].append((error / allowed_error(id, value), error, value))
            delays_ms = np.subtract(list(readings.group_delay_ms.values()), paper["hfa_group_delay_ms"])
            errors["group_delay_ms"].append((10 * np.abs(delays_ms).max(), np.abs(delays_ms).max(), 0))
    print(f"At most {longest_s:.1f} s were recorded for a data sheet.")
    for id, rows in errors.items():
        known = [row for row in rows if not np.isnan(row[0])]
        share, error, value = max(known, default=(np.nan,) * 3)
        print(
            f"{id}: {len(known)} of {len(rows)} values; "
            f"worst error {error:.3f} of {value:.1f}, {share:.0%} of what is allowed"
        )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
