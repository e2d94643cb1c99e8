"""The seeds of simulated takes."""

from hearing_aid.files import text_sha256


def take_seed(run_seed: int, item: str, repeat: int, step: int = 1, *, reseated: bool = False) -> int:
    """Return a seed that depends on no order, worker or PC, so that a split run has the same takes.

    Its bits from 32 up are the seating, from which the simulator draws how the aids sit and how noisy the
    room is. A run has one seating, and one more for each repeat that is `reseated`.
    """
    seating = int(text_sha256(run_seed, *[repeat] * reseated)[:5], 16)
    return seating << 32 | int(text_sha256(run_seed, item, repeat, step)[:8], 16)


def seating_of(seed: int) -> int:
    return seed >> 32
