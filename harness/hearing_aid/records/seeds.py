"""The seeds of simulated takes."""

from hearing_aid.files import text_sha256


def take_seed(run_seed: int, item: str, repeat: int, step: int = 1) -> int:
    """Return a seed that depends on no order, worker or PC, so that a split run has the same takes.

    Its bits from 32 up are the same for the whole run. The simulator draws the night's state from them.
    """
    night = int(text_sha256(run_seed)[:5], 16)
    return night << 32 | int(text_sha256(run_seed, item, repeat, step)[:8], 16)
