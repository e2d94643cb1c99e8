"""The error that front ends show without a traceback."""


class HearingAidError(Exception):
    """Something the user can fix. The message names the file or device, the cause and the remedy."""
