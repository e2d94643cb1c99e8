"""xdist: a rig for each worker, and a line over which its takes reach the controller as they finish.

Workers on this PC use the same line as remote ones. So the controller alone writes the run folder, and
the workers of a killed pytest cannot write into a run that is being resumed.
"""

import shutil
import tempfile
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing
from hearing_aid.files.schema import Schema
from hearing_aid.records.folder import item_folder
from hearing_aid.records.run import ModelRecord, RigRecord, RunRecord
from hearing_aid.runs.link import RunStart
from hearing_aid.runs.locks import is_free
from hearing_aid.runs.writer import RunWriter


class WorkerSetup(Schema):
    """What a worker cannot know from the options."""

    seed: int
    replayed: RunRecord | None
    planned_earlier: tuple[str, ...]
    run_folder: str = ""
    rig: str | None = None
    """From the worker's `--tx ...//rig=NAME`. Without it, the worker takes the first rig that is free."""


class Distributing:
    def __init__(self, writer: RunWriter, setup: WorkerSetup) -> None:
        self._writer, self._setup = writer, setup

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Start no more workers on this PC than it has free rigs."""
        config, plan = session.config, self._writer.plan
        if config.option.dist == "each":
            raise pytest.UsageError("A run has each scenario once, so --dist=each cannot be used.")
        if plan.simulated or plan.replayed or not config.option.numprocesses:
            return
        free = sum(is_free(plan.project.rig(name)) for name in plan.rigs)
        spare = len(config.option.tx) - max(free, 1)
        if spare > 0:
            del config.option.tx[-spare:]
            if terminal := config.pluginmanager.get_plugin("terminalreporter"):
                terminal.write_line(
                    f"hearing-aid: {spare} of the workers are not started, for lack of free rigs."
                )

    def pytest_configure_node(self, node: Any) -> None:
        line = node.gateway.newchannel()
        line.setcallback(partial(self._answer, line))
        setup = self._setup.model_copy(
            update={"run_folder": str(self._writer.folder), "rig": node.gateway.spec.rig}
        )
        node.workerinput["hearing_aid"] = {"line": line, "setup": setup.model_dump_json()}

    def _answer(self, line: Any, request: tuple[str, Any]) -> None:
        """Answer on execnet's thread. It keeps messages in order, so takes come before their report."""
        writer, (verb, argument) = self._writer, request
        handlers: dict[str, Any] = {
            "begin": lambda text: writer.begin(RunStart.model_validate_json(text)),
            "add_rig": lambda text: writer.add_rig(RigRecord.model_validate_json(text)),
            "set_model": lambda text: writer.set_model(ModelRecord.model_validate_json(text)),
            "fetch": lambda item: _pack(writer.folder, _take_files(writer.folder, item)),
            "publish": partial(_unpack, writer.folder),
        }
        try:
            line.send((None, handlers[verb](argument)))
        except HearingAidError as error:
            line.send((str(error), None))
        except OSError as error:
            line.send((f"[disk] On the controller: {error}", None))


class RemoteLink:
    """A worker's RunLink. Its folder is scratch space, and holds one item at a time."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.setup = WorkerSetup.model_validate_json(given["setup"])
        self.run_folder = Path(self.setup.run_folder)
        self.folder = Path(tempfile.mkdtemp(prefix="hearing-aid-"))
        self._line = given["line"]
        self._one_at_a_time = threading.Lock()

    def begin(self, start: RunStart) -> list[str]:
        return self._ask("begin", start.model_dump_json())

    def add_rig(self, rig: RigRecord) -> None:
        self._ask("add_rig", rig.model_dump_json())

    def set_model(self, model: ModelRecord) -> None:
        self._ask("set_model", model.model_dump_json())

    def fetch(self, item: str) -> None:
        self.close()
        _unpack(self.folder, self._ask("fetch", item))

    def publish(self, paths: Sequence[str]) -> None:
        self._ask("publish", _pack(self.folder, paths))

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _ask(self, verb: str, argument: object) -> Any:
        with self._one_at_a_time:
            self._line.send((verb, argument))
            error, result = self._line.receive()
        if error:
            raise HearingAidError(error)
        return result


def _take_files(folder: Path, item: str) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in (folder / item_folder(item)).glob("repeat-*")]


def _pack(folder: Path, paths: Sequence[str]) -> list[tuple[str, bytes]]:
    return [(path, (folder / path).read_bytes()) for path in paths]


def _unpack(folder: Path, files: list[tuple[str, bytes]]) -> None:
    for path, content in files:
        with replacing(folder / path) as partial_path:
            partial_path.write_bytes(content)
