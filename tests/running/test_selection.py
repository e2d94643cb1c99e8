"""What is planned, and the requirements that the record lists, depend on no selection."""

import pytest

from support.lab import SCENARIOS, SUITE, Lab

CONFTEST = """
import os
import pytest

@pytest.fixture
def loud(hearing_aid):
    return hearing_aid

@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items):
    if os.path.exists("drop"):
        items[:] = [item for item in reversed(items) if item.name == "test_a"]
    yield
"""
FILES = {
    "tests/conftest.py": CONFTEST,
    "tests/test_lab.py": """
        import pytest

        @pytest.mark.requirement("FB-1")
        def test_a(hearing_aid):
            pass

        @pytest.mark.requirement("FB-12")
        def test_b(hearing_aid):
            assert False

        class TestSome:
            @pytest.mark.parametrize("n", [1, 2])
            def test_c(self, hearing_aid, n):
                pass

        @pytest.mark.long
        @pytest.mark.requirement("FB-3")
        def test_sweep(hearing_aid):
            pass
    """,
    "tests/deep/test_wrapped.py": """
        import pytest

        @pytest.mark.requirement("FB-4")
        def test_d(loud):
            pass
    """,
    "tests/deep/test_used.py": "import pytest\n@pytest.mark.usefixtures('loud')\ndef test_e():\n    pass",
    "tests/auto/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef always(loud):\n    pass",
    "tests/auto/test_auto.py": "def test_f():\n    pass",
    "tests/bases.py": "class Base:\n    def test_g(self, loud):\n        pass",
    "tests/test_heir.py": "import bases\nclass TestHeir(bases.Base):\n    pass",
    "tests/test_ordinary.py": "import hearing_aid\ndef test_ordinary():\n    pass",
    ".old/test_old.py": "def test_old(hearing_aid):\n    pass",
    "scenarios/sweep.toml": 'audio = "hiss.flac"\ntags = "long"\nrequirements = "FB-2"',
}
CUSTOM = {
    "tests/auto/test_auto.py::test_f": (),
    "tests/deep/test_used.py::test_e": (),
    "tests/deep/test_wrapped.py::test_d": ("FB-4",),
    "tests/test_heir.py::TestHeir::test_g": (),
    "tests/test_lab.py::TestSome::test_c[1]": (),
    "tests/test_lab.py::TestSome::test_c[2]": (),
    "tests/test_lab.py::test_a": ("FB-1",),
    "tests/test_lab.py::test_b": ("FB-12",),
}
PLANNED = (*SCENARIOS, *CUSTOM, "detector", "pooled")
REQUIREMENTS = (
    dict.fromkeys(SUITE, ())
    | CUSTOM
    | {"hiss": ("FB-1",), "sweep": ("FB-2",), "tests/test_lab.py::test_sweep": ("FB-3",)}
)
ONE_TEST = "def test_a(hearing_aid):\n    pass"


@pytest.fixture
def project(lab):
    for name, text in FILES.items():
        lab.write(name, text)
    return lab


@pytest.mark.parametrize(
    ("arguments", "cwd"),
    [
        (["tests/test_lab.py::test_a"], ""),
        (["tests/test_lab.py::TestSome::test_c[2]"], ""),
        (["hearing-aid.toml::detector"], ""),
        (["--ignore=tests", "-k", "detector"], ""),
        (["--ignore-glob=*d.py", "--deselect=hearing-aid.toml", "-k", "not test_b"], ""),
        (["-m", "detector"], "scenarios"),
        (["test_wrapped.py"], "tests/deep"),
    ],
)
def test_no_selection_changes_the_plan_or_the_requirements(project, arguments, cwd):
    result = project.pytest(*arguments, cwd=cwd)
    assert (result.code, result.run.verdict) == (0, "incomplete"), result.text
    assert (result.run.planned, result.run.requirements) == (PLANNED, REQUIREMENTS)


def test_last_failed_stepwise_and_hooks_do_not_change_the_plan(project):
    assert project.pytest("--sw", "-k", "test_").run.planned == PLANNED
    for option in ("--lf", "--sw"):
        result = project.pytest(option, "-k", "test_")
        assert (list(result.outcomes), result.run.planned) == (["test_b"], PLANNED)
    project.write("drop", "")
    result = project.pytest()
    assert (list(result.outcomes), result.run.planned) == (["test_a"], PLANNED)


def test_a_requirement_selects_its_own_tests_and_opt_in_ones(project):
    result = project.pytest("--hearing-aid-requirement=FB-1", "--hearing-aid-requirement=FB-3")
    assert set(result.outcomes) == {"hiss", "test_a", "test_sweep"}


def test_an_ignored_file_is_imported_only_if_it_may_use_the_aid(lab):
    lab.write("conftest.py", "collect_ignore_glob = ['test_*.py']")
    lab.write("test_flash.py", "open('flashed', 'w').close()")
    lab.write("test_broken.py", f"import nothing_of_the_kind\n{ONE_TEST}")
    lab.write("test_unparsed.py", "def test_a(hearing_aid:")
    run = lab.pytest("-k", "detector").run
    assert set(run.planned) - set(SUITE) == {"test_broken.py", "test_unparsed.py"}
    assert not (lab.root / "flashed").exists()


def test_a_folder_that_skips_itself_is_no_pass(lab):
    lab.write("more/conftest.py", "import pytest\npytest.importorskip('nothing_of_the_kind')")
    lab.write("more/test_lab.py", ONE_TEST)
    result = lab.pytest("-k", "detector")
    assert (result.code, result.outcomes["run"]) == (1, "error")
    assert "more/test_lab.py" in result.run.missing


def test_a_conftest_that_pytest_did_not_load_is_refused(project):
    result = project.pytest("--noconftest")
    assert (result.code, result.folder.exists()) == (pytest.ExitCode.USAGE_ERROR, False)
    assert "pytest did not load it" in result.text


def test_a_bad_expression_begins_no_run(lab):
    result = lab.pytest("-k", "hiss and")
    assert (result.code, result.folder.exists()) == (pytest.ExitCode.USAGE_ERROR, False)


def test_a_project_is_complete_through_a_link(lab, tmp_path):
    lab.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--only-once')")
    Lab(tmp_path).write("elsewhere/test_linked.py", ONE_TEST)
    (lab.root / "tests").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "alias").symlink_to(lab.root)
    result = lab.pytest(tmp_path / "alias")
    assert (result.code, result.run.verdict) == (0, "passed"), result.text
    assert set(result.items) == {*SUITE, "tests/test_linked.py::test_a"}
    assert lab.pytest(tmp_path / "alias" / "hearing-aid.toml::detector").run.planned == result.run.planned


def test_a_custom_tests_rerun_command_works_below_the_rootdir(lab):
    (lab.root / "pytest.ini").rename(lab.root.parent / "pytest.ini")
    lab.write("tests/test_lab.py", ONE_TEST)
    (item,) = lab.pytest("-k", "test_a", lab.root, cwd="..").run.items
    again = lab.pytest(*item.rerun[1:])
    assert (again.code, list(again.items)) == (0, ["tests/test_lab.py::test_a"])
