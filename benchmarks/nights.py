"""How often the gates cry wolf, and how often they sleep, on simulated nights of the default suite.

    python benchmarks/nights.py unchanged FAMILY [--nights 100]
    python benchmarks/nights.py changed FAMILY [--nights 20]
    python benchmarks/nights.py faults FAMILY [--catalogue FILE]

A catalogue is a TOML file with one `[NAME]` table a fault. It has `gates`, which lists those that would name
the fault, and the keys of an aid: `simulated = {...}`, or `build = {...}` with what differs from the example.
"""

import argparse
import shutil
import sys
import tempfile
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import fmean

from night_lab import NO_CEILINGS, Firmware, played_s, red_gates

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import firmware as example

FIRST = ["speech-still", "speech-loud", "silence", "level-steps", "flute-still", "power-on", "volume-change"]
"""A faulty night is cut short once a gate has named the fault. This order only saves time."""


class Family:
    def __init__(self, options):
        self.name, self.folder, self.card = options.family, options.keep, options.card
        self.limits = NO_CEILINGS if self.name in ("erratic", "other") else {}
        self.rule = {"fixed": options.fixed, "hasty": options.hasty}
        self.standard = {"simulated": {}}
        if self.name != "built-in":
            library = options.library or self.folder / "aid.so"
            if not library.is_file():
                shutil.copy(example.example_library(), library)
            settings = example.ERRATIC if self.name == "erratic" else ""
            build = {"library": str(library.resolve()), "rate_hz": 24000, "block": 32, "settings": settings}
            self.standard = {"build": build} | ({"audiogram": options.audiogram} if options.audiogram else {})

    def firmware(self, rule=None, **aid):
        if "build" in aid:
            aid["build"] = self.standard["build"] | aid["build"]
        name = self.name + "-card" * self.card
        return closing(Firmware(self.standard | aid, name, self.folder, self.limits, self.card, **rule or {}))

    def with_settings(self, settings):
        return {"build": {"settings": f"{self.standard['build']['settings']} {settings}".strip()}}

    def changes(self):
        if self.name == "built-in":
            return {
                "0.3 dB more gain": {"simulated": {"gain_db": 0.3}},
                "twice the howl": {"simulated": {"modulation": {"wait_ms": 290}}},
            }
        return {
            "0.3 dB more gain": self.with_settings(
                "gain_db=6.3" if self.name == "erratic" else example.HARMLESS
            ),
            "-ffast-math": {"build": {"library": str(example.example_library("-ffast-math"))}},
            "twice the howl": self.with_settings("step=0.008"),
        }

    def faults(self):
        if self.name == "built-in":
            table = example.AUDIBLE_BUILT_IN
            return {name: {"simulated": design, "gates": gates} for name, (design, gates) in table.items()}
        return {
            name: self.with_settings(text) | {"gates": gates}
            for name, (text, gates) in example.AUDIBLE.items()
        }


def nights(family, title, aid, seeds):
    reds, gates, lengths_s, howls = 0, Counter(), [], []
    with family.firmware(family.rule, **aid) as firmware:
        for seed in seeds:
            items = firmware.night(seed)
            reds += any(item.verdict != "passed" for item in items)
            gates.update({gate.gate for gate in red_gates(items)})
            lengths_s.append(played_s(items))
            howls += [gate.value / gate.baseline for gate in items[-1].gates[:1] if gate.baseline]
            told = [f"{item.name}: {gate.message}" for item in items for gate in red_gates([item])]
            print(f"  night {seed}: {lengths_s[-1]:.0f} s", *told[:2], sep="; ", flush=True)
    print(
        f"{family.name}, {title}: red on {reds} of {len(seeds)} nights {dict(gates)}.",
        f"Sound: {fmean(lengths_s):.0f} s on average, {max(lengths_s):.0f} s at most.",
        f"Howl: {fmean(howls or [0]):.2f} of the baseline's.",
    )


def faults(family, catalogue, seed):
    outcomes = Counter()
    for name, table in catalogue.items():
        wanted = set(table.pop("gates"))
        with family.firmware(family.rule, **table) as firmware:
            firmware.cases.sort(key=lambda case: [*FIRST, case.name].index(case.name))
            items = firmware.night(seed, lambda item, wanted=wanted: bool(failed_gates([item]) & wanted))
        failed = failed_gates(items)
        outcome = "named" if failed & wanted else "failed otherwise" if failed else "MISSED"
        outcomes[outcome] += 1
        print(f"  {name}: {outcome} ({', '.join(sorted(failed))}) by {items[-1].name}", flush=True)
    print(f"{family.name}, {len(catalogue)} faults: {dict(outcomes)}")


def failed_gates(items):
    return {gate.gate for gate in red_gates(items) if gate.outcome == "failed"}


def main(options):
    options.keep.mkdir(parents=True, exist_ok=True)
    family = Family(options)
    with family.firmware() as standard:
        refused = standard.accept(options.baseline)
    print(
        f"Accepted {len(options.baseline)} runs. Red in them: {', '.join(refused) or 'nothing'}.", flush=True
    )
    seeds = range(options.seed, options.seed + options.nights)
    if options.what == "unchanged":
        nights(family, "unchanged", {}, seeds)
    elif options.what == "changed":
        for title, aid in family.changes().items():
            if options.only in title:
                nights(family, title, aid, seeds)
    else:
        catalogue = (
            tomllib.loads(options.catalogue.read_text("utf-8")) if options.catalogue else family.faults()
        )
        faults(
            family, {name: table for name, table in catalogue.items() if options.only in name}, options.seed
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["unchanged", "changed", "faults"])
    parser.add_argument("family", choices=["built-in", "example", "erratic", "other"])
    parser.add_argument("--nights", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000, help="Of the first night.")
    parser.add_argument("--baseline", type=int, nargs="+", default=range(4), help="The seeds of its runs.")
    parser.add_argument("--only", default="", help="A part of the names of the changes or faults to try.")
    parser.add_argument("--fixed", type=int, help="Play so many takes of each scenario, and add none.")
    parser.add_argument("--hasty", action="store_true", help="Stop after one take, unless it leaves doubt.")
    parser.add_argument("--catalogue", type=Path)
    parser.add_argument("--library", type=Path, help="The build of the family `other`.")
    parser.add_argument("--audiogram", help="What that build is fitted to.")
    parser.add_argument("--card", action="store_true", help="Give each night an unknown latency.")
    with tempfile.TemporaryDirectory() as scratch:
        parser.add_argument("--keep", type=Path, default=Path(scratch), help="A folder that keeps the takes.")
        main(parser.parse_args())
