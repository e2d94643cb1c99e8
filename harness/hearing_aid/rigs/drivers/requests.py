"""The command and serial drivers: each verb is a request that the rig's table spells out."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path

from hearing_aid.audio.events import Ear
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidControlSettings, AidSetup, MoverSettings
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Identity
from hearing_aid.rigs.drivers.links import open_link
from hearing_aid.rigs.drivers.operator import have_earmould_changed, have_fitted, split_serial_numbers
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil


class RequestControl:
    def __init__(self, settings: AidControlSettings, root: Path, ears: Sequence[Ear]) -> None:
        self._settings = settings
        self._ears = ears
        self._link = open_link(settings, root)

    def _ask(self, verb: str, **values: object) -> str:
        if not (request := getattr(self._settings, verb)):
            raise RigError(
                "driver-failed", f"This needs a `{verb}` request in the rig's `aid_control` table."
            )
        return self._link.ask(request, **values)

    def load(self, aid: AidSetup) -> None:
        flash = self._settings.flash
        by_version = flash and "{image}" not in str(flash)
        if by_version and aid.image and not aid.firmware:
            raise RigError("driver-failed", f"`flash` has no {{image}}, so it would not load {aid.image}.")
        if aid.image or (by_version and aid.firmware):
            self._ask("flash", image=aid.image, firmware=aid.firmware or "")

    def fit(self, fitting: Fitting) -> None:
        self._ears = fitting.ears
        if not self._settings.fit:
            have_fitted(fitting)
            return
        for ear in fitting.ears if "{ear}" in str(self._settings.fit) else fitting.ears[:1]:
            curve = fitting.audiograms[ear]
            points = zip(curve.frequencies_hz, curve.thresholds_db_hl, strict=True)
            audiogram = " ".join(f"{hz:g}:{db_hl:g}" for hz, db_hl in points)
            self._ask(
                "fit", fitting=fitting.name, ear=ear, audiogram=audiogram, earmould=fitting.earmould or ""
            )

    def change_earmould(self, fitting: Fitting) -> None:
        if self._settings.change_earmould:
            self._ask("change_earmould", earmould=fitting.earmould)
        else:
            have_earmould_changed(fitting)

    def reset(self) -> None:
        if self._settings.reset:
            self._ask("reset")
        time.sleep(self._settings.settle_s)

    def identify(self) -> Identity:
        # A tool may print a line for each aid.
        versions = sorted(set(filter(None, map(str.strip, self._ask("version").splitlines()))))
        if len(versions) > 1:
            raise RigError("wrong-firmware", f"The aids report different firmware: {versions}.")
        numbers = self._ask("serial_numbers") if self._settings.serial_numbers else ""
        return Identity(
            firmware="".join(versions), serial_numbers=split_serial_numbers(numbers), source="read back"
        )

    def set_program(self, program: int | str) -> None:
        self._ask("program", program=program)

    def set_volume(self, volume_db: float) -> None:
        if volume_db or self._settings.volume:
            self._ask("volume", volume_db=f"{volume_db:g}")

    def mute(self, ears: Collection[Ear]) -> bool:
        if self._settings.mute:
            for ear in self._ears:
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
        wait_until(movement.start_s)
        with self._link.turn:  # A cue that has to wait for the line is late.
            given_s = wait_until(movement.start_s)
            self._link.ask(self._request, **movement.model_dump())
        return given_s

    def close(self) -> None:
        self._link.close()
