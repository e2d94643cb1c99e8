"""Every reason for which a take or a rig check is invalid, with what to look at."""

from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.records.run import Problem

REMEDIES = {
    "silent": "Check the aid's battery, the ear's cable and power, and that the input is not muted. "
    "On Windows, allow microphone access in the privacy settings.",
    "not-amplified": "Check that the aid is switched on, has a battery and sits in the ear.",
    "aid-stopped": "Check the battery and its contacts, and look for a reboot in the firmware's log.",
    "delay-jumped": "The rig was cleared. Look for a buffer in the firmware that overruns or runs dry.",
    "garbled": "The rig was cleared. Listen to the take, and look for the fault in the firmware.",
    "wired-through": "Remove the cable or the mixer route from the card's output to this input.",
    "duplicated-ears": "Check the input channels, and turn off mono mixing and audio enhancements.",
    "swapped-ears": "Swap the ears' cables or the aids, or `left` and `right` in the card's table.",
    "wrong-stimulus": "Check that the loudspeaker is on, and that nothing else plays through it.",
    "wrong-level": "Set the amplifier and the card's gain as they were, or calibrate again.",
    "dropout": "Close other programs, turn off USB power saving, or raise `buffer_ms` and calibrate again.",
    "cut": "Run `hearing-aid rig check`: the card's latency may have grown since calibration.",
    "non-finite": "Check the card's driver and any processing between it and this program.",
    "clipped": "Lower the input gain and calibrate again.",
    "room-noise": "Close the booth, and stop what makes the noise.",
    "drift": "Play and record on one card, or give the cards one clock.",
    "crosstalk": "Separate the ears' cables, and turn off audio enhancements and monitor mixes.",
    "noisy": "Quieten the room, look for hum, or raise the input gain and calibrate again.",
    "non-linear": "Turn off limiters, automatic gain and noise suppression; check the amplifier.",
    "card-missing": "Plug it in, close programs that use it, and compare with `hearing-aid rig list`. "
    "Over Remote Desktop, leave the sound on the remote PC.",
    "card-ambiguous": "Give the card's full name, as `hearing-aid rig list` prints it.",
    "card-busy": "Close programs that use it. On Windows, error -9999 also means that microphone access is "
    "off in the privacy settings.",
    "card-unsuitable": "Set a rate and channels that `hearing-aid rig list` shows. On Windows, more than two "
    "inputs may need ASIO.",
    "exclusive-refused": "WASAPI gives this error for any refusal of exclusive mode. In the sound settings "
    'of input and output, tick "Allow applications to take exclusive control of this device", and check '
    "`rate_hz`. Or set `exclusive = false`.",
    "card-stalled": "Check the card's cable and the audio server.",
    "driver-failed": "Run the request by hand, and check the rig's driver table.",
    "driver-hung": "Check the programmer's or robot's cable and power, or raise `timeout_s`.",
    "unattended": "Run from a terminal, or give the rig a command or serial driver.",
    "wrong-firmware": "Flash the right firmware, or set `firmware` in the aid's table.",
    "no-movement": "Give the rig a `movement` table that lists this object, or use another rig.",
    "no-action": "Give the rig a driver with this request, and the aid a `program` to return to.",
    "no-microphone": "Put one beside the aid, name its input as `reference_microphone`, and calibrate again.",
    "no-ear": "Check `ears` in the tables of the rig and the aid, or use another rig.",
    "not-fitted": "Give all of the aid's fittings this key, or none of them.",
    "late-cue": "Close other programs, and leave time between movements, and between requests to the aids.",
    "uncalibrated": "Run `hearing-aid rig calibrate`.",
    "calibration-expired": "Run `hearing-aid rig calibrate`.",
    "too-loud": "Lower the scenario's level. The built-in ones follow the rig's `max_level_db_spl`.",
    "not-simulated": "Give the aid a `build` or a `simulated` table, or name a real rig.",
    "unserved": "Check the build's `settings`, and what it does with requests (docs/firmware.md).",
    "crash": "Build it with a debugger's symbols or a sanitiser, and run this test again.",
}


def problem(code: str, message: str, ear: Ear | None = None, *, proven: bool = False) -> Problem:
    return Problem(code=code, message=message, remedy=REMEDIES[code], ear=ear, proven_rig_fault=proven)


class RigError(HearingAidError):
    """The rig could not do what was asked."""

    def __init__(self, code: str, message: str, *, proven: bool = False) -> None:
        self.problem = problem(code, message, proven=proven)
        super().__init__(f"{message} {self.problem.remedy}")
