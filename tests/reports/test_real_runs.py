"""The reports on records that the plugin wrote."""

from support.lab import Lab


def test_runs_of_the_plugin_are_reported_and_signed_off_only_as_drafts(visit, command, tmp_path):
    lab = Lab.create(tmp_path)
    lab.write("scenarios/rush.toml", 'audio = "rush.flac"\nprocedure.kind = "entrainment"')
    first = lab.pytest()
    assert "no baseline" in visit(first.folder / "index.html").inner_text("#cause-setup")
    lab.accept(first)
    good, howling, dead = (lab.pytest(aid=aid).folder for aid in ("good", "howling", "dead"))
    assert "right ear" in visit(dead / "index.html").inner_text("#cause-rig")

    page = visit(howling / "index.html")
    assert "Howl" in page.inner_text("#cause-firmware")
    page.click("#cause-firmware .listen")
    page.wait_for_function("document.querySelector('audio').readyState >= 2")
    assert page.locator(".current .tracks button").count() == 5

    page.click("#results [data-name=rush] a")
    assert page.locator("#test-rush [data-name='baseline left']").count() > 0

    assert command("report", good.parent)[0] == 0
    links = visit(good.parent / "trend.html").locator(".headline a").all()
    assert [link.get_attribute("href").partition("#")[0] for link in links] == [
        f"{run.name}/index.html" for run in (dead, good, howling)
    ]

    for run in (good, howling, dead):
        assert command("sign-off", run)[0] == 1
        assert command("sign-off", run, "--draft")[0] == 0
        assert command("verify", f"{run}-sign-off-draft")[0] == 0
