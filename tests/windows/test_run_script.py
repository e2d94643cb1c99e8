"""run.py, with stand-ins for pip and venv."""

import importlib.util
import shutil
from types import SimpleNamespace

import pytest

from support.needs import CHECKOUT


@pytest.fixture
def script(tmp_path):
    for name in ("run.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(CHECKOUT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    script.commands, script.failing, script.WINDOWS = [], (), False

    def call(command, **_):
        script.commands.append(line := " ".join(command))
        return int(any(words in line for words in script.failing))

    def exit_with(message):
        raise SystemExit(message)

    script.subprocess = SimpleNamespace(call=call, DEVNULL=None)
    script.venv = SimpleNamespace(create=lambda *_, **__: None)
    terminal = SimpleNamespace(isatty=lambda: True)
    script.sys = SimpleNamespace(platform="linux", version_info=(3, 15), stdin=terminal, exit=exit_with)
    return script


def test_it_says_what_it_downloads_shows_progress_and_prefers_the_cpu_build(script, tmp_path, capsys):
    script.failing = ["--no-index"]
    script.install(tmp_path, "python")
    assert "GB" in capsys.readouterr().out
    *_, torch, project = script.commands
    assert torch.endswith("+cpu")
    assert "--quiet" not in torch + project


@pytest.mark.parametrize("answer", ["", "y"])
def test_cuda_is_downloaded_only_after_asking(script, tmp_path, capsys, answer):
    script.failing, script.input = ["torch=="], lambda _: answer
    if answer:
        script.install(tmp_path, "python")
    else:
        with pytest.raises(SystemExit):
            script.install(tmp_path, "python")
    assert "PIP_EXTRA_INDEX_URL" in capsys.readouterr().out
    assert (".[test]" in script.commands[-1]) == bool(answer)


@pytest.mark.parametrize("version", [(3, 14), (3, 16)])
def test_a_python_with_no_packages_is_refused_at_once(script, tmp_path, version):
    script.sys.version_info = version
    with pytest.raises(SystemExit, match=r"3\.15"):
        script.install(tmp_path, "python")
    assert script.commands == []


def test_an_environment_of_an_older_python_is_named_and_left_alone(script, tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("version = 3.11.7\n")
    with pytest.raises(SystemExit, match="Move or delete"):
        script.install(tmp_path, "python")
    assert script.commands == []


def test_a_missing_runtime_is_named_and_the_install_is_not_marked_complete(script, tmp_path):
    script.WINDOWS, script.sys.platform, script.failing = True, "win32", ["import torch"]
    with pytest.raises(SystemExit, match=r"Visual C\+\+"):
        script.install(tmp_path, "python")
    assert not (tmp_path / "installed.txt").exists()


def test_a_clone_with_a_long_path_installs_into_a_short_one(script, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", "C:/Users/lab/AppData/Local")
    script.WINDOWS, script.ROOT = True, tmp_path / ("deep" * 17)
    assert len(str(script.venv_folder())) <= script.LONGEST_ROOT
