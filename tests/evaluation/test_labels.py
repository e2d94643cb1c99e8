import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid import labels
from hearing_aid.audio.events import EARS, KINDS, Event
from hearing_aid.errors import HearingAidError
from hearing_aid.labels import format_labels, read_labels, write_labels

HOWL = Event("howl", "left", 1.5, 2.25)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("labels") / "take.txt"


def read(path, text):
    path.write_bytes(text.encode())
    return read_labels(path)


def test_written_text_is_what_audacity_exports():
    events = [Event("alpha", None, 3, 4), Event("howl", "left", 1.5, 2.25, 0.9, 2000, 2500, 6)]
    assert format_labels(events) == (
        "1.500000\t2.250000\thowl left\n\\\t2000.000000\t2500.000000\n3.000000\t4.000000\talpha\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t2.25\thowl left",
        "\ufeff1,500000\t2,250000\tHOWL Left\r\n\r\n",
        "1.5\t2.25\tannoying howl (L)\r",
        "1.5\t2.25\tleft_howl, not audible; phone near\n",
        '1.5\t2.25\t"howl left\n\t\t\n',
        "1.5\t2.25\thowl\tleft\t\n\\\t-1.000000\t-1.000000\n",
        "1,5;2,25;howl left\n;;\n",
        '1.5,2.25,"howl left"',
        '"1,5","2,25","howl left"',
        "1,5  2,25 howl left",
        "1.5 ; 2.25 ; howl left",
        "Howl labels of take 12, 2026\n\nstart\tend\tlabel\n15e-1\t2.25\thowling left",
        "# checked twice\n1.5\t2.25\thowl left\n3\t4\t# howl or kettle?",
    ],
)
def test_forms_of_one_label(path, text):
    assert read(path, text) == [HOWL]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("howl", [("howl", None)]),
        ("slight alpha", [("alpha", None)]),
        ("howl, severity 3 (high)", [("howl", None)]),
        ("Alpha both ears", [("alpha", "left"), ("alpha", "right")]),
        ("both right", [("howl", "right"), ("alpha", "right")]),
        ("howl+alpha", [("howl", None), ("alpha", None)]),
    ],
)
def test_meanings(path, text, meant):
    assert [(event.kind, event.ear) for event in read(path, f"1\t2\t{text}")] == meant


def test_point_labels_in_disorder(path):
    assert read(path, "3\t3\thowl\n1.5\talpha") == [Event("alpha", None, 1.5, 1.5), Event("howl", None, 3, 3)]


@pytest.mark.parametrize("low", ["2,800.000000", "2.800,000000", "2 800,0", "2800 Hz"])
def test_a_frequency_range_as_a_spreadsheet_saves_it(path, low):
    assert read(path, f"1\t2\thowl\n\\\t{low}\t-1")[0].low_hz == 2800


def test_a_frequency_range_belongs_to_the_label_above_it(path):
    text = "1\t2\thowl\n\\\t-1\t900,5\n\\\t5\t6\n3\t4\talpha\n5\t6\tcough\n\\\t1\t2\n"
    assert read(path, text) == [Event("howl", None, 1, 2, high_hz=900.5), Event("alpha", None, 3, 4)]


def test_notes_are_left_out_and_named(path, caplog):
    assert read(path, "0\t1\tdoor slam\n1.5\t2.25\thowl left\n3\t4\n5\t5\t\n") == [HOWL]
    assert "3 labels" in caplog.text and "door slam" in caplog.text


@pytest.mark.parametrize("text", ["", "\r\n", "Start (s)\tEnd (s)\tLabel\n"])
def test_a_file_without_labels_is_clean(path, text):
    assert read(path, text) == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1\t2\thwol left", "meant to be 'howl'"),
        ("1\t2\thowl rigth", "meant to be 'right'"),
        ("1\t2\tfeedback", "which artefact it is"),
        ("1\t2\tsevere left", "which artefact it is"),
        ("1\t2\tno howl", "deny"),
        ("1\t2\thowl left, alpha right", "which ear"),
        ("2\t1\thowl", "ends before"),
        ("1\t2.3.4\thowl", "not a time"),
        ("1\tnan\thowl", "not a time"),
        ("1\t\thowl", "not a time"),
        ("0:01.5\t0:02\thowl", "not a time"),
        ("1\t1e999\thowl", "not a time"),
        ("howl\t1\t2", "not a time"),
        ("1,5,2,25,howl", "separate"),
        ("\\\t100\t200", "must follow its label"),
        ("The birch canoe slid on the smooth planks.", "not a time"),
    ],
)
def test_what_could_be_misread_is_refused_by_line(path, line, cause):
    with pytest.raises(HearingAidError, match=f"take.txt, line 2: .*{cause}"):
        read(path, f"\n{line}\n")


def test_a_file_of_notes_alone_is_clean_only_if_they_are_marked(path):
    assert read(path, "1\t2\t# hand near") == []
    with pytest.raises(HearingAidError, match=r"no label names an artefact \('hyl', ''\)"):
        read(path, "1\t2\thyl\n3\t4\t\n")


@pytest.mark.parametrize("start", ["l.5", "", "#DIV/0!"])
def test_a_damaged_first_label_is_not_taken_for_a_title(path, start):
    with pytest.raises(HearingAidError, match="line 1"):
        read(path, f"{start}\t2.25\thowl left\n3\t4\thowl\n")


def test_other_encodings_and_huge_files_are_refused(path, monkeypatch):
    path.write_text("1\t2\thowl", encoding="utf-16")
    with pytest.raises(HearingAidError, match="UTF-8"):
        read_labels(path)
    monkeypatch.setattr(labels, "LARGEST_FILE_BYTES", 5)
    with pytest.raises(HearingAidError, match="too large"):
        read_labels(path)


@st.composite
def events(draw):
    start, end = sorted(draw(st.integers(0, 10**10)) / 10**6 for _ in range(2))
    low, high = (draw(st.none() | st.integers(0, 96_000)) for _ in range(2))
    return Event(
        draw(st.sampled_from(KINDS)), draw(st.sampled_from([*EARS, None])), start, end, None, low, high
    )


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(events(), max_size=5))
def test_labels_come_back_as_written(path, written):
    write_labels(path, written)
    assert read_labels(path) == sorted(written, key=lambda event: event.start_s)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*'\t\n\r\\ ,;."#-\0\xa0', "1", "2.5", "howl", "left", "é"])).map("".join))
def test_any_text_gives_sound_events_or_a_message(path, text):
    try:
        assert all(event.start_s <= event.end_s for event in read(path, text))
    except HearingAidError as error:
        assert "take.txt" in str(error)
