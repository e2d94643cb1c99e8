"""Did this take measure the aid? A dead aid, a pulled cable and a muted input all record no howl."""

from hearing_aid.analysis.validity.takes import align_take, check_samples, check_take

__all__ = ["align_take", "check_samples", "check_take"]
