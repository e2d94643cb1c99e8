from hearing_aid.records.quantities import MeasureRecord, Quantity
from hearing_aid.records.run import Conditions
from hearing_aid_reports.comparison import Change, write_comparison
from support import stored_runs as made

OWN = Quantity(id="left_over_percent", gate="own", unit="%", margin=15)


def run_with(folder, version=1, limits=None, **readings):
    """Its table has a lab's own measure."""
    takes = (made.take(measures={ear: one | readings for ear, one in made.measures().items()}),)
    item = made.scenario(takes=takes, measures={"own": version}, limits=limits or {})
    table = made.run().measures | {"own": MeasureRecord(version=version, quantities=(OWN,))}
    return made.store(folder, item, measures=table)


def test_two_runs_stand_side_by_side(command, text_of, tmp_path):
    first = made.store(tmp_path / "old", made.scenario(howl_percent=1), firmware="build-0")
    second = made.store(
        tmp_path / "new", made.scenario(howl_percent=9), firmware="build-1", planned=("kettle",)
    )
    assert command("report", first, second / "run.json")[0] == 0
    text = text_of(tmp_path / "old-vs-new.html")
    assert text.index("build-0") < text.index("build-1")
    assert "speech passed → failed B fails on howl" in text
    assert "howl time, left: 1 → 9 % +8 points worse" in text
    assert "kettle missing → missing" in text
    assert "Take care" not in text


def test_the_largest_change_is_named_by_its_margin_and_a_tiny_one_is_not_bold(text_of, tmp_path):
    first = run_with(tmp_path / "a", left_over_percent=14.0, band_gain_db={500: 8.0, 1000: 17.0})
    second = run_with(tmp_path / "b", left_over_percent=168.0, band_gain_db={500: 8.007, 1000: 17.0})
    page = write_comparison(first, second, tmp_path / "page.html")
    text = text_of(page)
    assert (
        "The largest change is in speech : left over, left: 14 → 168 % ( worse, 10.3 times its margin )"
        in text
    )
    assert "gain at 500 Hz, left: 8 → 8.01 dB +0.007 dB within its margin" in text


def test_a_point_that_got_better_does_not_hide_one_that_got_worse(text_of, tmp_path):
    first = run_with(tmp_path / "a", left_over_percent={"soft": 90.0, "loud": 10.0})
    second = run_with(tmp_path / "b", left_over_percent={"soft": 10.0, "loud": 40.0})
    assert "worse, 2.0 times" in text_of(write_comparison(first, second, tmp_path / "page.html"))


def test_a_quantity_that_is_judged_only_where_steady_is_not_ranked_where_it_is_not():
    quantity = OWN.model_copy(update={"if_steady": True})
    sizes = [Change("", quantity, "left", None, before, [50], 4).size for before in ([19, 21], [0, 40])]
    assert sizes == [2, 0]


def test_a_lab_s_limits_set_the_margin(text_of, tmp_path):
    first = run_with(tmp_path / "a", left_over_percent=20.0)
    second = run_with(tmp_path / "b", limits={"left_over_margin_percent": 2}, left_over_percent=14.0)
    assert "better, 3.0 times its margin" in text_of(write_comparison(first, second, tmp_path / "page.html"))


def test_two_versions_of_a_measure_are_not_compared(text_of, tmp_path):
    first, second = (run_with(tmp_path / str(one), one, left_over_percent=50.0 * one) for one in (1, 2))
    text = text_of(write_comparison(first, second, tmp_path / "page.html"))
    assert "are not compared: own" in text
    assert "50 → 100" not in text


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
