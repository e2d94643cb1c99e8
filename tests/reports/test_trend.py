from datetime import timedelta

import pytest

from hearing_aid.records.folder import write_run
from hearing_aid.records.run import Identity
from hearing_aid_reports.regressions import Regression, Result, latest_regression
from hearing_aid_reports.trend import find_runs, write_trend
from support import stored_runs as made

VERDICTS = {"p": "passed", "f": "failed", "i": "invalid", "m": "missing"}


def night(home, number, howl_percent, build=None, name=None, **fields):
    """With a `howl_percent` of None, the scenario `speech` is not run."""
    items = [] if howl_percent is None else [made.scenario(howl_percent=howl_percent)]
    folder = home / (name or f"run-{9 - number}")
    firmware = f"build-{number if build is None else build}"
    return made.store(folder, *items, made.scenario(name="alarm"), night=number, firmware=firmware, **fields)


@pytest.fixture
def trend(tmp_path, text_of):
    return lambda: text_of(write_trend(find_runs(tmp_path), tmp_path / "trend.html"))


@pytest.mark.parametrize(
    ("verdicts", "builds", "expected"),
    [
        ("ppip", "abcd", None),
        ("ppff", "abcd", Regression(1, 2, None)),
        ("pimfif", "abcdef", Regression(0, 3, None)),
        ("pfpfip", "abcdef", Regression(2, 3, 5)),
        ("iff", "abc", Regression(None, 1, None)),
        ("ppfp", "abbb", Regression(0, 2, None, also_passed=True)),
    ],
)
def test_the_latest_spell_of_bad_builds_is_marked(verdicts, builds, expected):
    assert latest_regression(builds, [Result(VERDICTS[letter]) for letter in verdicts]) == expected


def test_a_trend_names_the_last_good_and_first_bad_build_and_links_only_to_reports_that_exist(
    visit, command, tmp_path
):
    for number, howl_percent in enumerate([0, 1, 7, 8]):
        night(tmp_path, number, howl_percent)
    (tmp_path / "run-7/index.html").touch()
    assert command("report", tmp_path)[0] == 0
    page = visit(tmp_path / "trend.html")
    first, second = page.locator("tbody tr").nth(0), page.locator("tbody tr").nth(1)
    assert "build-1" in first.locator("td").nth(2).inner_text()
    assert first.locator("a").all_inner_texts() == ["build-2"]
    assert first.locator("a").get_attribute("href") == "run-7/index.html#test-speech"
    assert "never failed" in second.inner_text()
    assert "first bad" in page.locator(".chart").first.text_content()


def test_a_failure_that_was_never_retested_is_not_good_again(tmp_path, trend):
    for number, howl_percent in enumerate([0, 9, None]):
        night(tmp_path, number, howl_percent)
    text = trend()
    assert "Still red speech Last good build-0" in text
    assert "Good again build" not in text


def test_reruns_of_old_builds_move_nothing(tmp_path, trend):
    for number, (build, howl_percent) in enumerate([(0, 0), (1, 9), (2, 9), (0, 0), (2, 9)]):
        night(tmp_path, number, howl_percent, build)
        if number >= 2:
            text = trend()
            assert "First bad build-1 2026-03-02" in text
            assert "Good again build" not in text


def test_builds_that_share_a_version_are_told_apart_by_their_hashes(tmp_path, trend):
    for number, howl_percent in enumerate([0, 9]):
        stand_in = {"stand_in": "the build aid.so", "build_sha256": str(number) * 64}
        identity = Identity(firmware="1.0", source="simulated", **stand_in)
        night(tmp_path, number, howl_percent, simulated=True, rigs=(made.rig(identity=identity),))
    assert "Last good the build aid.so 000000000000 (standing for 1.0)" in trend()


def test_a_pass_against_a_new_baseline_says_so(tmp_path, trend):
    night(tmp_path, 0, 9)
    item = made.scenario()
    item = made.changed(item, baseline=made.changed(item.baseline, sha256="e" * 64))
    made.store(tmp_path / "later", item, night=1, firmware="build-1")
    assert "Good again build-1 2026-03-02 02:00:00 UTC, v2 That was against a new baseline." in trend()


def test_the_firmware_is_not_blamed_in_a_run_whose_detector_failed(tmp_path, trend):
    night(tmp_path, 0, 0)
    run = made.run(made.scenario(howl_percent=9), night=1, firmware="build-1")
    scenario, detector = run.items
    write_run(
        tmp_path / "deaf", made.changed(run, items=(scenario, made.changed(detector, verdict="failed")))
    )
    text = trend()
    assert "No build failed" in text
    assert "failed its gate" in text


def test_shards_do_not_count_beside_their_merge(tmp_path, trend):
    whole = made.run(made.scenario(), made.scenario(name="alarm"))
    write_run(tmp_path / "merged", whole)
    for index, item in enumerate(whole.items):
        started = whole.started + timedelta(seconds=index)
        write_run(tmp_path / f"shard-{index}", made.changed(whole, items=(item,), started=started))
    text = trend()
    assert "of 1 run " in text
    assert text.count("is a shard or a copy of") == 3


def test_a_trend_keeps_unlike_runs_apart_and_names_what_it_left_out(tmp_path, trend):
    night(tmp_path, 0, 0)
    night(tmp_path, 1, 9, aid="v3")
    night(tmp_path, 2, 9, simulated=True)
    night(tmp_path, 3, 9, replay_of="night-0")
    night(tmp_path, 4, 0, name="deeper/down", aid="v2-beta", baseline_aid="v2")
    night(tmp_path, 6, 9, name="bundle/evidence").with_name("SHA256SUMS").touch()
    night(tmp_path, 7, 9, rig_group="other")
    (night(tmp_path, 5, 9, name="damaged") / "run.json").unlink()
    (tmp_path / "damaged/run.json").write_text("{")
    record = night(tmp_path, 8, 0, name="edited") / "run.json"
    record.write_text(record.read_text().replace("build-8", "build-9"))
    _, *lines = trend().split("Trend: ")[1:]
    titles = [line.partition(" Newest")[0] for line in lines]
    assert titles == ["v2 on booths", "v2 on other", "v3 on booths", "v2 on booths (simulated)"]
    assert "of 2 runs" in lines[0]
    assert "No build failed" in lines[0]
    assert all(text in lines[-1] for text in ("is a replay of night-0", "damaged", "edited"))


def test_report_explains_a_folder_with_nothing_to_show(command, tmp_path):
    assert "holds no run" in command("report", tmp_path)[1]
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").write_text('{"format_version": 9}')
    for folder in (tmp_path, tmp_path / "run"):
        code, said = command("report", folder)
        assert code == 1
        assert "format version 9" in said
