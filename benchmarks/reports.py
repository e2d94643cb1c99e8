"""Times the reports on a stored run that is grown to 20 fittings, and on a year of its nights.

python benchmarks/reports.py RUN
"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

from hearing_aid.audio import read_audio, write_audio
from hearing_aid.files import file_sha256
from hearing_aid.project.fitting import case_name
from hearing_aid.records.folder import item_folder, read_run, write_run
from hearing_aid.records.run import RunRecord
from hearing_aid.sign_off.bundle import verify_bundle
from hearing_aid_reports.media import MEDIA_FOLDER
from hearing_aid_reports.run_report import write_run_report
from hearing_aid_reports.sign_off_page import sign_off
from hearing_aid_reports.trend import find_runs, write_trend

FITTINGS = 20


def grow(source: Path, folder: Path) -> RunRecord:
    """Copy each scenario into many fittings. One changed sample keeps the copies from sharing work."""
    run, items = read_run(source), []
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("takes", MEDIA_FOLDER))
    fittings = {f"fitting-{number}": "" for number in range(FITTINGS)}
    for number, (fitting, item) in enumerate(product(fittings, (one for one in run.items if one.takes))):
        name = case_name(item.name, fitting)
        old, new = item_folder(item.name), item_folder(name)
        shutil.copytree(source / old, folder / new)
        record = item.model_dump_json().replace(f"{old}/", f"{new}/")
        for path in (folder / new).glob("*.flac"):
            before, audio = file_sha256(path), read_audio(path)
            audio.samples[0] = number / 2**20
            write_audio(path, audio)
            record = record.replace(before, file_sha256(path))
        items.append(item.model_validate_json(record).model_copy(update={"name": name, "fitting": fitting}))
    planned = tuple(item.name for item in items)
    run = run.model_copy(update={"items": tuple(items), "planned": planned, "fittings": fittings})
    write_run(folder, run)
    return run


def timed(name: str, job: Callable[[], object], floor_s: float | None = None) -> float:
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    wall_s, cpu_s = time.perf_counter() - wall, time.process_time() - cpu
    ratio = f"  {cpu_s / floor_s:.1f} x the floor" if floor_s else ""
    print(f"  {name:<26}{wall_s:6.2f} s wall {cpu_s:6.2f} s CPU{ratio}")
    return cpu_s


def time_opening(path: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto("data:text/html,warm")
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        wall_s = time.perf_counter() - start
        used = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
        print(f"  {'open in Chromium':<26}{wall_s:6.2f} s wall {used['ProcessTime']:6.2f} s CPU")


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def time_run(source: Path, folder: Path) -> None:
    run = grow(source, folder)
    takes = [take for item in run.items for take in item.takes]
    length_s = sum(take.duration_s for take in takes)
    print(f"{FITTINGS} fittings: {len(run.items)} cases, {len(takes)} takes, {length_s / 60:.0f} minutes")
    files = {folder / file.path for take in takes for file in (take.recording, take.reference) if file}
    floor_s = timed("floor: decode the audio", lambda: [read_audio(file).length for file in files])
    evidence_mb = megabytes(folder)
    for name, every_take in (("render, as pytest does", False), ("render every take", True)):
        cpu_s = timed(name, partial(write_run_report, folder, every_take=every_take), floor_s)
        added_mb = megabytes(folder) - evidence_mb
        print(f"    {length_s / cpu_s:.0f} x real time; adds {added_mb:.0f} MB to {evidence_mb:.0f} MB")
        time_opening(folder / "index.html")
    bundle = folder.with_name(f"{folder.name}-bundle")
    timed("sign-off --draft", lambda: sign_off(folder, bundle, draft=True))
    timed("verify", lambda: verify_bundle(bundle))


def time_trend(source: Path, folder: Path) -> None:
    run = read_run(source)
    for night in range(365):
        started = run.started + timedelta(days=night)
        write_run(
            folder / str(night),
            run.model_copy(update={"id": str(night), "started": started, "finished": started}),
        )
    print(f"365 runs of {len(run.items)} items, {megabytes(folder):.0f} MB of records")
    records = list(folder.glob("*/run.json"))
    floor_s = timed("floor: parse the JSON", lambda: [len(json.loads(path.read_bytes())) for path in records])
    timed("render", lambda: write_trend(find_runs(folder), folder / "trend.html"), floor_s)
    time_opening(folder / "trend.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_run(Path(sys.argv[1]), Path(scratch, "fittings"))
        time_trend(Path(sys.argv[1]), Path(scratch, "nights"))
