"""The figures of a data sheet, and what they have in common with those of speech mapping."""

from collections.abc import Iterator, Mapping
from typing import Any

from hearing_aid.analysis.measures import Measure
from hearing_aid.project.test_box import TEST_PROGRAM
from hearing_aid.records.quantities import Quantity

HFA_HZ = (1000, 1600, 2500)
"""The high-frequency average, HFA, is the mean of the dB values at these."""
_BOUND = "bound_of_"


def figure(
    id: str, name: str, unit: str, worse: str | None, margin: float, **more: Any
) -> Iterator[Quantity]:
    """Yield a quantity that is judged, and the one that holds its bound where there is no value."""
    shared = {"unit": unit, "point_unit": more.get("point_unit", "")}
    judged = {"id": id, "name": name, "worse": worse, "margin": margin, "bound": _BOUND + id}
    yield Quantity.model_validate(judged | shared | more)
    yield Quantity.model_validate({"id": _BOUND + id, "name": f"bound of {name}", "worse": None} | shared)


def reading(id: str, value: float, is_bound: bool) -> dict[str, float]:
    return {_BOUND * is_bound + id: round(value, 2)}


def curve(id: str, points: Mapping[int, tuple[float, bool]]) -> dict[str, dict[int, float]]:
    """Return the readings of a curve, whose points are each a number and whether that is only a bound."""
    return {
        _BOUND * bounds + id: {at: round(value, 2) for at, (value, one) in points.items() if one == bounds}
        for bounds in (False, True)
    }


def _curve(id: str, name: str, unit: str, point_unit: str = "Hz") -> Iterator[Quantity]:
    return figure(id, name, unit, "either", 2, point_unit=point_unit, partial=True)


def _remark(id: str, unit: str, note: str, **more: Any) -> Quantity:
    return Quantity(id=id, unit=unit, worse=None, note=note, **more)


_REMEDY = "Name a program with adaptive features off as `program` in the aid's `test_box` table"
DATA_SHEET = Measure(
    "test-box",
    [
        *figure("ospl90_max_db_spl", "maximum OSPL90", "dB SPL", "either", 1.5),
        *figure("hfa_ospl90_db_spl", "HFA OSPL90", "dB SPL", "either", 1.5),
        *figure("hfa_full_on_gain_db", "HFA full-on gain", "dB", "either", 1.5),
        *figure("reference_test_gain_db", "reference test gain", "dB", "either", 2),
        *figure("range_from_hz", "lower end of the frequency range", "Hz", "higher", 0, margin_percent=15),
        *figure("range_to_hz", "upper end of the frequency range", "Hz", "lower", 0, margin_percent=10),
        *figure("thd_500_percent", "distortion at 500 Hz", "%", "higher", 1, margin_percent=15),
        *figure("thd_800_percent", "distortion at 800 Hz", "%", "higher", 1, margin_percent=15),
        *figure("thd_1600_percent", "distortion at 1600 Hz", "%", "higher", 1, margin_percent=15),
        *figure("equivalent_input_noise_db_spl", "equivalent input noise", "dB SPL", "higher", 2),
        *figure("attack_ms", "attack time", "ms", "either", 2, margin_percent=25),
        *figure("release_ms", "release time", "ms", "either", 5, margin_percent=25),
        *_curve("ospl90_db_spl", "OSPL90", "dB SPL"),
        *_curve("full_on_gain_db", "full-on gain", "dB"),
        *_curve("response_db_spl", "frequency response", "dB SPL"),
        *_curve("input_output_db_spl", "output at 2 kHz", "dB SPL", "dB SPL"),
        Quantity(id="unsteady_tones", name="number of unsteady tones", margin=3, optional=True),
        Quantity(id="reference_volume_db", name="reference test setting", unit="dB", worse=None),
        _remark(
            "reference_gain_excess_db",
            "dB",
            "The volume could not be set to the reference test setting. Response, distortion, noise and "
            "times were measured at the setting that there is, with a gain {value} from it.",
        ),
        _remark("default_test_program", "", f"Tones were played in the program `{TEST_PROGRAM}`."),
        _remark(
            "fights_tones",
            "",
            "The aid fights tones, as a feedback canceller or noise reduction does: their gain moves, or is "
            f"less than that of noise. No figure is taken from tones. {_REMEDY}. If the cause is slow "
            "compression, raise `slowness` there.",
        ),
        _remark(
            "unsteady_at_hz",
            "",
            "Some tones did not hold still, and give no figure: {value}. A canceller, a frequency shift, "
            f"noise reduction or slow compression does that. {_REMEDY}, or raise `slowness` there.",
            point_unit="Hz",
        ),
    ],
    None,
    suits=lambda scenario: scenario.procedure_kind == "data-sheet",
)
