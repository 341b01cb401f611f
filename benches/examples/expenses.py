"""The expenses example: the cost of its plan, the defects that are caught, and the correct app."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gate import ROOT, Defect, Gate, Result, copies, defects, missed, settings
from part import Cases, Part, Results, Row, median, under

EXAMPLE = ROOT / "examples/expenses"
DATABASES = ["postgresql", "mariadb", "mysql", "sqlite"]


@contextmanager
def on_database(name: str) -> Iterator[tuple[Path, Path, list[str]]]:
    """The verifier and the app on one of `DATABASES`, and the further arguments of a run."""
    with copies("correct", EXAMPLE) as (verifier, app):
        if name != "postgresql":
            script, verifier = verifier / "on-database", verifier.with_name(name)
            subprocess.run([script, name.replace("mariadb", "mysql"), verifier], check=True)
            shutil.copy(verifier / "hidden/reference/Procfile", app)
        server = {"MYSQLD": str(ROOT / ".tools/mysql/bin/mysqld")} if name == "mysql" else {}
        yield verifier, app, settings(server)


def multiply(verifier: Path, times: int) -> None:
    """Gives each operation renamed copies, which all work on the one state."""
    model, description = verifier / "hidden/model.star", verifier / "public/openapi.yaml"
    text, api = model.read_text(), description.read_text()
    declarations = re.findall(r"^operation\(.*\n(?: .*\n)*", text, re.MULTILINE)
    names = "|".join(re.findall(r"^operation\((\w+)", text, re.MULTILINE))
    functions = re.findall(rf"^def (?:{names})\(.*\n(?: .*\n)*", text, re.MULTILINE)
    original = "".join(functions + declarations)
    paths = re.findall(r"^paths:\n((?: .*\n|\n)*)", api, re.MULTILINE)[0]
    for number in range(1, times):
        text += re.sub(rf"\b({names})\b", rf"\1_{number}", original)
        renamed = re.sub(r"(operationId: \w+)", rf"\1_{number}", paths)
        api = api.replace(paths, paths + re.sub(r"(?m)^  /", f"  /{number}/", renamed))
    model.write_text(text.replace("if name not in", 'if name.rstrip("_0123456789") not in'))
    description.write_text(api)


def plan(gate: Gate, salt: str, times: int) -> Result:
    with copies(salt, EXAMPLE) as (verifier, _):
        multiply(verifier, times)
        return gate.command("check", verifier)


def plan_cases(gate: Gate) -> Cases:
    for salt in "123":
        yield f"once/{salt}", partial(plan, gate, salt, 1)
        yield f"tenfold/{salt}", partial(plan, gate, salt, 10)


def plan_rows(results: Results) -> list[Row]:
    planned = sum(run["exit"] == 0 for run in results.values())
    rows = [Row("checks that pass", f"{planned} of {len(results)}", planned == len(results))]
    for field, unit, limit in [("wall", "s", 3), ("megabytes", "MB", 200)]:
        once, tenfold = (median(under(results, name), field) for name in ["once", "tenfold"])
        figure = f"{tenfold:.1f} {unit}: {tenfold / once:.1f} times"
        rows.append(Row("loading and planning", f"{once:.1f} {unit}", once < limit))
        rows.append(
            Row("ten times the operations, on one state", figure, tenfold <= 12 * once, True)
        )
    return rows


def hunt(gate: Gate, defect: Defect) -> Result:
    with copies(defect.name, EXAMPLE) as (verifier, app):
        words = [f"--hunt={claim}" for claim in defect.claims] + settings(defect.plant(app))
        return gate.run(verifier, app, "--jobs=1", *words) | {"claims": defect.claims}


def defect_cases(gate: Gate) -> Cases:
    return ((defect.name, partial(hunt, gate, defect)) for defect in defects(EXAMPLE))


def defect_rows(results: Results) -> list[Row]:
    def count(measure: str, left: list[str]) -> Row:
        figure = f"{len(results) - len(left)} of {len(results)} {' '.join(left)}"
        return Row(measure, figure, not left)

    runs = results.items()
    return [
        count("defects that fail", [name for name, run in runs if not run["failed"]]),
        count("their own claim", missed(results)),
        Row("from the start to the failure", f"median {median(results.values(), 'wall'):.1f} s"),
    ]


def correct(gate: Gate, database: str) -> Result:
    with on_database(database) as (verifier, app, words):
        return gate.run(verifier, app, *words)


def correct_cases(gate: Gate) -> Cases:
    return ((name, partial(correct, gate, name)) for name in DATABASES)


def correct_rows(results: Results) -> list[Row]:
    def row(name: str, run: Result) -> Row:
        fields = ["seconds", "requests", "sequences", "races", "faults", "megabytes"]
        figure = ", ".join(f"{run.get(field, 0):.0f} {field}" for field in fields)
        return Row(f"the correct app passes through `system` on {name}", figure, run["exit"] == 0)

    return [row(name, run) for name, run in results.items()]


def system_cases(gate: Gate) -> Cases:
    yield "postgresql", partial(correct, gate, "postgresql")


def system_rows(results: Results) -> list[Row]:
    run = results["postgresql"]
    figure = f"{run['seconds']:.0f} s and {run['megabytes']:.0f} MB, for {run['requests']} requests"
    holds = run["exit"] == 0 and run["seconds"] < 60 and run["megabytes"] < 200
    return [Row("expenses through `system`", figure, holds, is_headline=True)]


SYSTEM = Part(system_cases, system_rows)
PLAN = Part(plan_cases, plan_rows)
DEFECTS = Part(defect_cases, defect_rows, jobs=2)
CORRECT = Part(correct_cases, correct_rows)
