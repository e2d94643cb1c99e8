"""The built-in scenarios with their audio, and the demo project."""

from pathlib import Path

BUILT_IN = Path(__file__).with_name("built_in")
DEMO = Path(__file__).with_name("demo")
FROZEN_SET = Path(__file__).with_name("frozen_set")

SPEECH = sorted(BUILT_IN.glob("audio/speech-*.flac"))
NOISES = [
    BUILT_IN / "audio" / f"{name}.flac"
    for name in ("babble", "birdsong", "dishes", "kettle", "music", "traffic")
]
