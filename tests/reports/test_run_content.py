"""What the run page says and plots. These tests need no browser."""

import pytest

from hearing_aid.audio.events import Event
from hearing_aid.gates.verdict import conclude, unjudged
from hearing_aid.records.quantities import MeasureRecord, Quantity
from hearing_aid.records.run import Identity, ItemRecord
from hearing_aid_reports import listening
from hearing_aid_reports.listening import Spot, failure_spots
from hearing_aid_reports.reading_charts import item_charts
from hearing_aid_reports.run_report import write_run_report
from support import stored_runs as made

TABLE = made.run().measures


def with_readings(**readings):
    return {ear: one | readings for ear, one in made.measures().items()}


def test_a_pooled_failure_is_heard_in_the_ear_that_howled():
    item = made.scenario(howl_percent=1)
    gate = made.gate("howl", 9, ear=None, evidence=item.takes[0].recording.path, worst_at_s=2.0)
    run = made.run(item, ItemRecord(name="pooled", kind="pooled", verdict="failed", gates=(gate,)))
    assert list(failure_spots(run).values()) == [Spot("speech", "take-speech-1-1-1", "right", 2.0)]


def test_a_search_is_plotted_against_volume_and_heard_where_it_first_howled():
    takes = [
        made.take(name=str(step), step=step, volume_db=volume_db, leading=step < 4, events=events)
        for step, (volume_db, events) in enumerate(
            [(0, ()), (8, (made.HOWL,)), (6, (made.HOWL,)), (5, ())], 1
        )
    ]
    gate = made.gate("stable gain", 9, evidence=takes[-1].recording.path)
    item = made.scenario(takes=tuple(takes), gates=(gate,))
    assert list(failure_spots(made.run(item)).values()) == [Spot("speech", "take-speech-1-3-1", "right", 2.0)]
    chart = item_charts(item, TABLE)[0]
    heights = [y for _, y in next(one for one in chart.series if one.label == "howl right").points]
    assert chart.title == "Howl against volume"
    assert heights[0] == heights[1] > heights[2] == heights[3]


@pytest.mark.parametrize(
    ("readings", "title", "key"),
    [
        ({"correction_db": {1: 4.0, 2: 2.0}}, "Correction by day", ""),
        (
            {
                "applied_gain_db": {"soft": 20.0, "loud": 9.0},
                "preferred_gain_db": {"soft": 22.0, "loud": 5.0},
            },
            "Applied gain and preferred gain",
            "1: soft; 2: loud",
        ),
    ],
)
def test_a_procedure_s_own_chart_comes_first(readings, title, key):
    first, *_ = item_charts(
        made.scenario(takes=(made.take(measures=with_readings(polarity={"low": 1.0}, **readings)),)), TABLE
    )
    assert (first.title, first.key) == (title, key)


def test_a_curve_is_plotted_with_its_limit():
    gate = made.gate("gain", 9, quantity="gain_db", point_limits={500: (6.5, 13), 1000: (15.5, 22)})
    chart = item_charts(made.scenario(gates=(gate,)), TABLE)[0]
    assert [len(one.points) for one in chart.series if one.line == "limit"] == [2, 2]


def test_a_custom_test_s_unlike_plays_are_not_averaged():
    takes = [
        made.take(step=step, request_sha256=request, measures=with_readings(band_gain_db={500: 3.0 * step}))
        for step, request in enumerate(["soft", "loud", "soft"], 1)
    ]
    charts = item_charts(made.scenario(kind="custom", takes=tuple(takes)), TABLE)
    assert [one.title for one in charts if one.title.startswith("Gain")] == [
        "Gain, play 1, 3",
        "Gain, play 2",
    ]


def test_a_lab_s_own_measure_gets_a_column_and_a_chart_with_one_ear(text_of, tmp_path):
    own = Quantity(id="ripple_db", gate="ripple", unit="dB", point_unit="Hz")
    take = made.take(
        channels={"right": made.CHANNELS["right"]},
        measures={"right": {"ripple_db": {500: 1.0, 1000: 9.0}}},
        events=(Event("howl", "right", 1, 2),),
    )
    item = conclude(made.scenario(takes=(take,), baseline=None), [made.gate("ripple", 9, quantity=own.id)])
    folder = made.store(tmp_path, item, measures={"ripple": MeasureRecord(version=1, quantities=(own,))})
    html = write_run_report(folder).read_text(encoding="utf-8")
    assert "<button>Ripple</button>" in html
    assert "<figcaption>Ripple</figcaption>" in html
    assert ('data-ear="right"' in html, 'data-ear="left"' in html) == (True, False)


def test_each_skip_shows_its_reason(text_of, tmp_path):
    skipped = [
        made.scenario(name=name, kind="custom", verdict="invalid", message=f"skipped: {why}")
        for name, why in {"a": "no robot today", "b": "needs the phone"}.items()
    ]
    findings, _, rest = text_of(write_run_report(made.store(tmp_path, *skipped))).partition(
        "Scenarios and gates"
    )
    for part in (findings, rest.partition("Evidence")[0]):
        assert "skipped: no robot today" in part
        assert "skipped: needs the phone" in part


def test_a_first_run_says_no_baseline_and_not_invalid(command, text_of, tmp_path):
    item = conclude(made.scenario(tmp_path / "run", baseline=None), [unjudged("baseline", "Accept a run.")])
    folder = made.store(tmp_path / "run", item)
    text = text_of(write_run_report(folder))
    assert "No baseline v2 1 no baseline 1 passed" in text
    assert "invalid" not in text.lower()


def test_every_page_says_what_really_ran(command, text_of, tmp_path):
    identity = Identity(
        firmware="2.1.0", source="simulated", stand_in="the build aid.so", build_sha256="9" * 64
    )
    runs = [tmp_path / "runs" / name for name in "ab"]
    for night, folder in enumerate(runs):
        made.store(folder, simulated=True, night=night, rigs=(made.rig(identity=identity),))
    for name, arguments in {
        "run/index.html": ["report", runs[0]],
        "comparison/a-vs-b.html": ["report", *runs],
        "trend/trend.html": ["report", tmp_path / "runs"],
        "bundle/sign-off.html": ["sign-off", runs[0], "--draft"],
        "review/index.html": ["review", runs[0]],
    }.items():
        assert command(*arguments, "--out", (tmp_path / name).parent)[0] == 0
        assert "the build aid.so 999999999999 (standing for 2.1.0)" in text_of(tmp_path / name)


def test_a_simulated_run_gets_sound_for_its_worst_takes_and_the_command_for_all(
    command, tmp_path, monkeypatch
):
    monkeypatch.setattr(listening, "MOST_TAKES", 1)
    items = made.scenario(tmp_path, "calm"), made.scenario(tmp_path, "loud", 9)
    page = write_run_report(made.store(tmp_path, *items, simulated=True))
    html = page.read_text(encoding="utf-8")
    assert (html.count('class="play"'), "Listen at 2" in html, "hearing-aid report RUN" in html) == (
        1,
        True,
        True,
    )
    assert command("report", tmp_path)[0] == 0
    assert page.read_text(encoding="utf-8").count('class="play"') == 2


def test_a_take_whose_audio_was_not_kept_shows_its_events_and_no_listen_button(tmp_path):
    take = made.take(howl_percent=9, recording=None, reference=None, labels=None)
    page = write_run_report(made.store(tmp_path, made.scenario(howl_percent=9, takes=(take,))))
    html = page.read_text(encoding="utf-8")
    assert "audio is not in the run folder" in html
    assert ('class="event howl"' in html, 'class="listen"' in html) == (True, False)


def test_a_passed_run_names_the_check_that_came_nearest_to_failing(text_of, tmp_path):
    items = made.scenario(name="far"), made.scenario(name="near", howl_percent=2.5)
    assert "Nearest to failing is near" in text_of(write_run_report(made.store(tmp_path, *items)))
