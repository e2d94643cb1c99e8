"""Things that a user's machine may lack, and CI must have."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(relative):
    need((SHARED / relative).exists(), f"../shared/{relative}")
    return SHARED / relative
