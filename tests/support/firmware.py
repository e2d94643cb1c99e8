"""The example firmware, compiled once for each process, and the faults that its switches plant."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from hearing_aid_scenarios.new_project import copy_firmware
from support.needs import need

RATE_HZ, BLOCK = 24_000, 32

# Name: (settings, the gates that would name the fault).
AUDIBLE = {
    "louder-howl": ("limit_db_spl=125 ratio=1 gain_db=3", {"howl", "output"}),
    "rare-squeal": ("squeal_db_spl=110", {"howl", "output"}),
    "howl-after-quiet": ("quiet_howl_db=20", {"howl"}),
    "slow-canceller": ("step=0.008", {"howl"}),
    "no-canceller": ("step=0", {"howl"}),
    "high-limiter": ("limit_db_spl=115", {"output"}),
    "no-limiter": ("limit_db_spl=200", {"output"}),
    "bursts": ("burst_db_spl=130", {"output"}),
    "low-limiter": ("limit_db_spl=85", {"gain", "sound"}),
    "overflow": ("overflow_db_spl=94", {"sound"}),
    "late": ("delay_ms=13", {"delay"}),
    "left-2-ms-late": ("delay_ms=2 ear=left", {"delay"}),
    "right-5-ms-late": ("delay_ms=5 ear=right", {"delay"}),
    "left-inverted": ("invert=1 ear=left", {"delay"}),
    "click": ("click_db_spl=100", {"sound"}),
    "right-click": ("click_db_spl=100 ear=right", {"sound"}),
    "crackle": ("crackle_db_spl=88", {"sound", "noise"}),
    "gaps": ("mute_ms=20", {"sound"}),
    "repeated-blocks": ("repeat_ms=12", {"sound"}),
    "hum": ("hum_db_spl=70", {"noise", "sound"}),
    "whine": ("whine_db_spl=60", {"noise", "sound"}),
    "hiss": ("noise_db_spl=41", {"noise"}),
    "left-hiss": ("hiss_db_spl=62 ear=left", {"noise"}),
    "pumping": ("pump_db=3", {"sound"}),
    "clipping": ("clip_db_spl=86", {"sound"}),
    "warble": ("warble_ms=0.6", {"sound"}),
    "slow-attack": ("attack_ms=50", {"sound", "output"}),
    "slow-release": ("release_ms=1000", {"sound", "gain"}),
    "shallow-alpha": ("alpha_db=10 alpha_ms=1000", {"alpha"}),
    "short-alpha": ("alpha_db=30 alpha_ms=150", {"alpha"}),
    "louder": ("gain_db=4", {"gain"}),
    "softer": ("gain_db=-4", {"gain"}),
    "right-softer": ("gain_db=-6 ear=right", {"gain"}),
    "dull": ("treble_db=-8", {"gain"}),
    "boomy": ("bass_db=8", {"gain"}),
    "dead-band": ("dead_band_hz=2500", {"gain"}),
    "narrow-band": ("cut_above_hz=4000", {"gain"}),
    "no-compression": ("ratio=1", {"gain", "output"}),
    "eager-noise-reduction": ("noise_reduction_db=15", {"gain", "sound"}),
    "noise-gate": ("gate_db_spl=52", {"gain", "sound"}),
    "fading": ("fade_db_per_s=0.8", {"gain"}),
    "echo": ("echo_ms=40", {"sound"}),
    "dead-zone": ("dead_zone_db_spl=70", {"sound"}),
    "second-harmonic": ("square=0.2", {"sound"}),
    "eight-bits": ("bits=8", {"sound", "noise"}),
    "aliasing": ("hold=4", {"sound"}),
    "buzz": ("buzz=0.5", {"sound"}),
    "power-on-thump": ("thump_db_spl=100", {"sound", "output"}),
    "slow-power-on": ("wake_s=1.5", {"sound", "gain"}),
    "pop-on-request": ("pop_db_spl=100", {"sound", "output"}),
}
# The same for the built-in aid. Name: (its `simulated` table, the gates that would name the fault).
AUDIBLE_BUILT_IN = {
    "louder-howl": ({"headroom_db": 53}, {"howl", "output"}),
    "rare-squeal": ({"faults": {"squeal_db_spl": 110, "squeal_share": 0.18}}, {"howl", "output"}),
    "high-limiter": ({"headroom_db": 43}, {"output"}),
    "bursts": ({"faults": {"burst_db_spl": 130}}, {"output"}),
    "overflow": ({"faults": {"overflow_db_spl": 94}}, {"sound"}),
    "late": ({"delay_ms": 20}, {"delay"}),
    "left-2-ms-late": ({"faults": {"delay_ms": 2, "ears": ["left"]}}, {"delay"}),
    "right-inverted": ({"faults": {"invert": True, "ears": ["right"]}}, {"delay"}),
    "click": ({"faults": {"click_db_spl": 100}}, {"sound"}),
    "gaps": ({"faults": {"mute_ms": 20}}, {"sound"}),
    "repeated-blocks": ({"faults": {"repeat_ms": 12}}, {"sound"}),
    "hum": ({"faults": {"hum_db_spl": 70}}, {"noise", "sound"}),
    "hiss": ({"microphone_noise_db_spl": 40}, {"noise"}),
    "pumping": ({"faults": {"pump_db": 3}}, {"sound"}),
    "clipping": ({"faults": {"clip_db_spl": 86}}, {"sound"}),
    "warble": ({"faults": {"warble_ms": 0.6}}, {"sound"}),
    "slow-attack": ({"attack_ms": 50}, {"sound", "output"}),
    "louder": ({"gain_db": 4}, {"gain"}),
    "softer": ({"gain_db": -3}, {"gain"}),
    "slow-power-on": ({"power_on_ms": 2000}, {"sound"}),
    "diverges-a-little": ({"canceller": {"step": 0.06, "restraint": 0.01}}, {"howl", "output", "sound"}),
    "diverges": ({"canceller": {"step": 0.2, "restraint": 0.001}}, {"howl", "output", "sound"}),
}
FATAL = {"crash": "crash_s=4", "hang": "hang_s=4", "nan": "nan_s=4"}
NARROW = {
    "diverges-on-a-loud-tone": "diverge_hz=1400",
    "aliases-a-loud-high-tone": "alias_hz=5200",
    "hole-in-the-gain-table": "gap_db_spl=73",
    "stalls-on-a-rhythm": "stall_hz=9",
    "forgets-a-long-hold": "forget_s=2.2",
}
HARMLESS = "gain_db=0.3"
ERRATIC = "shift_hz=0 noise_reduction_db=0 step=0.06 gain_db=6"  # It rings on held notes, anew each time.


@cache
def example_library(*compiler_options):
    """Return the path of the example, built as a user builds it."""
    need(shutil.which("cc"), "a C compiler")
    folder = Path(tempfile.mkdtemp(prefix="firmware-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy_firmware(folder)
    subprocess.run([sys.executable, folder / "firmware" / "build.py", *compiler_options], check=True)
    return folder / "build" / "aid.so"


def aid_table(name, settings="", baseline=None, library=None):
    """Return the lines of hearing-aid.toml for an aid that is the example with these settings."""
    return f"""
[aids.{name}]
audiogram = "N3"
{f'baseline = "{baseline}"' if baseline else ""}

[aids.{name}.build]
library = "{(library or example_library()).as_posix()}"
rate_hz = {RATE_HZ}
block = {BLOCK}
settings = "{settings}"
"""
