from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.audio import Audio, pascal, rms, write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.folder import safe_name
from hearing_aid.runs.plan import Plan
from hearing_aid_scenarios import BUILT_IN
from support.lab import SCENARIOS, SIMULATOR, noise

BENCH = '[rigs.{}]\n{}\ncard = {{ host_api = "ASIO", name = "Fireface" }}\n'


def project(lab):
    return load_project(lab.root / "hearing-aid.toml")


def scenarios(lab):
    return {scenario.name: scenario for scenario in load_scenarios(project(lab), BUILT_IN)}


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("repeats", "repeat", "unknown key `repeat`. Did you mean `repeats`?"),
        ("[detector]", "[Detector]", "Did you mean `detector`?"),
        (
            "canceller.step",
            "canceller.stepp",
            "`aids.howling.simulated.canceller.stepp`. Did you mean `step`?",
        ),
        ("repeats = 2", "repeats = 0", "`repeats`: Input should be greater than or equal to 1, not 0"),
        ("repeats = 2", "limits.howl_ceiling_percent = nan", "finite number"),
        ("repeats = 2", "repeats = 2,5", "line 3"),
        ('audiogram = "N3"', "", "`aids.good.audiogram` is missing"),
        ("[detector]", "[detector]\nresults = 'x'", "at the top of the file"),
        ("simulated = {}", "howl_ceiling_percent = 1", "It belongs under `limits`"),
        ("[aids.good]", "[aids.v2.1]", 'in quotes, as in "v2.1"'),
        ("simulated = {}", "firmware = 2.10", "Put it in quotes"),
        ('"frozen"', '"data\\frozen"', "forward slashes"),
    ],
)
def test_a_fault_in_the_config_names_the_file_and_the_key(lab, old, new, told):
    lab.edit(old, new)
    with pytest.raises(HearingAidError) as error:
        project(lab)
    assert told in str(error.value)
    assert "hearing-aid.toml" in str(error.value)


def test_a_file_saved_on_windows_reads_the_same(lab):
    before, path = project(lab), lab.root / "hearing-aid.toml"
    text = path.read_text()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert project(lab) == before
    path.write_text(text, encoding="utf-16")
    with pytest.raises(HearingAidError, match="Save it as UTF-8"):
        project(lab)


def test_the_simulator_is_no_default_beside_a_real_rig(lab):
    lab.edit(SIMULATOR, SIMULATOR + BENCH.format("a", ""))
    assert project(lab).choose_rigs() == ["a"]
    assert project(lab).choose_rigs(["simulator"]) == ["simulator"]


def test_only_rigs_of_one_group_share_a_run(lab):
    lab.edit(SIMULATOR, SIMULATOR + BENCH.format("a", 'group = "x"') + BENCH.format("b", 'group = "x"'))
    assert project(lab).choose_rigs() == ["a", "b"]
    with pytest.raises(HearingAidError, match="not interchangeable"):
        project(lab).choose_rigs(["a", "simulator"])
    lab.edit('group = "x"', "")
    with pytest.raises(HearingAidError, match="not interchangeable"):
        project(lab).choose_rigs()


def test_audio_that_no_scenario_file_uses_is_a_scenario_itself(lab):
    soundfile.write(lab.root / "scenarios" / "Tür 1.WAV", np.tile(noise(1, 2, 44_100).samples, 2), 44_100)
    lab.write("scenarios/._rush.flac", "what macOS leaves on a share")
    write_audio(lab.root / "scenarios" / "street" / "wind.flac", noise(2))
    found = scenarios(lab)
    assert set(found) == {*SCENARIOS, "Tür 1", "street-wind"}
    programme = found["Tür 1"].programme().audio
    assert (programme.channels, programme.duration_s) == (1, 2)
    assert rms(programme.samples) == pytest.approx(pascal(65), rel=1e-4)


def test_the_project_folder_may_hold_the_sounds_beside_runs_and_baseline_audio(lab):
    lab.edit('"scenarios"', '"."')
    lab.write("night/run.json", "{}")
    for folder in ("night/takes/hiss", "results/report-media"):
        write_audio(lab.root / folder / "take.flac", noise(1))
    assert any((lab.root / "baseline-audio").iterdir())
    assert set(scenarios(lab)) == {"hiss", "scenarios-rush", "scenarios-wind", "frozen-a"}


def test_a_scenario_file_may_cover_a_folder_of_sounds(lab):
    lab.write(
        "loud.toml",
        "audio = 'scenarios\\'\nlevel_db_spl = 80\nmovements = [{ start_s = 0, hold_s = 0.2, ear = 'Left' }]",
    )
    lab.edit('"scenarios"', '["loud.toml", "built-in/flute-st*"]')
    found = scenarios(lab)
    assert list(found) == [*(f"loud-{name}" for name in SCENARIOS), "flute-still"]
    assert (found["loud-wind"].level_db_spl, found["loud-wind"].movements[0].ear) == (80, "left")


def test_noise_is_looped_and_mixed_at_its_ratio(lab):
    write_audio(lab.root / "scenarios" / "talk.flac", noise(5, 4))
    keys = 'audio = "talk.flac"\nstart_s = 1\nduration_s = 2.5\ntags = "Speech"'
    lab.write("scenarios/talk.toml", keys + '\nnoise = "wind.flac"\nsnr_db = 6')
    programme = scenarios(lab)["talk"].programme()
    added = programme.audio.samples - programme.speech.samples
    assert programme.audio.duration_s == 2.5
    assert rms(added) == pytest.approx(pascal(59), rel=1e-3)
    assert rms(added[-5000:]) > pascal(50)


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ('audio = "hiss.flac"\nlevel = 70', "Did you mean `level_db_spl`?"),
        (
            'audio = "hiss.flac"\n[[movements]]\nstart_s = 0\nhold = 1',
            "`movements[1].hold`. Did you mean `hold_s`?",
        ),
        ('audio = "hiss.flac"\nmovements = [{ start_s = 0.5 }]', "a movement ends at 2.1 s, after the audio"),
        ('audio = "hiss.flac"\n[movements]\nstart_s = 0', "[[movements]], with two brackets"),
        ('audio = "hiss.flac"\nduration_s = 3', "3 s are needed"),
        ('audio = "hiss.flac"\nsnr_db = 3', "both `noise` and `snr_db`"),
        ('audio = "hiss.flac"\nname = "Pooled"', "is taken by an item of every suite"),
        ('audio = "hiss.flac"\nname = "a::b"', "::"),
        ('audio = "hiss.flac"\ntags = ["two words"]', "tag"),
        ('audio = "gone.flac"', "there is no audio file"),
        ('audio = "hiss.toml"', "cannot be read as audio"),
        ('audio = "sounds\\tone.flac"', "forward slashes"),
        ("audio = []", "names no audio file"),
    ],
)
def test_a_fault_in_a_scenario_names_the_file_and_the_cause(lab, keys, told):
    lab.write("scenarios/hiss.toml", keys)
    with pytest.raises(HearingAidError) as error:
        scenarios(lab)
    assert told in str(error.value)
    assert "hiss.toml" in str(error.value)


@pytest.mark.parametrize(
    ("entry", "told"), [("nowhere", "no scenario or audio file"), ("built-in/flute-stil", "`flute-still`")]
)
def test_an_entry_that_finds_nothing_is_an_error(lab, entry, told):
    lab.edit('"scenarios"', f'["scenarios", "{entry}"]')
    with pytest.raises(HearingAidError, match=told):
        scenarios(lab)


def test_a_sound_that_cancels_in_mono_is_refused(lab):
    write_audio(lab.root / "scenarios" / "wind.flac", Audio(noise(1).samples * [1, -1], 20_000))
    with pytest.raises(HearingAidError, match="silent"):
        scenarios(lab)["wind"].programme()


@settings(derandomize=True, database=None)
@given(st.text(min_size=1) | st.sampled_from(["con", "NUL", "com1", "..", "a/../b", "a\n", "Hiss"]))
def test_any_name_gives_a_file_name_of_its_own_that_windows_takes(name):
    safe = safe_name(name)
    assert safe.isascii() and safe.replace("-", "").replace("_", "").isalnum() and len(safe) <= 60
    assert safe == safe.lower() and safe not in ("con", "nul", "com1")
    assert name.swapcase() == name or safe_name(name.swapcase()) != safe


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("howl_celing_percent = 1", "`limits.howl_celing_percent`. Did you mean `howl_ceiling_percent`?"),
        ("repeats = 2", "at the top of the file"),
        ("howl_ceiling_percent = 130", "from 0 to 100, not 130"),
        ("intelligibility_margin = 4", "less than or equal to 1, not 4"),
        ("alpha_margin_s = -1", "greater than or equal to 0"),
        ("artefact_widening = 50", "less than or equal to 10"),
    ],
)
@pytest.mark.parametrize("file", ["hearing-aid.toml", "scenarios/hiss.toml"])
def test_a_limit_that_no_quantity_has_or_can_take_is_refused(lab, file, line, told):
    lab.write(file, (lab.root / file).read_text(encoding="utf-8") + f"\n[limits]\n{line}")
    with pytest.raises(HearingAidError) as error:
        Plan(project(lab), project(lab).aid("good"), list(scenarios(lab).values()), ["simulator"], 0)
    assert told in str(error.value) and Path(file).name in str(error.value)


@pytest.mark.parametrize("drift", [0, 0.05])
def test_an_offset_neither_counts_towards_the_level_nor_is_played(lab, drift):
    quiet = noise(0).samples[:, 0] / 20
    write_audio(lab.root / "scenarios/plain.wav", Audio(quiet, 20_000))
    write_audio(
        lab.root / "scenarios/offset.wav", Audio(quiet + np.linspace(0.05, 0.05 + drift, 20_000), 20_000)
    )
    plain, offset = (scenarios(lab)[name].programme().audio.samples for name in ("plain", "offset"))
    assert rms(offset - plain) < 0.03 * pascal(65)


@pytest.mark.parametrize(
    ("name", "told"), [("a.m4a", "WAV or FLAC"), ("a.AAC", "WAV or FLAC"), ("call.toml.txt", "to call.toml")]
)
def test_a_scenario_that_cannot_be_read_is_named(lab, name, told):
    lab.write(f"scenarios/{name}", "something")
    with pytest.raises(HearingAidError, match=f"{name}: .*{told}"):
        scenarios(lab)


def test_audio_is_read_under_any_suffix(lab):
    soundfile.write(lab.root / "scenarios/field.bwf", noise(0).samples, 20_000, format="WAV")
    assert "field" in scenarios(lab)


@pytest.mark.parametrize(
    ("table", "peak_hz"), [('kind = "tone", hz = 800', 800), ('kind = "Sweep", hz = 500, to_hz = 501', 500)]
)
def test_a_generated_sound_has_its_level_and_frequency(lab, table, peak_hz):
    lab.write("scenarios/made.toml", f"duration_s = 1\nlevel_db_spl = 70\ngenerate = {{ {table} }}")
    samples = scenarios(lab)["made"].programme().audio.samples[:, 0]
    assert rms(samples) == pytest.approx(pascal(70))
    assert np.abs(np.fft.rfft(samples)).argmax() == pytest.approx(peak_hz, abs=1)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('generate.kind = "noise"', "needs `duration_s`"),
        ('duration_s = 1\ngenerate.kind = "tone"', "tone takes `hz`"),
        ('audio = "hiss.flac"\ngenerate.kind = "noise"', "not both"),
        ('audio = "hiss.flac"\nactions = [{ at_s = 5, volume_db = 3 }]', "make `at_s` smaller"),
    ],
)
def test_a_generated_sound_or_an_action_must_make_sense(lab, text, told):
    lab.write("scenarios/made.toml", text)
    with pytest.raises(HearingAidError, match=told):
        scenarios(lab)
