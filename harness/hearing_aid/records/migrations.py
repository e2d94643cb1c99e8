"""Turns the JSON of an older format into today's. The files themselves are never rewritten."""

import json
from importlib.resources import files
from typing import Any

Json = dict[str, Any]

_FIGURES = {
    "maximum stable gain": ("stable gain", "maximum_stable_gain_db"),
    "added stable gain": ("stable gain", "added_stable_gain_db"),
    "stable gain without the canceller": ("stable gain", "stable_gain_without_canceller_db"),
    "recovery time": ("recovery", "recovery_time_s"),
    "entrainment": ("entrainment", "entrainment_db"),
    "distance from the preferred gain": ("volume", "volume_error_db"),
    "SII lost to the volume": ("volume", "sii_lost"),
    "last correction as a share of the first": ("learning", "correction_left_percent"),
}
"""The measure and the reading that each figure of a bench procedure has become."""


def run(stored: Json) -> Json:
    table = json.loads(files(__package__).joinpath("version_1_measures.json").read_text(encoding="utf-8"))
    ids = {one["name"]: one["id"] for measure in table.values() for one in measure["quantities"]}
    return stored | {
        "format_version": 2,
        "measures": table,
        "rig_group": next((rig["group"] for rig in stored.get("rigs", ())), ""),
        "rigs": [_rig(rig) for rig in stored.get("rigs", ())],
        "baselines_sha256": "",
        "requirements": {item["name"]: item.get("requirements", ()) for item in stored.get("items", ())},
        "items": [_item(item, stored["simulated"], ids) for item in stored.get("items", ())],
    }


def baseline(stored: Json) -> Json:
    takes = stored["takes"]
    return stored | {
        "format_version": 2,
        "measures": _measures(takes),
        # Version 1 does not say which scenarios were opt-in. Bench procedures were, as a rule.
        "in_suite": not any(map(_figures, takes)),
        "takes": [_take(take, stored["conditions"]["simulated"]) for take in takes],
    }


def detector_baseline(stored: Json) -> Json:
    return stored | {"format_version": 2}


def _rig(rig: Json) -> Json:
    if rig["simulated"] and rig.get("identity"):
        return rig | {"identity": rig["identity"] | {"stand_in": "the built-in model"}}
    return rig


def _item(item: Json, simulated: bool, ids: dict[str, str]) -> Json:
    takes = item.get("takes", ())
    has_result = any(map(_figures, takes))
    baselines = {
        key: used | {"takes": [_take(take, simulated) for take in used.get("takes", ())]}
        for key in ("baseline", "release")
        if (used := item.get(key))
    }
    return {
        **item,
        **baselines,
        "scenario": item["name"] if item["kind"] == "scenario" else "",
        "measures": _measures(takes),
        "gates": [_gate(gate, ids) for gate in item.get("gates", ())],
        "takes": [
            _take(take, simulated)
            | {"leading": has_result and bool(take.get("measures")) and not _figures(take)}
            for take in takes
        ],
    }


def _gate(gate: Json, ids: dict[str, str]) -> Json:
    words = gate["measure"].removeprefix("mean ")
    quantity = next((id for name, id in ids.items() if words.startswith(name)), "")
    return gate | {"quantity": quantity, "against_release": words.endswith(", since the release")}


def _take(take: Json, simulated: bool) -> Json:
    take = dict(take)
    coupler = "flat" if simulated else "ear-simulator"
    scales = zip(("left", "right"), take.pop("recording_full_scale_pa", None) or (), strict=False)
    return take | {
        "channels": {ear: {"full_scale_pa": scale_pa, "coupler": coupler} for ear, scale_pa in scales},
        "measures": {ear: _readings(old) for ear, old in take.get("measures", {}).items()},
    }


def _readings(old: Json) -> Json:
    readings = dict(old)
    for figure, value in readings.pop("figures", {}).items():
        name, _, point = figure.partition(" (")
        _, reading = _FIGURES[name]
        readings[reading] = readings.get(reading, {}) | {point.removesuffix(")"): value} if point else value
    return readings


def _figures(take: Json) -> list[str]:
    ears = take.get("measures", {}).values()
    return [figure.partition(" (")[0] for ear in ears for figure in ear.get("figures", ())]


def _measures(takes: list[Json]) -> dict[str, int]:
    ears = [ear for take in takes for ear in take.get("measures", {}).values()]
    names = ["howl", "alpha", "gain"] if ears else []
    names += ["intelligibility" for ear in ears if ear.get("intelligibility") is not None]
    names += [_FIGURES[figure][0] for take in takes for figure in _figures(take)]
    return dict.fromkeys(names, 1)
