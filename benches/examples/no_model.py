"""The expenses example with its model taken away: the defects that are caught, and false alarms."""

import subprocess
from functools import partial

from expenses import EXAMPLE
from gate import Defect, Gate, Result, copies, defects, settings
from part import Cases, Part, Results, Row, median

CLAIMS = ["BOOT", "API-CONFORMS", "LOGIN", "LAWS", "TENANTS", "RACE-SAFE"]
CORRECT_RUNS = 50


def play(gate: Gate, salt: str, defect: Defect | None) -> Result:
    with copies(salt, EXAMPLE) as (whole, app):
        verifier = whole.with_name("without-model")
        subprocess.run([whole / "without-model", verifier], check=True)
        words = settings(defect.plant(app)) if defect else []
        return gate.run(verifier, app, *words, *(f"--hunt={claim}" for claim in CLAIMS))


def defect_cases(gate: Gate) -> Cases:
    return ((it.name, partial(play, gate, it.name, it)) for it in defects(EXAMPLE))


def defect_rows(results: Results) -> list[Row]:
    caught = [name for name, run in results.items() if run["failed"]]
    figure = f"{len(caught)} of {len(results)}: {' '.join(caught)}"
    return [Row("defects that fail", figure, 2 * len(caught) >= len(results))]


def correct_cases(gate: Gate) -> Cases:
    return ((str(n), partial(play, gate, str(n), None)) for n in range(CORRECT_RUNS))


def correct_rows(results: Results) -> list[Row]:
    passed = sum(run["exit"] == 0 for run in results.values())
    seconds, megabytes = (median(results.values(), field) for field in ["seconds", "megabytes"])
    return [
        Row(
            "runs of the correct app that pass",
            f"{passed} of {len(results)}",
            passed == len(results),
        ),
        Row(
            "a run through `system`",
            f"{seconds:.0f} s, {megabytes:.0f} MB",
            seconds < 90 and megabytes < 200,
        ),
    ]


DEFECTS = Part(defect_cases, defect_rows, jobs=2)
CORRECT = Part(correct_cases, correct_rows)
