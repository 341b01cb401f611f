#!/usr/bin/env python3
"""Measures blindgate on SeatRace. docs/performance.md explains the parts and holds the figures.

Each run's result is added to a log as it ends, and runs that the log has are not played again, so
a part can be stopped and resumed. Every run draws new seed banks.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples" / "seatrace"
BY_TIMING = ["hold_race", "balance_race", "torn_purchase", "holds_lost_on_boot", "dead_pool"]
PARTS = ["speed", "defects", "repeats", "passes", "alarms", "qualify"]


@dataclass(frozen=True)
class Case:
    part: str
    name: str
    launcher: str
    number: int
    arguments: tuple[str, ...] = ()
    patch: str | None = None
    # The claim that must fail. Without one, the command must exit 0.
    claim: str | None = None

    @property
    def key(self) -> str:
        return f"{self.part}/{self.name}/{self.launcher}/{self.number}"


@dataclass
class Result:
    key: str
    as_expected: bool
    seconds: float
    megabytes: float
    first_failure_seconds: float | None
    said: str


def defects(part: str, launcher: str, number: int) -> list[Case]:
    entry = r"id: (\w+), claims: \[([\w-]+)\], (?:variables: \{BROKEN: (\w+)|patch: ([^}]+))"
    text = (EXAMPLE / "hidden" / "defects.yaml").read_text()
    cases = []
    for name, claim, flag, patch in re.findall(entry, text):
        switch = ("--set", f"BROKEN={flag}") if flag else ()
        hunt = ("--hunt", claim) if part == "repeats" else ()
        cases.append(Case(part, name, launcher, number, ("run", *switch, *hunt), patch, claim))
    if len(cases) != text.count("id: "):
        sys.exit("defects.yaml has an entry that this script cannot read")
    return cases


def cases_of(part: str, launcher: str, runs: int | None) -> list[Case]:
    if part == "speed":
        commands = {
            "planning": ("check",),
            "behavioral": ("run", "--stage", "behavioral"),
            "system": ("run",),
        }
    elif part == "passes":
        commands = {"reference": ("run", "--stage", "behavioral")}
    elif part == "alarms":
        commands = {"reference": ("run",), "liberal": ("run", "--set", "VARIANT=liberal")}
    elif part == "qualify":
        commands = {"qualify": ("qualify",)}
    else:
        numbers = range(runs or (20 if part == "repeats" else 1))
        cases = [case for number in numbers for case in defects(part, launcher, number)]
        return [case for case in cases if part == "defects" or case.name in BY_TIMING]
    numbers = range(runs or {"speed": 3, "passes": 20, "alarms": 25, "qualify": 1}[part])
    return [
        Case(part, name, launcher, n, words) for n in numbers for name, words in commands.items()
    ]


def prepare(case: Case, folder: Path) -> list[str]:
    """Copies the example, gives it this case's seeds and patch, and returns the arguments."""
    verifier, app = folder / "verifier", folder / "app"
    shutil.copytree(EXAMPLE, verifier)
    shutil.copytree(EXAMPLE / "hidden" / "reference", app)
    for bank in ["feedback", "final"]:
        seeds = [hashlib.sha256(f"{case.key}/{bank}/{n}".encode()).hexdigest() for n in range(40)]
        (verifier / "hidden" / "seeds" / f"{bank}.txt").write_text("\n".join(seeds))
    if case.patch:
        subprocess.run(["git", "apply", EXAMPLE / "hidden" / case.patch], cwd=app, check=True)
    words = [*case.arguments, "--verifier", str(verifier)]
    if case.arguments[0] != "check":
        words += ["--launcher", case.launcher, "--out", str(folder / "out")]
    if case.arguments[0] == "run":
        words += ["--trial", "--app", str(app)]
    return words


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Waits for the process. Its own peak: a count by `wait4` would take in the app's."""
    peak = 0.0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        if found := re.search(r"VmHWM:\s+(\d+) kB", status):
            peak = int(found[1]) * 1024 / 1e6
        time.sleep(0.05)
    return peak


def play(binary: str, case: Case) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = prepare(case, folder)
        began = time.monotonic()
        with (folder / "said").open("wb") as said:
            process = subprocess.Popen([binary, *words], stdout=said, stderr=said)
            megabytes = peak_megabytes(process)
        seconds = time.monotonic() - began
        path = folder / "out" / "evidence.json"
        evidence: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
        failed = [claim["id"] for claim in evidence.get("claims", []) if claim["status"] == "FAIL"]
        good = process.returncode == (1 if case.claim else 0) and case.claim in [None, *failed]
        totals = evidence.get("totals", {"seconds": seconds, "first_failure_seconds": None})
        text = (folder / "said").read_text()
        return Result(
            case.key, good, totals["seconds"], megabytes, totals["first_failure_seconds"], text
        )


def summary(results: list[Result]) -> None:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.key.rsplit("/", 1)[0], []).append(result)
    for name, group in groups.items():
        times = [each.first_failure_seconds or each.seconds for each in group]
        print(
            f"{name:42} {sum(each.as_expected for each in group):3} of {len(group):<3}"
            f" median {statistics.median(times):6.1f} s  worst {max(times):6.1f} s"
            f"  {max(each.megabytes for each in group):4.0f} MB"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--launcher", choices=["compose", "process"], default="process")
    parser.add_argument("--runs", type=int, help="of each case, instead of the part's own number")
    parser.add_argument(
        "--jobs", type=int, default=1, help="runs at once; more make a busy machine"
    )
    parser.add_argument("--binary", default=str(ROOT / "target" / "release" / "blindgate"))
    parser.add_argument("--log", type=Path, default=ROOT / "target" / "seatrace-bench.jsonl")
    options = parser.parse_args()
    os.environ.setdefault("BLINDGATE_COMPOSE", str(ROOT / ".tools" / "bin" / "docker-compose"))

    lines = options.log.read_text().splitlines() if options.log.exists() else []
    done = {entry["key"]: Result(**entry) for entry in map(json.loads, lines)}
    cases = [c for part in options.parts for c in cases_of(part, options.launcher, options.runs)]

    def resume(case: Case) -> Result:
        if case.key not in done:
            done[case.key] = play(options.binary, case)
            with options.log.open("a") as log:
                log.write(json.dumps(asdict(done[case.key])) + "\n")
        return done[case.key]

    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(resume, cases))
    summary(results)
    for result in results:
        if not result.as_expected:
            print(f"\n{result.key} was not as expected:\n{result.said}")
    return int(not all(result.as_expected for result in results))


if __name__ == "__main__":
    sys.exit(main())
