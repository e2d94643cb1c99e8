"""A sound card with a simulated bench behind it: a JACK server, and fake_aid.py as its client `card`.

In a test:

    with VirtualCard("rig0") as card:
        card.write_calibration(project)              # exact, and quicker than `rig calibrate`
        config += card.rig_toml()                    # [rigs.bench], with command drivers for aid and hand
        card.set(design={"gain_db": 20})             # every key not given goes back to DEFAULTS
        card.set(fault="block-dropped", at_s=0.6)    # from 0.6 s after the next sound begins

By hand, `python tests/support/virtual_card.py rig0 serve` runs it until Ctrl-C. In another terminal,
`... rig0 change calibrator=left` or `aids=out` or `muted=left,right` or `fault=swapped` does what a person
at the bench would do, and `... rig0 change calibrator=` undoes it. fake_aid.py has the faults.

A machine has eight slots for JACK servers, and a killed server keeps its own: use the names rig0 to rig3.
The module imports little, since the command drivers run it.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RATE_HZ = 48_000
PERIOD = 2048
LATENCY_S = (PERIOD + 4096) / RATE_HZ
OUTPUT_PA = 6.3
FULL_SCALE_PA = {"left": 200.0, "right": 160.0, "reference_microphone": 20.0, "loopback": OUTPUT_PA}
DEFAULTS = {
    "design": {},  # keys of AidDesign
    "audiograms": ["N3", "N3"],
    "firmware": "2.0",
    "fault": None,
    "at_s": None,
    "for_s": 1e9,
    "aids": "in",
    "calibrator": None,
    "muted": [],
    "volume_db": 0,
    "movements": [],
}
TASKS = {
    "on the left ear": {"calibrator": "left"},
    "on the right ear": {"calibrator": "right"},
    "on the reference microphone": {"calibrator": "reference_microphone"},
    "calibrator off": {"calibrator": None},
    "open, with no aid": {"aids": "out"},
    "switched off": {"aids": "in", "muted": ["left", "right"]},
}


class VirtualCard:
    client = "support.fake_aid"

    def __init__(self, server):
        self.server = server
        self.folder = Path(tempfile.gettempdir()) / f"hearing-aid-virtual-card-{server}"
        self.environment = {"JACK_DEFAULT_SERVER": server, "JACK_NO_START_SERVER": "1"}
        self.jackd = self.aid = None

    def __enter__(self):
        from filelock import FileLock

        from support.needs import need

        need(shutil.which("jackd"), "jackd2 and libportaudio2")
        self.folder.mkdir(exist_ok=True)
        self._in_use = FileLock(self.folder / "in-use")
        self._in_use.acquire()
        self.set()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._in_use.release()

    def start(self):
        from hearing_aid.rigs.card import connecting

        quiet = {"stderr": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        environment = (
            os.environ | self.environment | {"JACK_NO_AUDIO_RESERVATION": "1", "OMP_NUM_THREADS": "1"}
        )
        server = f"jackd -n {self.server} -r -S -t 2000 -d dummy -r {RATE_HZ} -p {PERIOD} -C 0 -P 0"
        with connecting():
            self.jackd = subprocess.Popen(server.split(), env=environment, **quiet)
            while subprocess.run(["jack_lsp"], env=environment, **quiet).returncode:
                assert self.jackd.poll() is None, f"`{server}` ended"
                time.sleep(0.05)
            aid = [
                sys.executable,
                "-m",
                self.client,
                self.server,
                self.folder / "state",
            ]
            self.aid = subprocess.Popen(
                aid, env=environment, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE
            )
            with self.aid.stdout:
                assert b"ready\n" in self.aid.stdout, "the fake aid ended"

    def stop(self):
        for process in filter(None, (self.aid, self.jackd)):
            process.terminate()
            try:
                process.wait(3)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    @property
    def state(self):
        return json.loads((self.folder / "state").read_text())

    @property
    def blocks_sounded(self):
        """How many periods held sound for the loudspeaker since the card came up."""
        return (self.folder / "sounded").stat().st_size

    def set(self, **state):
        """Start over with fresh aids."""
        self._write(DEFAULTS | state | {"serial": time.time_ns()})

    def change(self, **changes):
        import fcntl

        with (self.folder / "changing").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            state = self.state
            self._write(
                state | {key: new(state[key]) if callable(new) else new for key, new in changes.items()}
            )

    def do_task(self, prompt, forgets=None):
        """Do at the bench what `rig calibrate` or `rig check` asks for."""
        for words, changes in TASKS.items():
            if words in prompt and words != forgets:
                self.change(**changes)
        if prompt.startswith("Move nothing"):
            self.change(muted=re.findall(r"(\w+) aid off", prompt))

    def _write(self, state):
        assert state.keys() == DEFAULTS.keys() | {"serial"}, f"the keys are {list(DEFAULTS)}"
        (self.folder / "next").write_text(json.dumps(state))
        (self.folder / "next").replace(self.folder / "state")

    def rig_toml(self, name="bench", witnesses=True, keys=""):
        """`keys` go into the rig's own table."""

        def command(*arguments):
            return json.dumps([sys.executable, "-S", __file__, self.server, *arguments])

        return f"""
[rigs.{name}]
{keys}

[rigs.{name}.card]
host_api = "JACK"
name = "card"
environment = {{ JACK_DEFAULT_SERVER = "{self.server}", JACK_NO_START_SERVER = "1" }}
{"reference_microphone = 3" if witnesses else ""}
{"loopback = 4" if witnesses else ""}

[rigs.{name}.aid_control]
driver = "command"
settle_s = 0
version = {command("version")}
volume = {command("change", "volume_db={volume_db}")}
mute = {command("mute", "{ear}")}
unmute = {command("unmute", "{ear}")}

[rigs.{name}.movement]
driver = "command"
objects = ["hand", "phone", "hat"]
move = {command("move", "{object}", "{ear}", "{travel_s}", "{hold_s}")}
"""

    def settings(self, witnesses=True, keys=""):
        import tomllib

        from hearing_aid.project.rigs import RigSettings

        return RigSettings(**tomllib.loads(self.rig_toml("bench", witnesses, keys))["rigs"]["bench"])

    def write_calibration(self, root, name="bench", witnesses=True, days=30):
        from datetime import UTC, datetime, timedelta

        from hearing_aid.files import write_text
        from hearing_aid.project.fitting import Fitting
        from hearing_aid.rigs.calibration import Calibration, calibration_path
        from hearing_aid.rigs.simulated import Simulator

        settings, now = self.settings(witnesses), datetime.now(UTC)
        calibration = Calibration(
            made=now,
            expires=now + timedelta(days=days),
            card=settings.card,
            full_scale_pa=FULL_SCALE_PA,
            output_pa=OUTPUT_PA,
            equaliser_db=(),
            unaided_db=Simulator(Fitting.of("N3")).unaided_db,
            latency_s=LATENCY_S,
        )
        write_text(calibration_path(name, settings, root), calibration.model_dump_json())
        return calibration


def _typed(key, text):
    if key in ("muted", "audiograms"):
        return text.split(",") if text else []
    if key in ("design", "at_s", "for_s", "volume_db"):
        return json.loads(text or "null")
    return text or None


def main(server, verb, *arguments):
    card = VirtualCard(server)
    if verb == "serve":
        sys.path.append(str(Path(__file__).parents[1]))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with card:
            print(f"The card is up. Where you use it: export JACK_DEFAULT_SERVER={server}", flush=True)
            try:
                card.jackd.wait()
            except KeyboardInterrupt:
                return
    elif verb == "version":
        print(card.state["firmware"])
    elif verb in ("mute", "unmute"):
        ear = set(arguments)
        card.change(muted=lambda muted: list(ear.union(muted) if verb == "mute" else set(muted) - ear))
    elif verb == "move":
        movement = dict(zip(("object", "ear", "travel_s", "hold_s"), arguments, strict=True))
        card.change(movements=lambda before: [*before, movement])
    else:
        card.change(**{key: _typed(key, text) for key, text in (pair.split("=", 1) for pair in arguments)})


if __name__ == "__main__":
    main(*sys.argv[1:])
