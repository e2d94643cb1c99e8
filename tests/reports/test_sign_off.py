import shutil
import subprocess
from datetime import timedelta

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.gates.verdict import unjudged
from hearing_aid.records.folder import read_run
from hearing_aid.records.run import ItemRecord, StoredFile
from hearing_aid.sign_off.bundle import verify_bundle
from hearing_aid.sign_off.decision import decide
from hearing_aid.sign_off.integrity import intact_files
from hearing_aid.sign_off.waivers import Waiver
from support import stored_runs as made
from support.needs import need

WAIVER = Waiver(
    firmware="2.1.0", scenario="speech", gate="howl", reason="Only at full gain.", approver="QA lead"
)
WAIVERS_TOML = "[[waivers]]\n" + "".join(f'{key} = "{value}"\n' for key, value in WAIVER if value)
FAILED = made.scenario(howl_percent=9)
SPOILED = (made.take(problems=(made.SILENT,)), made.take(attempt=2))

UNSIGNABLE = {
    "failed": made.run(FAILED),
    "invalid": made.run(made.scenario(verdict="invalid")),
    "have no result: kettle": made.run(planned=("speech", "detector", "kettle")),
    "did not finish": made.run(finished=None),
    "nothing was recorded": made.run(ItemRecord(name="mine", kind="custom", verdict="passed")),
    "not qualified": made.run(items=(made.scenario(),), planned=("speech",)),
    "simulated": made.run(simulated=True),
    "replay": made.run(replay_of="night-9"),
    "calibration: it had none": made.run(rigs=(made.rig(calibrated=None),)),
    "calibration: it expired": made.run(
        rigs=(made.rig(calibration_expires=made.START + timedelta(minutes=1)),)
    ),
    "failed its check": made.run(rigs=(made.rig(problems=(made.SILENT,)),)),
    "did not identify": made.run(rigs=(made.rig(identity=None),)),
    "different firmware": made.run(rigs=(made.rig(), made.rig("2.2.0", name="other"))),
}


@pytest.mark.parametrize("why", UNSIGNABLE)
def test_each_obstacle_is_named(why):
    [obstacle] = decide(UNSIGNABLE[why]).obstacles
    assert why in obstacle


def test_a_waiver_excuses_its_failure():
    decision = decide(made.run(FAILED), [WAIVER])
    assert not decision.obstacles
    assert [failure.waiver for failure in decision.failures] == [WAIVER]


@pytest.mark.parametrize(
    "other", [{"firmware": "2.0.9"}, {"scenario": "music"}, {"gate": "alpha"}, {"ear": "left"}]
)
def test_a_waiver_excuses_no_other_failure(other):
    decision = decide(made.run(FAILED), [made.changed(WAIVER, **other)])
    assert decision.obstacles
    assert decision.unused_waivers


@pytest.mark.parametrize(
    "fields",
    [
        {"takes": SPOILED},
        {"gates": (*FAILED.gates, unjudged("baseline", "There is none."))},
        {"gates": (made.gate("howl", 9, cause="detector"),)},
        {"gates": ()},
    ],
)
def test_a_waiver_does_not_hide_what_lies_under_the_failure(fields):
    assert decide(made.run(made.changed(FAILED, **fields)), [WAIVER]).obstacles


CONTRADICTIONS = {
    "howl gate is failed": [made.changed(FAILED, verdict="passed")],
    "beyond the limit": [made.scenario(gates=(made.gate("howl", 9, outcome="passed"),))],
    "none of its gates": [made.scenario(gates=())],
    "no takes": [made.scenario(takes=())],
    "no recording": [made.scenario(takes=(made.take(recording=None),))],
    "a take is invalid": [made.scenario(takes=SPOILED)],
    "take is invalid": [made.scenario(takes=(made.take(problems=(made.DROPOUT,)),))],
    "has 2 results": [made.scenario(), made.scenario()],
    "the rig ghost": [made.scenario(takes=(made.take(rig="ghost"),))],
    "outside the run": [
        made.scenario(
            takes=(made.take(recording=StoredFile(path="../x", sha256=""), reference=None, labels=None),)
        )
    ],
}


@pytest.mark.parametrize("why", CONTRADICTIONS)
def test_a_record_that_contradicts_itself_is_refused(tmp_path, why):
    items = CONTRADICTIONS[why]
    with pytest.raises(HearingAidError, match=why):
        intact_files(read_run(made.store(tmp_path, *items)), tmp_path)


def test_a_simulated_rig_cannot_pass_for_a_real_one(command, tmp_path):
    assert (
        "not marked as simulated"
        in command("sign-off", made.store(tmp_path, rigs=(made.rig(simulated=True),)))[1]
    )


@pytest.mark.parametrize(
    "pattern", ["run.json", "takes/*/1-1.flac", "takes/*/*.ref.flac", "takes/*/*.txt", "baseline/*"]
)
def test_changed_evidence_is_refused_even_as_a_draft(command, tmp_path, pattern):
    [file] = made.store(tmp_path / "run").glob(pattern)
    file.write_bytes(file.read_bytes() + b" ")
    code, said = command("sign-off", tmp_path / "run", "--draft")
    assert code == 1
    assert file.name in said
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_finished_run_needs_its_seal(command, tmp_path):
    (made.store(tmp_path / "run") / "run.json.sha256").unlink()
    assert "run.json.sha256 is missing" in command("sign-off", tmp_path / "run")[1]


def test_a_refusal_writes_nothing_and_points_to_drafts(command, tmp_path):
    code, said = command("sign-off", made.store(tmp_path / "run", simulated=True))
    assert code == 1
    assert "simulated" in said
    assert "--draft" in said
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_failed_run_is_signed_off_only_with_the_option_and_stays_marked(command, tmp_path):
    folder = made.store(tmp_path / "run", made.scenario(tmp_path / "run", howl_percent=9))
    (folder / "waivers.toml").write_text(WAIVERS_TOML.replace("both", "Right"))
    assert command("sign-off", folder)[0] == 1
    signed = command("sign-off", folder, "--waivers", folder / "waivers.toml")
    for code, said in (signed, command("verify", tmp_path / "run-sign-off")):
        assert (code, "The run FAILED" in said) == (0, True)


def test_a_waiver_needs_an_approver(command, tmp_path):
    (tmp_path / "waivers.toml").write_text(WAIVERS_TOML.replace("QA lead", " "))
    code, said = command("sign-off", made.store(tmp_path / "run"), "--waivers", tmp_path / "waivers.toml")
    assert code == 1
    assert "approver" in said


def test_the_page_stands_alone_and_holds_the_whole_account(visit, command, tmp_path):
    folder = tmp_path / "run"
    release = made.changed(FAILED.baseline, sha256="a" * 64)
    takes = made.take(folder, problems=(made.DROPOUT,)), made.take(folder, attempt=2)
    made.store(
        folder, made.changed(made.scenario(folder, "other", 9), name="speech", takes=takes, release=release)
    )
    (tmp_path / "waivers.toml").write_text(WAIVERS_TOML)
    assert command("sign-off", folder, "--waivers", tmp_path / "waivers.toml")[0] == 0
    bundle = tmp_path / "run-sign-off"
    text = visit(bundle.joinpath("sign-off.html")).inner_text("body")
    for fact in (
        *("Failed, with every failure waived", "howl time is 9", WAIVER.reason, WAIVER.approver),
        *(
            "2.1.0 (read back)",
            "SN-L1, SN-R2",
            "booth",
            "expires 2026-03-21 02:00:00 UTC",
            "nightly",
            "0.1.0",
        ),
        *("a" * 64, "b" * 64, "c" * 64, "d" * 64, verify_bundle(bundle).digest, "twelve frozen takes"),
        *(
            "howl_ceiling_percent",
            "REQ-7",
            made.DROPOUT.message,
            "attempt 2",
            "Signature",
            "no regulatory compliance",
        ),
    ):
        assert fact in text
    assert "DRAFT" not in text
    assert " src=" not in (bundle / "sign-off.html").read_text(encoding="utf-8")
    assert (bundle / "evidence/waivers.toml").read_text() == WAIVERS_TOML


def printed(page, folder):
    need(shutil.which("pdftotext"), "pdftotext")
    page.pdf(path=folder / "page.pdf", prefer_css_page_size=True)
    return subprocess.check_output(["pdftotext", folder / "page.pdf", "-"]).decode().split("\f")[:-1]


@pytest.mark.parametrize("draft", [True, False])
def test_a_draft_or_a_waived_failure_is_marked_on_every_printed_page(visit, command, tmp_path, draft):
    folder, bundle, waivers = (tmp_path / name for name in ("run", "bundle", "waivers.toml"))
    item = made.scenario(folder, "other")
    others = (made.changed(item, name=f"speech-{number}") for number in range(12))
    made.store(folder, made.scenario(folder, howl_percent=9), *others, simulated=draft)
    waivers.write_text(WAIVERS_TOML)
    options = ["--draft"] if draft else ["--waivers", waivers]
    assert command("sign-off", folder, "--out", bundle, *options)[0] == 0
    pages = printed(visit(bundle / "sign-off.html"), tmp_path)
    assert len(pages) >= 3
    mark = "DRAFT, SIMULATED" if draft else "FAILED, with every failure waived"
    assert all(mark in page and verify_bundle(bundle).digest in page for page in pages)
    assert ("DRAFT" in command("verify", bundle)[1]) == draft


def draft_of(command, folder, *options):
    assert command("sign-off", folder, "--draft", "--out", folder.with_name("bundle"), *options)[0] == 0
    return folder.with_name("bundle") / "sign-off.html"


@pytest.mark.parametrize(("howl_percent", "verdict"), [(0, "passed"), (9, "failed")])
def test_a_draft_says_whether_the_run_passed(command, text_of, tmp_path, howl_percent, verdict):
    folder = made.store(tmp_path / "run", made.scenario(tmp_path / "run", "a", howl_percent), simulated=True)
    assert f"The verdict of its tests: {verdict}" in text_of(draft_of(command, folder))


def test_every_test_of_the_project_is_traced_in_natural_order(command, text_of, tmp_path):
    item = made.scenario(tmp_path / "run", requirements=("FB-10",))
    requirements = {"speech": ("FB-10",), "soak": ("FB-10", "FB-2"), "kettle": ("FB-1",), "extra": ()}
    folder = made.store(
        tmp_path / "run", item, planned=("speech", "kettle", "detector"), requirements=requirements
    )
    text = text_of(draft_of(command, folder))
    assert "Requirements with a test that was not run: FB-1, FB-2, FB-10." in text
    assert (
        "FB-1 kettle not run FB-2 soak not run FB-10 soak not run FB-10 speech passed "
        "none detector passed none extra not run"
    ) in text


def test_a_waiver_s_reason_is_given_once_for_all_its_checks(command, text_of, tmp_path):
    gates = made.gate("howl", 9), made.gate("howl", 8, ear="left")
    folder = made.store(tmp_path / "run", made.scenario(tmp_path / "run", howl_percent=9, gates=gates))
    (tmp_path / "waivers.toml").write_text(WAIVERS_TOML)
    text = text_of(draft_of(command, folder, "--waivers", tmp_path / "waivers.toml"))
    assert (text.count(WAIVER.reason), "time is 8" in text, "time is 9" in text) == (1, True, True)


def test_a_printed_table_keeps_its_test_s_name_over_a_page_break(visit, command, tmp_path):
    gates = [made.gate(measure="one of many")] * 90
    folder = made.store(tmp_path / "run", made.scenario(tmp_path / "run", "kettle", gates=tuple(gates)))
    pages = [page for page in printed(visit(draft_of(command, folder)), tmp_path) if "one of many" in page]
    assert len(pages) >= 2
    assert all("kettle" in page for page in pages)
