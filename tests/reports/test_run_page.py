import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from threading import Thread

import pytest

from hearing_aid.labels import read_labels
from hearing_aid_reports.run_report import write_run_report
from support import stored_runs as made

NOTE_SEEKS = (
    "() => { document.querySelector('audio').onseeking = ({ target }) => window.sought = target.currentTime }"
)
SETTLED = """before => {
    const { src, readyState, seeking } = document.querySelector('audio');
    return src != before && readyState >= 2 && !seeking;
}"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A failed run, zipped and unpacked somewhere else."""
    home = tmp_path_factory.mktemp("report")
    folder = home / "run"
    made.store(
        folder,
        made.scenario(folder, "alarm", 1),
        made.scenario(folder, "speech phone", 5),
        made.scenario(folder, "music", 12, tags=("tonal",)),
        planned=("alarm", "speech phone", "music", "detector", "kettle"),
    )
    write_run_report(folder)
    shutil.unpack_archive(shutil.make_archive(home / "run", "zip", folder), home / "moved é #1")
    shutil.rmtree(folder)
    return home / "moved é #1" / "index.html"


def rows(page):
    return page.locator("#results tbody tr:visible th").all_inner_texts()


def audio(page, name):
    return page.evaluate(f"document.querySelector('audio').{name}")


def test_the_first_screen_explains_the_verdict(visit, report):
    page = visit(report)
    headline = page.inner_text(".headline")
    assert all(word in headline for word in ("Failed", "v2", "2.1.0", "booth", "2 failed", "1 missing"))
    assert "Howl, 2 tests. Worst is music: The right ear's howl time is 12 %." in page.inner_text(
        "#cause-firmware"
    )
    causes = page.locator(".causes").bounding_box()
    assert causes["y"] + causes["height"] < 768
    cell = page.inner_text("#results [data-name=music] td:nth-child(3)").replace("\xa0", " ")
    assert all(text in cell for text in ("12 %", "failed", "limit ≤ 3 %", "baseline 0.5"))
    assert "431" in page.inner_text(".confusion")


def test_the_table_filters(visit, report):
    page = visit(report)
    page.fill("#filter", "PHONE")
    assert rows(page) == ["speech phone"]
    page.fill("#filter", "tonal req-7")
    assert rows(page) == ["music"]
    assert page.locator(".item:visible").count() == 1
    page.fill("#filter", "")
    page.select_option("#verdict", "passed")
    assert rows(page) == ["alarm", "detector"]


def test_a_requirement_selects_only_its_own_tests(visit, tmp_path):
    items = (made.scenario(name=f"test-{id}", requirements=(id,)) for id in ("FB-1", "FB-12"))
    page = visit(write_run_report(made.store(tmp_path, *items)))
    page.fill("#filter", "fb-1")
    assert rows(page) == ["test-FB-1"]


def opened(page):
    return page.locator(".item[open]:visible > summary b").all_inner_texts()


def test_filter_sort_and_open_sections_survive_a_reload(visit, report):
    page = visit(report)
    page.select_option("#verdict", "failed")
    page.get_by_role("button", name="Howl", exact=True).dblclick()
    page.click("[id='test-speech phone'] > summary")
    page.click("#test-music > summary")
    page.wait_for_url(lambda url: "open=music" not in url and "open=speech" in url)
    page.reload()
    assert (page.input_value("#verdict"), rows(page)) == ("failed", ["speech phone", "music"])
    assert opened(page) == ["speech phone"]


@pytest.mark.parametrize("link", ["#cause-firmware .listen", "#cause-firmware a"])
def test_back_returns_to_the_findings_with_their_filter(visit, report, link):
    page = visit(report)
    page.fill("#filter", "alarm")
    page.locator(link).first.click()
    assert (page.input_value("#filter"), opened(page)) == ("", ["music"])
    assert page.evaluate("scrollY") > 300
    page.go_back()
    page.wait_for_function("scrollY < 300")
    assert (page.input_value("#filter"), rows(page)) == ("alarm", ["alarm"])
    assert audio(page, "paused")


def test_a_link_pasted_into_the_open_page_opens_its_section(visit, report):
    visit(report)
    page = visit(report, "#test-alarm")
    page.wait_for_selector("#test-alarm[open]")


def test_a_server_without_range_requests_keeps_the_place(browser, report):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=report.parent))
    Thread(target=server.serve_forever).start()
    try:
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            page.locator("#test-music .position").fill("2")
            for name, expected_s in {"right": 2, "reference": 2 - made.LAG_S}.items():
                before = audio(page, "src")
                page.click(f"#test-music [data-name={name}]")
                page.wait_for_function(SETTLED, arg=before)
                assert audio(page, "currentTime") == pytest.approx(expected_s, abs=0.005)
    finally:
        server.shutdown()
        server.server_close()


def test_an_event_loops_and_one_key_switches_to_the_baseline(visit, report):
    page = visit(report)
    page.evaluate(
        "() => { window.seeks = []; document.querySelector('audio').onseeking = "
        "({ target }) => seeks.push(target.currentTime) }"
    )
    page.click("#cause-firmware .listen")
    page.keyboard.press("l")
    page.keyboard.press("b")
    assert page.inner_text("#test-music .tracks [aria-pressed=true]") == "Baseline right"
    start_s = made.HOWL.start_s - 0.3 - made.LAG_S + made.BASELINE_LAG_S
    page.wait_for_function("at => seeks.length > 2 && Math.abs(seeks.at(-1) - at) < 0.001", arg=start_s)
    page.keyboard.press("b")
    assert page.inner_text("#test-music .tracks [aria-pressed=true]") == "Right"
    assert page.inner_text("#test-music .play") == "Pause"
    page.click("#test-music > summary")
    page.wait_for_function("document.querySelector('#test-music .play').textContent == 'Play'")
    assert audio(page, "paused")


def test_a_section_can_be_read_where_scripts_are_blocked(browser, report):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(report.as_uri())
        assert page.locator("#test-music .chart").first.is_visible()


def test_no_link_plays_a_raw_recording(visit, report):
    page = visit(report)
    assert page.locator("a[href$='.flac'], a[href$='.wav']").count() == 0
    assert "takes/music/1-1.flac" in page.inner_text("#test-music .files")


def test_a_phone_shows_the_page_with_no_sideways_scrolling_or_overprinted_times(visit, report):
    page = visit(report)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    labels = [one.bounding_box() for one in page.locator("#test-music .axis i:visible").all()]
    assert len(labels) >= 2
    assert all(one["x"] + one["width"] <= other["x"] for one, other in pairwise(labels))


def test_the_table_sorts_by_keyboard(visit, report):
    page = visit(report)
    howl = page.get_by_role("button", name="Howl", exact=True)
    howl.press("Enter")
    assert rows(page)[:3] == ["music", "speech phone", "alarm"]
    page.keyboard.press("Enter")
    assert rows(page)[-3:] == ["alarm", "speech phone", "music"]
    page.get_by_role("button", name="Scenario").press("Space")
    assert rows(page) == ["alarm", "detector", "kettle", "music", "speech phone"]


def test_a_click_on_an_event_plays_it_in_its_ear_and_stops_after_it(visit, report):
    page = visit(report)
    assert audio(page, "paused")
    page.evaluate(NOTE_SEEKS)
    page.click("#test-music .event.howl")
    page.wait_for_function("window.sought")
    assert page.inner_text("#test-music .tracks [aria-pressed=true]") == "Right"
    assert audio(page, "volume") <= 0.5
    page.wait_for_function("document.querySelector('audio').paused")
    assert page.evaluate("sought") == pytest.approx(made.HOWL.start_s - 0.3, abs=0.01)
    assert audio(page, "currentTime") > made.HOWL.end_s


def test_tracks_switch_at_the_same_place_in_the_programme(visit, report):
    page = visit(report)
    page.locator("#test-music .position").fill("2")
    sources = set()
    for name, expected_s in {
        "Right": 2,
        "Reference": 2 - made.LAG_S,
        "Baseline left": 2 - made.LAG_S + made.BASELINE_LAG_S,
        "Left": 2,
    }.items():
        page.locator("#test-music").get_by_role("button", name=name, exact=True).press("Enter")
        page.wait_for_function("document.querySelector('audio').readyState >= 2")
        assert audio(page, "currentTime") == pytest.approx(expected_s, abs=0.005)
        sources.add(audio(page, "src"))
    assert len(sources) == 4


def test_playing_goes_on_through_a_switch(visit, report):
    page = visit(report)
    page.locator("#test-music .position").fill("1")
    page.evaluate(NOTE_SEEKS)
    # In one go, since a slow machine could reach the end between two calls.
    page.locator("#test-music").evaluate(
        """item => {
            item.querySelector('.play').click();
            item.querySelector('[data-name=right]').click();
        }"""
    )
    page.wait_for_function("document.querySelector('audio').currentTime > 1.1")
    assert page.evaluate("sought") == pytest.approx(1, abs=0.05)


def test_a_finding_leads_to_its_sound(visit, report):
    page = visit(report)
    page.evaluate(NOTE_SEEKS)
    page.click("#cause-firmware .listen")
    page.wait_for_function("window.sought")
    assert page.locator("#test-music .take.current").count() == 1
    assert page.evaluate("sought") == pytest.approx(made.HOWL.start_s - 0.3, abs=0.01)


def test_events_movements_and_baseline_share_the_spectrogram_s_axis(visit, report):
    item = visit(report, "#test-speech%20phone").locator("[id='test-speech phone']")
    picture = item.locator("[data-ear=right] img")
    picture.scroll_into_view_if_needed()
    assert picture.evaluate("image => image.decode().then(() => image.naturalHeight)") == 129
    axis = picture.bounding_box()

    def start_s(selector):
        left = item.locator(selector).evaluate("element => element.getBoundingClientRect().left")
        return (left - axis["x"]) / axis["width"] * made.DURATION_S

    assert start_s(".event.howl") == pytest.approx(made.HOWL.start_s, abs=0.02)
    assert start_s(".movement") == pytest.approx(1.5 + made.LAG_S, abs=0.02)
    assert item.locator(".lane.alpha path").get_attribute("d") == f"M{0.75 + made.LAG_S:.2f} 0h0.40"
    assert item.locator("figcaption").all_inner_texts() == ["Gain", "Band intelligibility"]


def test_labels_download_and_the_command_is_copied(visit, report):
    page = visit(report)
    with page.expect_download() as download:
        page.click("#test-music >> text=Audacity labels")
    labels = read_labels(download.value.path())
    assert [(event.kind, event.ear, event.start_s) for event in labels] == [
        ("alpha", "left", 1),
        ("howl", "right", 2),
    ]
    page.click("#test-music .copy")
    page.wait_for_selector("#test-music >> text=Copied")
    page.press("#filter", "ControlOrMeta+v")
    assert page.input_value("#filter") == "pytest --hearing-aid=v2 -k music"


def test_simulated_and_replayed_runs_say_so_at_the_top(visit, tmp_path):
    page = visit(write_run_report(made.store(tmp_path, made.scenario(), simulated=True, replay_of="night-9")))
    first, second = page.inner_text("body").split("\n\n")[:2]
    assert first.startswith("Simulated.")
    assert second.startswith("Replay.")


def test_an_edited_record_is_marked_and_does_not_show_as_passed(text_of, tmp_path):
    record = made.store(tmp_path, made.scenario()) / "run.json"
    record.write_bytes(record.read_bytes().replace(b"2.1.0", b"2.1.1"))
    text = text_of(write_run_report(tmp_path))
    assert all(words in text for words in ("Edited.", "has changed", "Invalid v2"))


def test_a_value_just_past_its_limit_does_not_look_equal_to_it(tmp_path):
    page = write_run_report(made.store(tmp_path, made.scenario(howl_percent=3.0004)))
    assert '<b class="sign">3.0004' in page.read_text(encoding="utf-8")


def test_twenty_fittings_show_their_worst_case_on_the_first_screen(visit, tmp_path):
    fittings = {f"N{number}-open": "" for number in range(20)}
    percents = {"music[N3-open]": 5, "kettle[N17-open]": 20}
    items = [
        made.scenario(None, name := f"{scenario}[{fitting}]", percents.get(name, 0), fitting=fitting)
        for fitting in fittings
        for scenario in ("music", "kettle")
    ]
    page = visit(write_run_report(made.store(tmp_path, *items, fittings=fittings)))
    worst = page.locator("#cause-firmware a").first
    assert (worst.inner_text(), worst.bounding_box()["y"] < 400) == ("kettle[N17-open]", True)
    assert page.locator("#fittings td").count() == 40
    page.select_option("#fitting", "N1-open")
    assert rows(page) == ["music[N1-open]", "kettle[N1-open]"]
    page.locator("#fittings td.failed a").first.click()
    assert "music[N3-open]" in opened(page)
