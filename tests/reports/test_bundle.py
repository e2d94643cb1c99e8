import hashlib
import shutil

import pytest

from hearing_aid.sign_off.bundle import verify_bundle, write_bundle
from hearing_aid_reports.sign_off_page import sign_off
from support import stored_runs as made


@pytest.fixture
def bundle(tmp_path):
    return sign_off(made.store(tmp_path / "run"))[0]


def test_a_moved_bundle_is_intact_and_gives_the_documented_digest(command, bundle, tmp_path):
    moved = bundle.rename(tmp_path / "elsewhere")
    lines = (moved / "SHA256SUMS").read_bytes().splitlines(keepends=True)
    code, said = command("verify", moved)
    assert code == 0
    assert hashlib.sha256(b"".join(line for line in lines if b"  evidence/" in line)).hexdigest() in said


def test_any_changed_byte_fails(tmp_path):
    (tmp_path / "one").write_text("labels")
    bundle = tmp_path / "bundle"
    write_bundle(bundle, {"takes/one.txt": tmp_path / "one"}, lambda digest: f"<p>{digest}")
    files = [path for path in bundle.rglob("*") if path.is_file()]
    assert len(files) == 3
    for file in files:
        original = file.read_bytes()
        for at, byte in enumerate(original):
            for other in {byte ^ 1, byte ^ 0x20, byte ^ 0x80, ord("\r")}:
                file.write_bytes(original[:at] + bytes([other]) + original[at + 1 :])
                assert verify_bundle(bundle).faults, (file.name, at, other)
        file.write_bytes(original)
    assert not verify_bundle(bundle).faults


def test_changed_missing_and_added_files_are_named(command, bundle):
    (bundle / "evidence/run.json").write_text("{}")
    (bundle / "evidence/takes/speech/1-1.txt").unlink()
    (bundle / "evidence/.hidden").touch()
    (bundle / "evidence/SHA256SUMS").touch()
    code, said = command("verify", bundle)
    assert code == 1
    assert [line.strip() for line in said.splitlines()[1:]] == [
        "added: evidence/.hidden",
        "added: evidence/SHA256SUMS",
        "changed: evidence/run.json",
        "missing: evidence/takes/speech/1-1.txt",
    ]


@pytest.mark.parametrize("name", ["evidence/takes/speech/1-1.txt", "sign-off.html"])
def test_a_file_removed_along_with_its_line_is_noticed(bundle, name):
    (bundle / name).unlink()
    lines = (bundle / "SHA256SUMS").read_bytes().splitlines(keepends=True)
    (bundle / "SHA256SUMS").write_bytes(b"".join(line for line in lines if name.encode() not in line))
    assert verify_bundle(bundle).faults


def test_a_folder_with_no_manifest_fails(command, bundle):
    (bundle / "SHA256SUMS").unlink()
    code, said = command("verify", bundle)
    assert code == 1
    assert "SHA256SUMS is missing" in said


def test_a_bundle_overwrites_nothing(command, bundle, tmp_path):
    assert "overwrites nothing" in command("sign-off", tmp_path / "run", "--out", tmp_path)[1]
    for inside in (bundle, bundle / "evidence/again"):
        assert "would change a sign-off bundle" in command("sign-off", tmp_path / "run", "--out", inside)[1]
    assert "would change a sign-off bundle" in command("sign-off", bundle / "evidence")[1]
    assert command("sign-off", tmp_path / "run")[0] == 0
    assert not verify_bundle(tmp_path / "run-sign-off-2").faults
    assert not verify_bundle(bundle).faults


def test_a_bundle_that_cannot_be_finished_is_removed(tmp_path):
    with pytest.raises(FileNotFoundError):
        write_bundle(tmp_path / "bundle", {"gone": tmp_path / "gone"}, str)
    assert not (tmp_path / "bundle").exists()


def test_an_auditor_can_listen_without_changing_the_bundle(command, bundle, tmp_path):
    shutil.rmtree(tmp_path / "run")
    assert "would change a sign-off bundle" in command("report", bundle / "evidence")[1]
    assert command("report", bundle / "evidence", "--out", tmp_path / "listen")[0] == 0
    assert list((tmp_path / "listen/report-media").glob("*.flac"))
    assert not verify_bundle(bundle).faults
