"""The example firmware: C sources with their build script, and a project that tests the build."""

from pathlib import Path

SOURCE = Path(__file__).with_name("source")
CONFIG = Path(__file__).with_name("hearing-aid.toml")
