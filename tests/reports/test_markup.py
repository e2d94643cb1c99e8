"""Users' text stays text on every page."""

import json

from hearing_aid.records.quantities import MeasureRecord, Quantity
from hearing_aid.records.run import Identity
from support import stored_runs as made

MARKUP = "</title></script></style>\"'><img src=x onerror=alert(1)><blink>{{7*7}}&amp;"


def test_markup_stays_text_on_every_page(visit, command, tmp_path):
    for night in (0, 1):
        folder = tmp_path / "runs" / str(night)
        item = made.scenario(folder, MARKUP, description=MARKUP, tags=(MARKUP,), requirements=(MARKUP,))
        problem = made.changed(made.DROPOUT, code=MARKUP, message=MARKUP, remedy=MARKUP)
        figures = {"left": {"own": {MARKUP: night + 1.0}}}
        own = Quantity(id="own", name=MARKUP, gate=MARKUP, unit=MARKUP, point_unit=MARKUP, headline=True)
        takes = (
            made.take(folder, "x", problems=(problem,)),
            made.take(folder, "y", attempt=2, measures=figures),
        )
        gate = made.gate(MARKUP, 9, unit=MARKUP, evidence=takes[1].recording.path, worst_at_s=1)
        item = made.changed(item, verdict="failed", gates=(gate,), takes=takes, limits={MARKUP: MARKUP})
        identity = Identity(firmware=MARKUP, serial_numbers=(MARKUP,), source="typed by operator")
        fields = {"aid": MARKUP, "tester": MARKUP, "fittings": {MARKUP: MARKUP, "other": ""}}
        fields["measures"] = {MARKUP: MeasureRecord(version=1, quantities=(own,))}
        made.store(folder, item, night=night, rigs=(made.rig(identity=identity),), **fields)
    waivers = tmp_path / "waivers.toml"
    keys = ("firmware", "scenario", "gate", "reason", "approver")
    waivers.write_text("[[waivers]]\n" + "".join(f"{key} = {json.dumps(MARKUP)}\n" for key in keys))

    for name, arguments in {
        "run.html": ["report", folder],
        "comparison.html": ["report", tmp_path / "runs/0", folder],
        "trend.html": ["report", tmp_path / "runs"],
        "review": ["review", folder],
        "bundle": ["sign-off", folder, "--waivers", waivers],
    }.items():
        assert command(*arguments, "--out", tmp_path / name)[0] == 0
        page = visit(tmp_path / name / {"bundle": "sign-off.html", "review": "index.html"}.get(name, ""))
        assert MARKUP in page.inner_text("body")
        assert MARKUP in page.title() or name == "review"
        assert page.locator("blink, [onerror]").count() == 0

    page = visit(tmp_path / "run.html")
    page.click(".item > summary")
    page.click("#results tbody a")
    assert page.locator(".item[open]").count() == 1
