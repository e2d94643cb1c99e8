"""A folder that holds the sign-off page, the evidence, and the hash of each file.

    SHA256SUMS      every other file, in the format of `sha256sum`
    sign-off.html   prints the evidence digest, which ties the signed paper to the files
    evidence/       run.json, recordings, references, labels and waivers

The evidence digest is the SHA-256 of the lines of SHA256SUMS that name files under evidence/.
"""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, write_text

MANIFEST = "SHA256SUMS"
PAGE = "sign-off.html"
EVIDENCE = "evidence"
CAVEATS = {
    "DRAFT": "This bundle is a DRAFT, and no sign-off.",
    "WAIVED": "The run FAILED. It is signed off because each failed check has a waiver.",
}
"""A bundle with a caveat holds it as a file among the evidence, where the digest covers it."""


@dataclass(frozen=True)
class Verification:
    faults: list[str]
    """Empty if the bundle is as it was made."""
    files: int
    digest: str
    caveats: list[str]


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / EVIDENCE).is_dir()


def write_bundle(
    folder: Path, evidence: Mapping[str, Path], page: Callable[[str], str], caveat: str | None = None
) -> None:
    """Copy the evidence under the given names. `page` makes the HTML from the evidence digest."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise HearingAidError(f"{folder}: exists, and a bundle overwrites nothing. Name a new folder.")
    try:
        for name, source in evidence.items():
            (folder / EVIDENCE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / EVIDENCE / name)
        if caveat:
            write_text(folder / EVIDENCE / caveat, f"{CAVEATS[caveat]}\n")
        hashes = _hashes(folder)
        write_text(folder / PAGE, page(_digest(hashes)))
        write_text(folder / MANIFEST, _manifest(hashes | {PAGE: file_sha256(folder / PAGE)}))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def verify_bundle(folder: Path) -> Verification:
    if not (folder / MANIFEST).is_file():
        raise HearingAidError(
            f"{folder}: {MANIFEST} is missing. Name the folder that `hearing-aid sign-off` made, "
            "unpacked if it was zipped."
        )
    text = (folder / MANIFEST).read_bytes().decode(errors="replace")
    listed = {line[66:]: line[:64] for line in text.splitlines()}
    found = _hashes(folder)
    faults = [
        f"{'added' if name not in listed else 'missing' if name not in found else 'changed'}: {name}"
        for name in sorted(listed.keys() | found.keys())
        if listed.get(name) != found.get(name)
    ]
    digest = _digest(found)
    if not faults and text != _manifest(found):
        faults.append(f"changed: {MANIFEST}")
    if not faults and (PAGE not in found or digest.encode() not in (folder / PAGE).read_bytes()):
        faults.append(f"changed: {MANIFEST}, which no longer gives the evidence digest in {PAGE}")
    caveats = [text for name, text in CAVEATS.items() if f"{EVIDENCE}/{name}" in found]
    return Verification(faults, len(found), digest, caveats)


def _hashes(folder: Path) -> dict[str, str]:
    """Return each file's hash. A link is not followed and has none, so it never matches the list."""
    return {
        path.relative_to(folder).as_posix(): file_sha256(path)
        if path.is_file() and not path.is_symlink()
        else ""
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir()) and path != folder / MANIFEST
    }


def _manifest(hashes: Mapping[str, str]) -> str:
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def _digest(hashes: Mapping[str, str]) -> str:
    evidence = {name: sha256 for name, sha256 in hashes.items() if name.startswith(f"{EVIDENCE}/")}
    return hashlib.sha256(_manifest(evidence).encode(errors="replace")).hexdigest()
