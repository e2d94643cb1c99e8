"""The command and serial drivers: each verb is a request that the rig's table spells out."""

import re
import time
from collections.abc import Collection
from pathlib import Path

from hearing_aid.events import EARS, Ear
from hearing_aid.movement import Movement
from hearing_aid.record import Identity
from hearing_aid.rigs.drivers.links import open_link
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil
from hearing_aid.rigs.settings import AidControlSettings, AidSetup, MoverSettings


def split_serial_numbers(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", text))


class RequestControl:
    def __init__(self, settings: AidControlSettings, root: Path) -> None:
        self._settings = settings
        self._link = open_link(settings, root)

    def _ask(self, verb: str, **values: object) -> str:
        if not (request := getattr(self._settings, verb)):
            raise RigError(
                "driver-failed", f"This needs a `{verb}` request in the rig's `aid_control` table."
            )
        return self._link.ask(request, **values)

    def load(self, aid: AidSetup) -> None:
        selects_by_version = (
            aid.firmware and self._settings.flash and "{image}" not in str(self._settings.flash)
        )
        if aid.image or selects_by_version:
            self._ask("flash", image=aid.image, firmware=aid.firmware or "")

    def reset(self) -> None:
        if self._settings.reset:
            self._ask("reset")
        time.sleep(self._settings.settle_s)

    def identify(self) -> Identity:
        # A tool may print a line for each aid. If they differ, no expected version equals the result.
        versions = dict.fromkeys(filter(None, map(str.strip, self._ask("version").splitlines())))
        numbers = self._ask("serial_numbers") if self._settings.serial_numbers else ""
        return Identity(
            firmware=", ".join(versions), serial_numbers=split_serial_numbers(numbers), source="read back"
        )

    def set_program(self, program: int | str) -> None:
        self._ask("program", program=program)

    def set_volume(self, volume_db: float) -> None:
        if volume_db or self._settings.volume:
            self._ask("volume", volume_db=f"{volume_db:g}")

    def mute(self, ears: Collection[Ear]) -> bool:
        if self._settings.mute:
            for ear in EARS:
                self._ask("mute" if ear in ears else "unmute", ear=ear)
        return bool(self._settings.mute)

    def close(self) -> None:
        self._link.close()


class RequestMover:
    notice_s = 0.0

    def __init__(self, settings: MoverSettings, root: Path) -> None:
        self.objects = settings.objects
        self._request = settings.move or ""
        self._link = open_link(settings, root)

    def move(self, movement: Movement, wait_until: WaitUntil) -> float:
        given_s = wait_until(movement.start_s)
        self._link.ask(self._request, **movement.model_dump())
        return given_s

    def close(self) -> None:
        self._link.close()
