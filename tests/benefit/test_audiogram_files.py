import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.audiogram_files import load_audiogram, load_audiograms
from hearing_aid.errors import HearingAidError
from hearing_aid.files import tables
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS, Audiogram

LEFT = Audiogram((500, 1000, 1500), (20, 32.5, 50))
RIGHT = Audiogram((500, 1000, 1500), (25, 40, 60))
PLAIN = "frequency_hz,left,right\n500,20,25\n1000,32.5,40\n1500,50,60\n"


def saved(folder, text, name="ears.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def test_standard_names_in_any_case():
    assert load_audiograms("n3") == (STANDARD_AUDIOGRAMS["N3"],) * 2


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffAudiogram, May\r\n\r\nFrequency (Hz);Right ear;Left ear\r\n"
        "1.500;60;50\r\n;;\r\n500;25;20\r\n1.000;40;32,5",
        "kHz\tL\tR\tNote\n0.5\t20 dB\t25 dB HL\tok\n1\t32.5\t40\n1.5\t50\t60\n8\t\t-\n",
        "Ear,500 Hz,1k,1.5 kHz\nRIGHT,25,40,60\nleft,20,32.5,50\nleft bone,0,0,0\n",
        "ear,freq,threshold\nL,500,20\nL,1000,32.5\nL,1500,50\nR,500,25\nR,1000,40\nR,1500,60\n",
        "Hz,Left AC,Left BC,Right AC,Right UCL\n500,20,5,25,100\n1000,32.5,5,40,100\n1500,50,5,60,100\n",
    ],
    ids=["plain", "spreadsheet", "units", "across", "row a point", "other measures"],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert load_audiograms(saved(tmp_path, text).name, tmp_path) == (LEFT, RIGHT)


@pytest.mark.parametrize(
    "text",
    [
        "frequencies_hz = [500, 1000, 1500]\nleft = [20, 32.5, 50]\nright = [25, 40, 60]",
        "[Left]\n500 = 20\n1000 = 32.5\n1500 = 50\n[Right]\n500 = 25\n1k = 40\n1500 = 60",
    ],
)
def test_toml(tmp_path, text):
    assert load_audiograms(saved(tmp_path, text, "ears.TOML")) == (LEFT, RIGHT)


def test_thresholds_that_name_no_ear_are_for_both(tmp_path):
    assert load_audiogram(saved(tmp_path, "Hz,dB HL\n500,20\n1000,32.5\n1500,50"), None) == LEFT


def test_an_ear_is_chosen_where_they_differ(tmp_path):
    assert load_audiogram(saved(tmp_path, PLAIN), "right") == RIGHT
    with pytest.raises(HearingAidError, match="the ears differ"):
        load_audiogram(saved(tmp_path, PLAIN), None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "500,20,25\n1000,30,40", "no header row"),
        ("a.csv", PLAIN.replace("60", "NR"), "line 4: 'NR' is no threshold"),
        ("a.csv", PLAIN.replace("60", "600"), "line 4: '600' is no threshold"),
        ("a.csv", PLAIN.replace("32.5", "32,5"), "line 3: more cells"),
        ("a.csv", PLAIN + "50,20,20", "'50' is no frequency"),
        ("a.csv", PLAIN + "500,45,25", "a second left threshold at 500 Hz"),
        ("a.csv", "ear,500,1OOO,2000,4000\nboth,20,30,40,50", "'1OOO' is no frequency"),
        ("a.csv", "Hz,left\n500,20\n1000,30", "the right ear needs"),
        ("a.csv", "Hz,dB\n500,-15\n1000,-20", "a hearing loss is positive"),
        ("a.csv", PLAIN.encode("utf-16"), "save it as 'CSV UTF-8'"),
        ("a.toml", "frequencies_hz = [500, 1000]\nleft = [20]", "'left' needs a list"),
        ("a.toml", "lfet = [20]", "unknown key 'lfet'"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, name, text, message):
    with pytest.raises(HearingAidError, match=message):
        load_audiograms(saved(tmp_path, text, name))


def test_an_unknown_name_lists_the_known():
    with pytest.raises(HearingAidError, match="N1, N2"):
        load_audiograms("N8")


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_BYTES", 10)
    with pytest.raises(HearingAidError, match="larger than"):
        load_audiograms(saved(tmp_path, PLAIN))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(-1200, 1200), st.sampled_from(".,"), st.sampled_from(["", " dB", "DB"]))
def test_numbers_read_back(tenths, mark, unit):
    assert tables.number(f"{tenths / 10}{unit}".replace(".", mark), "db") == tenths / 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("JSON", '{"L1": {"cfs": [250, 500, 1000], "left": [20, 25, 30]}}'),
        ("XML", '<?xml version="1.0"?><A/>'),
    ],
)
def test_another_format_is_named_as_such(tmp_path, name, text, encoding):
    (tmp_path / "wearer.dat").write_text(text, encoding)
    with pytest.raises(HearingAidError, match=f"{name} is not a format that is read"):
        load_audiograms(tmp_path / "wearer.dat")
