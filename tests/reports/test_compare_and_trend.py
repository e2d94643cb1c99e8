import pytest

from hearing_aid.records.run import Conditions
from hearing_aid_reports.trend import Regression, latest_regression
from support import stored_runs as made

VERDICTS = {"p": "passed", "f": "failed", "i": "invalid", "m": "missing"}


def night(home, number, howl_percent, name=None, **fields):
    items = made.scenario(howl_percent=howl_percent), made.scenario(name="alarm")
    return made.store(
        home / (name or f"run-{9 - number}"), *items, night=number, firmware=f"build-{number}", **fields
    )


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        ("ppip", None),
        ("ppff", Regression(1, 2, None)),
        ("pimfif", Regression(0, 3, None)),
        ("pfpfip", Regression(2, 3, 5)),
        ("iff", Regression(None, 1, None)),
    ],
)
def test_the_latest_spell_of_failures_is_marked(nights, expected):
    assert latest_regression([VERDICTS[letter] for letter in nights]) == expected


def test_a_trend_names_the_last_good_and_first_bad_build(visit, command, tmp_path):
    for number, howl_percent in enumerate([0, 1, 7, 8]):
        night(tmp_path, number, howl_percent)
    assert command("report", tmp_path)[0] == 0
    page = visit(tmp_path / "trend.html")
    first, second = page.locator("tbody tr").nth(0), page.locator("tbody tr").nth(1)
    assert first.locator("a").all_inner_texts() == ["build-1", "build-2"]
    assert first.locator("a").last.get_attribute("href") == "run-7/index.html#test-speech"
    assert "never failed" in second.inner_text()
    assert "first bad" in page.locator(".chart").first.text_content()


def test_a_trend_keeps_unlike_runs_apart_and_names_what_it_left_out(visit, command, tmp_path):
    night(tmp_path, 0, 0)
    night(tmp_path, 1, 9, aid="v3")
    night(tmp_path, 2, 9, simulated=True)
    night(tmp_path, 3, 9, replay_of="night-0")
    night(tmp_path, 4, 0, "deeper/down", aid="v2-beta", baseline_aid="v2")
    night(tmp_path, 6, 9, "bundle/evidence").with_name("SHA256SUMS").touch()
    (night(tmp_path, 5, 9, "damaged") / "run.json").write_text("{")
    assert command("report", tmp_path)[0] == 0
    page = visit(tmp_path / "trend.html")
    assert page.locator("h1").all_inner_texts() == ["Trend: v2", "Trend: v3", "Trend: v2 (simulated)"]
    assert "Latest of 2 runs" in page.inner_text(".headline")
    assert "No run failed" in page.inner_text(".headline")
    assert all(text in page.inner_text("ul") for text in ("is a replay of night-0", "is damaged"))


def test_two_runs_stand_side_by_side(visit, command, tmp_path):
    first, second = night(tmp_path, 0, 1, "old"), night(tmp_path, 1, 7, "new", planned=("kettle",))
    assert command("report", first, second / "run.json")[0] == 0
    page = visit(tmp_path / "old-vs-new.html")
    text = " ".join(page.inner_text("main").split())
    assert text.index("build-0") < text.index("build-1")
    assert "speech passed → failed B fails on howl 1 → 7 % +6 points" in text
    assert "kettle missing → missing" in text
    assert "Take care" not in text


def test_a_comparison_says_where_the_runs_are_not_alike(command, tmp_path):
    conditions = Conditions(
        stimulus_sha256="",
        level_db_spl=65,
        movements=(),
        fitting="",
        model_sha256="",
        rig_group="",
        simulated=False,
    )
    first = made.store(tmp_path / "a", made.scenario(conditions=conditions))
    second = made.store(
        tmp_path / "b",
        made.scenario(conditions=made.changed(conditions, level_db_spl=80)),
        simulated=True,
        rigs=(made.rig(group="other"),),
        model=made.changed(made.run().model, sha256="e"),
    )
    assert command("report", first, second, "--out", tmp_path / "pages")[0] == 0
    html = (tmp_path / "pages/a-vs-b.html").read_text(encoding="utf-8")
    assert all(
        text in html
        for text in ("differs in level", "was simulated", "different detectors", "different groups")
    )


def test_report_explains_a_folder_with_nothing_to_show(command, tmp_path):
    assert "holds no run" in command("report", tmp_path)[1]
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").write_text('{"format_version": 9}')
    for folder in (tmp_path, tmp_path / "run"):
        code, said = command("report", folder)
        assert code == 1
        assert "format version 9" in said
