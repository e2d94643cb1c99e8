from datetime import UTC, datetime

import pytest

from support.labelled import write_folder


@pytest.mark.parametrize(
    ("origin", "simulated"),
    [("simulated takes with computed labels", True), ("booth 2, March", False), ("", False)],
)
def test_the_page_says_what_was_scored_and_when(command, tmp_path, origin, simulated):
    folder = write_folder(tmp_path / "truth", 1)
    if origin:
        (folder / "ORIGIN").write_text(origin)
    assert command("evaluate", folder, "--labels", folder, "--html", tmp_path / "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"<code>{folder.resolve()}</code>: {origin or 'no ORIGIN file says'}" in page
    assert f"<dt>Scored at</dt><dd>{datetime.now(UTC):%Y}" in page
    assert ("<b>Simulated.</b>" in page) == simulated
