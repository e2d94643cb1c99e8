import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hearing_aid.errors import HearingAidError
from hearing_aid.gates.verdict import broken_off
from hearing_aid.project.config import load_project
from hearing_aid.records.folder import read_run, stored, write_run
from hearing_aid.records.run import Identity, ModelRecord, Problem, RigRecord, RunRecord
from hearing_aid_cli.commands.baseline import app
from support.judged import NOW, TABLE, howl, item, judged, moved, take

CONFIG = """
[rigs.bench]
simulated = true
[aids.v2]
audiogram = "N3"
[aids.v3]
audiogram = "N3"
baseline = "v2"
"""
GOOD, HOWLING = take(), take(howl(1, 0.4))
SILENT = take().model_copy(update={"problems": (Problem(code="silent", message="", remedy=""),)})


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def accept(*arguments):
    return command("accept", *arguments, "--reason", "sounds [bold]right", "--by", "Ana").output


@pytest.fixture
def store(tmp_path, monkeypatch):
    (tmp_path / "hearing-aid.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)
    project = load_project()
    return project.baselines(project.aid("v2"), "bench")


@pytest.fixture
def run(tmp_path, store):
    """Stores a run of these scenarios, each three times the take given, judged as pytest would."""

    def make(aid="v2", mcc=0.95, level_db_spl=65, **scenarios):
        folder = tmp_path / f"run-{len(list(tmp_path.glob('run-*')))}"
        folder.mkdir()
        items = []
        for name, one in (scenarios or {"speech": GOOD, "music": GOOD}).items():
            played, takes = item([one] * 3, name, level_db_spl=level_db_spl), []
            for repeat in played.takes:
                path = folder / f"{name}-{repeat.repeat}.flac"
                path.write_text(str(path))
                takes.append(
                    repeat.model_copy(update={"recording": stored(folder, path), "seed": hash(path) % 2**32})
                )
            items.append(judged(played.model_copy(update={"takes": tuple(takes)}), store, 2))
        identity = Identity(firmware=f"{aid}.0", source="simulated")
        record = RunRecord(
            id=folder.name,
            tool_version="0",
            started=NOW,
            finished=NOW,
            tester="qa",
            aid=aid,
            seed=0,
            simulated=True,
            rigs=[RigRecord(name="bench", group="bench", simulated=True, host="pc", identity=identity)],
            model=ModelRecord(name="model", sha256="model", qualified_on="the set", mcc=mcc),
            rig_group="bench",
            measures=TABLE,
            planned=[one.name for one in items],
            items=items,
        )
        write_run(folder, record)
        return folder

    return make


def files(store):
    return {path: path.read_bytes() for path in store.folder.rglob("*.json")}


def test_accepting_records_who_and_why_and_keeps_the_audio(run, store):
    folder = run()
    accept(folder)
    baseline = store.read("speech")
    change = baseline.accepted
    assert (change.by, change.firmware, change.runs) == ("Ana", "v2.0", ("run-0",))
    kept = store.audio_folder / f"{baseline.takes[0].recording.sha256}.flac"
    assert kept.read_bytes() == (folder / "speech-1.flac").read_bytes()
    assert store.read_detector().model.mcc == 0.95
    assert judged(item([GOOD]), store).verdict == "passed"


def test_new_firmware_replaces_the_baseline_it_was_compared_with_and_the_history_stays(run, store):
    accept(run())
    assert "17.5 / 17.5  >  17.8 / 17.8" in accept(
        run("v3", speech=take(gain_db=20.6), music=GOOD), "--scenario", "speech"
    )
    assert [store.read(name).accepted.firmware for name in ("speech", "music")] == ["v3.0", "v2.0"]
    shown = command("show").output
    assert "accepted by Ana: sounds [bold]right (firmware v2.0; all scenarios)" in shown
    assert "(firmware v3.0; speech)" in shown


def test_a_dry_run_shows_the_difference_and_writes_nothing(run, store):
    accept(run())
    before = files(store)
    assert "the level changed" in accept(run(level_db_spl=50), "--dry-run")
    assert files(store) == before


def test_a_terminal_is_asked_first(run, store, monkeypatch):
    monkeypatch.setattr("hearing_aid_cli.commands.baseline.someone_can_answer", lambda: True)
    assert CliRunner().invoke(app, ["accept", str(run()), "--reason", "why"], input="n\n").exit_code == 1
    assert not files(store)


@pytest.mark.parametrize(
    ("worse", "culprit"),
    [
        ({"speech": HOWLING, "music": GOOD}, "speech"),
        (dict.fromkeys(["speech", "music"], take(gain_db=18.8)), "pooled"),
        ({"mcc": 0.85}, "detector"),
    ],
)
@pytest.mark.parametrize("older_than_the_baseline", [False, True])
def test_a_failure_takes_a_flag(run, store, worse, culprit, older_than_the_baseline):
    early = run(**worse)
    accept(run())
    folder, before = early if older_than_the_baseline else run(**worse), files(store)
    with pytest.raises(HearingAidError, match=f"failed: {culprit}.*--accept-failed"):
        accept(folder)
    assert files(store) == before
    accept(folder, "--accept-failed")
    assert store.read("speech").accepted.action == "accepted though failed"


def test_a_run_with_no_sign_of_its_movement_takes_the_flag_too(run, store):
    accept(run(speech=moved(howl(1.2, 0.4))))
    still = run(speech=moved(disturbance=1.1))
    with pytest.raises(HearingAidError, match="--accept-failed"):
        accept(still)
    accept(still, "--accept-failed")
    assert not store.read("speech").takes[0].events
    assert judged(item([moved(disturbance=1.1)] * 3), store).verdict == "passed"


def test_a_robot_that_never_moved_does_not_become_the_first_baseline(run, store):
    still = run(speech=moved(disturbance=1.0))
    assert "speech: FAILED on movement" in accept(still, "--dry-run")
    with pytest.raises(HearingAidError, match="--accept-failed"):
        accept(still)
    assert not files(store)


def test_an_incomparable_release_does_not_let_a_failure_in(run, store):
    accept(run())
    command("pin", "v2", "--reason", "shipped")
    accept(run(level_db_spl=70))
    with pytest.raises(HearingAidError, match="--accept-failed"):
        accept(run("v3", level_db_spl=70, speech=take(gain_db=10)))


def test_each_ear_is_shown_and_so_is_what_will_go_red(run):
    runs = [run(speech=take(howl_fraction=share)) for share in (0.12, 0.15, 0.17, 0.28)]
    output = accept(*runs, "--dry-run")
    assert "18.0 / 18.0 (worst 28.0)" in output
    assert re.search(r"WILL GO RED: speech: about \d+% of runs will fail on howl_ceiling_percent", output)
    assert "WILL GO RED" not in accept(run(), "--dry-run")


@pytest.mark.parametrize("writes", range(8))
def test_a_killed_accept_leaves_the_old_baselines_or_the_new(run, store, monkeypatch, writes):
    accept(run())
    newer, replace, left = run("v3"), Path.replace, iter(range(writes))

    def dying(path, target):
        if "baselines" in target.parts and next(left, None) is None:
            raise SystemExit
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        accept(newer)
    assert len({one.accepted.firmware for one in (*store.read_all(), store.read_detector())}) == 1
    accept(newer)
    assert {one.accepted.firmware for one in store.read_all()} == {"v3.0"}
    assert {path.name for path in store.home.iterdir()} == {"rolling", "detector.json"}


def test_a_first_baseline_over_a_ceiling_takes_the_flag_too(run):
    with pytest.raises(HearingAidError, match="--accept-failed"):
        accept(run(speech=take(howl(0, 3))))


def test_the_passing_scenarios_of_a_failed_run_need_no_flag(run, store):
    accept(run())
    accept(run("v3", speech=HOWLING, music=GOOD), "--scenario", "music")
    assert store.read("music").accepted.firmware == "v3.0"


def test_invalid_takes_are_never_accepted(run, store):
    mixed = run(speech=SILENT, music=GOOD)
    for arguments in ([run(speech=SILENT)], [mixed, "--scenario", "speech"]):
        with pytest.raises(HearingAidError, match="Only valid takes"):
            accept(*arguments, "--accept-failed")
    assert not files(store)
    assert "speech: left out" in accept(mixed)
    assert [baseline.scenario for baseline in store.read_all()] == ["music"]


def test_several_runs_add_their_takes_but_none_twice(run, store):
    first = run()
    accept(first, run(), first.relative_to(first.parent))
    assert len(store.read("speech").takes) == 6


@pytest.mark.parametrize(
    ("other", "words"), [({"aid": "v3"}, "must share"), ({"level_db_spl": 50}, "otherwise")]
)
def test_unlike_runs_are_not_mixed(run, other, words):
    with pytest.raises(HearingAidError, match=words):
        accept(run(), run(**other))


def test_changed_audio_stops_everything(run, store):
    folder = run()
    (folder / "music-3.flac").write_text("edited")
    with pytest.raises(HearingAidError, match="has changed"):
        accept(folder)
    assert not files(store)


def test_mistakes_get_a_remedy(run, tmp_path):
    with pytest.raises(HearingAidError, match="baseline accept"):
        command("show")
    with pytest.raises(HearingAidError, match="Did you mean `speech`"):
        accept(run(), "--scenario", "speach")
    with pytest.raises(HearingAidError, match="is not a run"):
        accept(tmp_path)
    assert command("accept", run(), "--reason", " ").exit_code == 2


def test_a_release_stays_where_it_was_pinned(run, store):
    accept(run())
    command("pin", "v2", "--reason", "2.0 shipped")
    accept(run("v3"))
    release = json.loads(store.release.path("speech").read_text())
    assert [(change["action"], change["firmware"]) for change in release["history"]] == [
        ("accepted", "v2.0"),
        ("pinned", "v2.0"),
    ]
    assert "The release baseline of v2" in command("show", "v3").output


def test_a_run_whose_record_was_edited_is_not_accepted(run, store):
    record = run() / "run.json"
    record.write_text(record.read_text().replace("v2.0", "v2.1"))
    with pytest.raises(HearingAidError, match="has changed since the run wrote it"):
        accept(record.parent)
    assert not store.home.exists()


def test_firmware_that_crashed_in_one_scenario_takes_the_flag(run, store):
    crash = Problem(code="crash", gate="crash", cause="firmware", message="It died.", remedy="")
    folder = run(speech=GOOD.model_copy(update={"problems": (crash,)}), music=GOOD)
    record = read_run(folder)
    write_run(folder, record.model_copy(update={"items": (broken_off(record.items[0], ""), record.items[1])}))
    with pytest.raises(HearingAidError, match=r"failed: speech.*--accept-failed"):
        accept(folder)
    assert not files(store)


def test_nothing_slips_in_while_the_baseline_awaits_a_rescore(run, store):
    accept(run())
    baseline = store.read("speech")
    older = baseline.conditions.model_copy(update={"model_sha256": "older"})
    store.write({store.path("speech"): baseline.model_copy(update={"conditions": older})})
    worse = run("v3", speech=take(gain_db=10))
    assert "baseline rescore` first" in accept(worse, "--dry-run")
    with pytest.raises(HearingAidError, match="--accept-failed"):
        accept(worse)


def test_a_new_scenario_is_accepted_and_pinned_without_touching_the_others(run, store):
    accept(run())
    command("pin", "v2", "--reason", "shipped")
    more = run("v3", speech=GOOD, tram=GOOD)
    assert read_run(more).items[1].message.endswith("--new")
    accept(more, "--new")
    assert [store.read(name).accepted.firmware for name in ("speech", "tram")] == ["v2.0", "v3.0"]
    with pytest.raises(HearingAidError, match="none is new"):
        accept(more, "--new")
    accept(more)
    command("pin", "v2", "--reason", "one more", "--scenario", "tram")
    assert [store.release.read(name).accepted.firmware for name in ("speech", "tram")] == ["v2.0", "v3.0"]
    with pytest.raises(HearingAidError, match="Did you mean `tram`"):
        command("pin", "v2", "--reason", "one more", "--scenario", "trams")


def test_a_movement_that_cannot_be_checked_is_named(run):
    assert "NOT CHECKED: speech" in accept(run(speech=moved().model_copy(update={"disturbances": ()})))
