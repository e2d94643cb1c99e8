"""A lab's own measure, from the guide's conftest to the sign-off."""

import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from hearing_aid import api
from hearing_aid.errors import HearingAidError
from hearing_aid.runs import measure_table
from support.lab_plugin import ToneDetector
from support.needs import CHECKOUT

GUIDE = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/extending.md").read_text("utf-8"), re.DOTALL)[1]
LOUD = """[aids.loud]
audiogram = "N3"
baseline = "good"
simulated = { gain_db = 6 }
"""


def test_the_guides_measure_reaches_gate_junit_trend_and_sign_off(lab, monkeypatch):
    monkeypatch.setattr("hearing_aid_models.loading.load_detector", ToneDetector)
    assert len(GUIDE.splitlines()) < 30
    lab.write("conftest.py", GUIDE)
    lab.edit("[aids.dead]", LOUD + "[aids.dead]")
    unscored = lab.pytest("-k", "hiss")
    assert unscored.items["hiss"].status == "no baseline" and "baseline rescore good" in unscored.text
    assert lab.command("baseline", "rescore", "good", "--reason", "top").exit_code == 0
    good, loud = lab.pytest(), lab.pytest(aid="loud")
    assert good.run.verdict == "passed", good.text
    for name in ("hiss", "pooled"):
        assert "top" in loud.items[name].message.partition(":")[0]
    properties = {one.get("name") for one in ElementTree.parse(loud.junit).iter("property")}
    assert {"top.left.top_db_spl", "top.left.top_db_spl.limit", "top.mean_top_db_spl"} <= properties

    lab.edit("[detector]", "[limits]\ntop_ceiling_db_spl = 60\n[detector]")
    assert "top_ceiling_db_spl: at most 60" in lab.pytest("-k", "hiss").text

    (lab.root / "conftest.py").unlink()  # Pages need nothing but the record.
    assert lab.command("report", good.folder, loud.folder, "--trend", "--out", "trend.html").exit_code == 0
    assert lab.command("sign-off", loud.folder, "--draft", "--out", "bundle").exit_code == 0
    assert re.search(r"(?i)>\s*top\b", (lab.root / "trend.html").read_text("utf-8"))
    page = (lab.root / "bundle/sign-off.html").read_text("utf-8")
    assert "top_margin_db" in page and "hiss (top)" in page


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("peak_pa / pascal(0)", "peak_pa / nowhere", "The measure `top` failed: NameError"),
        ('{"top_db_spl"', '{"tpo_db_spl"', "it gave `tpo_db_spl`"),
        ("20 * np.log10(peak_pa / pascal(0))", "np.nan", "does not show the left ear's top"),
    ],
)
def test_a_broken_measure_is_no_pass_and_no_fault_of_the_firmware(lab, old, new, told):
    lab.write("conftest.py", GUIDE.replace(old, new))
    item = lab.pytest("-k", "hiss").items["hiss"]
    assert item.verdict == "invalid" and told in item.message


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('Measure("top"', 'Measure("howl"', "more than one measure is named `howl`"),
        ('id="top_db_spl"', 'id="howl_time"', "more than one quantity"),
        ('[Measure("top", [top], read_peak, version=1)]', "[top]", "is not a `Measure`"),
        ("import numpy", "import numpi", "could not be loaded"),
    ],
)
def test_a_measure_that_cannot_be_registered_is_refused(tmp_path, old, new, told):
    (tmp_path / "conftest.py").write_text(GUIDE.replace(old, new))
    with pytest.raises(HearingAidError, match=told):
        measure_table.load_measures(tmp_path)


def test_measures_in_another_conftest_are_not_passed_over(lab):
    lab.write("checks/conftest.py", GUIDE)
    result = lab.pytest()
    assert result.code != 0 and "move `hearing_aid_measures`" in result.text


def test_a_package_registers_a_measure_by_entry_point(tmp_path, monkeypatch):
    measure = api.Measure("theirs", [api.Quantity(id="theirs_db")], lambda take, ear: {})
    groups = {"hearing_aid.measures": [SimpleNamespace(load=lambda: measure)]}
    monkeypatch.setattr(measure_table, "entry_points", lambda group: groups[group])
    assert measure_table.load_measures(tmp_path)["theirs"] is measure


def test_a_scenario_chooses_its_measures_and_may_be_silent(lab):
    lab.write("scenarios/few.toml", 'audio = "hiss.flac"\nmeasures = ["howl"]')
    lab.write("scenarios/quiet.toml", 'generate.kind = "silence"\nduration_s = 1')
    lab.accept(lab.pytest("-k", "few or quiet", seed=0))
    items = lab.pytest("-k", "few or quiet").items
    assert [item.verdict for item in items.values()] == ["passed"] * 2
    assert list(items["few"].measures) == ["howl"] and "gain" not in items["quiet"].measures
    lab.edit('"howl"', '"hwol"', "scenarios/few.toml")
    assert "Did you mean `howl`?" in lab.pytest().text


def test_the_reference_names_all_of_the_api():
    assert set(api.__all__) <= set(re.findall(r"\w+", (CHECKOUT / "docs/api.md").read_text("utf-8")))
