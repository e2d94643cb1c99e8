"""Programs, terminals and shared folders, which need care to work on Windows as they do elsewhere."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hearing_aid.errors import HearingAidError

WINDOWS = os.name == "nt"
_BATCH_ENDINGS = (".bat", ".cmd")
_ENDINGS = (".com", ".exe", *_BATCH_ENDINGS)


def find_program(name: str, root: Path) -> Path | None:
    """Look in the project's folder, and for a bare name also on the PATH."""
    folders = ["", *os.get_exec_path()] if Path(name).name == name else [""]
    names = [name]
    if WINDOWS and not name.lower().endswith(_ENDINGS):
        # A file with no ending is usually the script for Linux. One with another ending may be a program.
        names = [name + ending for ending in _ENDINGS] + (names if Path(name).suffix else [])
    paths = (root.absolute() / folder / one for folder in folders for one in names)
    return next((path for path in paths if os.access(path, os.X_OK) and path.is_file()), None)


def command_line(program: Path, arguments: Sequence[str], root: Path) -> list[str] | str:
    """Return what `subprocess.Popen` needs to run the program in `root`, with each argument as plain text."""
    words = [str(program), *arguments]
    if not (WINDOWS and program.suffix.lower() in _BATCH_ENDINGS):
        return words
    # Windows runs a batch file through cmd.exe, which reads &, |, <, > and ^ as commands unless quoted.
    line = " ".join(map(_quoted_for_cmd, words))
    if line.count("%") > 1 or re.search(r"[%\r\n]", "".join(arguments)):
        raise HearingAidError(f"cmd.exe may alter a percent sign or a line break, as in {line!r}.")
    if is_network_path(root.absolute()):
        raise HearingAidError(f"cmd.exe cannot work in the network folder {root}. Map it to a drive letter.")
    return f'"{os.environ["SYSTEMROOT"]}\\System32\\cmd.exe" /d /v:off /s /c "{line}"'


def is_network_path(path: Path) -> bool:
    return path.drive.startswith("\\\\")


def _quoted_for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w+\-./:@\\]+", word):
        return word
    # The program that the batch file calls would take a backslash before a quote for an escape.
    return '"' + re.sub(r'(\\+)("|$)', r"\1\1\2", word).replace('"', '""') + '"'


def kill_with_children(pid: int) -> None:
    """Kill a process and all that it started. A script's flasher or robot would otherwise carry on."""
    import psutil  # Every command imports this module, and few need to kill.

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


def someone_can_answer() -> bool:
    """Return True if standard input is a terminal. On Windows, `isatty` is also true for NUL, as in a job."""
    if sys.platform == "win32" and sys.stdin.isatty():
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return sys.stdin.isatty()


def share_folder(folder: Path) -> None:
    """Let every user of this PC write to the folder, and to the files that are made in it."""
    folder.chmod(0o777)
    if WINDOWS:  # There, chmod leaves the access list as it is. S-1-5-11 is "Authenticated Users".
        icacls = Path(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
        grant = [str(icacls), str(folder), "/grant", "*S-1-5-11:(OI)(CI)M"]
        subprocess.run(grant, stdin=subprocess.DEVNULL, capture_output=True)
