"""The expenses example with its model taken away: the defects that are caught, and false alarms."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from expenses import EXAMPLE
from gate import Defect, Gate, Result, copies, defects, settings
from part import Cases, Part, Results, Row, median

CORRECT_RUNS = 50


@contextmanager
def copies_without_model(salt: str, *, compares: bool) -> Iterator[tuple[Path, Path]]:
    with copies(salt, EXAMPLE) as (whole, app):
        verifier = whole.with_name("without-model")
        subprocess.run([whole / "without-model", verifier, *["compare"][:compares]], check=True)
        yield verifier, app


def play(gate: Gate, salt: str, defect: Defect | None, *, compares: bool = False) -> Result:
    with copies_without_model(salt, compares=compares) as (verifier, app):
        words = ["--until-first-failure", *settings(defect.plant(app))] if defect else []
        # The comparison adds nothing to the stage `system`.
        stage = "behavioral" if compares else "system"
        return gate.run(verifier, app, *words, "--jobs=1", f"--stage={stage}")


def hunt(gate: Gate, defect: Defect) -> Result:
    """A verifier that compares plays all that one without a reference does, so only a miss is played again."""
    alone = play(gate, defect.name, defect)
    compared = alone if alone["failed"] else play(gate, defect.name, defect, compares=True)
    return alone | {"failed_compared": compared["failed"]}


def defect_cases(gate: Gate) -> Cases:
    return ((it.name, partial(hunt, gate, it)) for it in defects(EXAMPLE))


def defect_rows(results: Results) -> list[Row]:
    alone = sum(bool(run["failed"]) for run in results.values())
    missed = [name for name, run in results.items() if not run["failed_compared"]]
    total = len(results)
    compared = f"{total - len(missed)}, but not {' '.join(missed)}"
    return [
        Row("from the description alone", f"{alone} of {total}", 2 * alone >= total),
        Row("with `compare: reference`", compared, 10 * len(missed) <= total),
    ]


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
CORRECT = Part(correct_cases, correct_rows, jobs=2)
