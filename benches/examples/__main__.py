"""Measures blindgate on examples. docs/performance.md explains the parts and holds the figures.

Each case's result is added to a log as it ends, and a case that the log has is not played again.
It exits 0 if every target holds, 1 if one does not, and 3 if cases are left to play.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import bare
import expenses
import ladder
import mutants
import no_model
import restores
import runs
import scale
import versus
from gate import REFERENCE, ROOT, Gate, Result, builds
from part import Part, Results, Row

# The parts that are played if none is named.
HEADLINE: dict[str, Part] = {
    "rounds": runs.ROUNDS,
    "bare": bare.PART,
    "expenses-system": expenses.SYSTEM,
    "scale": scale.PART,
    "expenses-plan": expenses.PLAN,
    "restores": restores.PART,
    "ladder": ladder.PART,
}
PARTS: dict[str, Part] = {
    **HEADLINE,
    "peers": versus.PART,
    "mutants": mutants.PART,
    "idle": runs.IDLE,
    "busy": runs.BUSY,
    "qualify": runs.QUALIFY,
    "expenses-defects": expenses.DEFECTS,
    "expenses-correct": expenses.CORRECT,
    "no-model-defects": no_model.DEFECTS,
    "no-model-correct": no_model.CORRECT,
}


def play(log: Path, deadline: float, name: str, case: Callable[[], Result]) -> None:
    if time.monotonic() < deadline:
        line = json.dumps({"case": name, **case()})
        with log.open("a") as file:
            file.write(line + "\n")
        print(".", end="", file=sys.stderr, flush=True)


def read(log: Path) -> Results:
    lines = log.read_text().splitlines() if log.exists() else []
    return {entry["case"]: entry for entry in map(json.loads, lines)}


def show(row: Row) -> None:
    mark = {True: "holds", False: "SHORT", None: ""}[row.holds]
    print(f"  {mark:6}{row.measure:46}{row.figure}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/examples", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--minutes", type=float, default=90, help="begin no case after this long")
    parser.add_argument("--launcher", choices=["compose", "process"], default="process")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/blindgate")
    parser.add_argument("--logs", type=Path, default=ROOT / "target/bench", help="their folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if not options.binary.exists() or not builds(REFERENCE):
        parser.error("run `scripts/setup && cargo build --release` first")
    gate = Gate(options.binary.resolve(), options.launcher)
    deadline, status = time.monotonic() + 60 * options.minutes, 0
    options.logs.mkdir(parents=True, exist_ok=True)
    table: list[Row] = []

    for name in options.parts or HEADLINE:
        part, log = PARTS[name], options.logs / f"{name}-{options.launcher}.jsonl"
        cases, known = dict(part.cases(gate)), read(log)
        due = [case for case in cases if case not in known]
        with ThreadPoolExecutor(part.jobs) as pool:
            list(pool.map(partial(play, log, deadline), due, [cases[case] for case in due]))
        results = {case: result for case, result in read(log).items() if case in cases}
        print(f"\n{name}")
        if len(results) < len(cases):
            print(f"  {len(cases) - len(results)} cases are left; run this again to go on")
            status = status or 3
            continue
        for row in part.rows(results):
            show(row)
            table += [row] if row.is_headline else []
            status = 1 if row.holds is False else status
    if not options.parts:
        print("\nall side by side")
        for row in table:
            show(row)
    return status


if __name__ == "__main__":
    sys.exit(main())
