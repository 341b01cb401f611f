"""Mechanical mutants of the reference app: cargo-mutants' for its Rust, and ours for its SQL."""

import hashlib
import json
import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gate import REFERENCE, ROOT, Gate, Result, builds, copies
from part import Cases, Part, Results, Row

CARGO_MUTANTS = "27.1.0"
# Of each kind, those whose names have the lowest hashes. Some of the Rust ones do not compile.
SAMPLE = {"rust": 80, "sql": 50}
# The reference runs none of this code unless it is told to.
LEFT_OUT = ["liberal.rs", "defect.rs"]
SURVIVORS = Path(__file__).with_name("survivors.toml")
# A mutant may meet the contract and still be very slow.
SECONDS = 180

CLAUSE_END = r"(?=\s+(?:ORDER BY|LIMIT|FOR UPDATE|RETURNING)|\s*[);]|\s*$)"
SQL_EDITS = [
    (r" >= ", " > "),
    (r" > ", " >= "),
    (r" <> ", " = "),
    (r"(?<=WHERE )(\w+) = ", r"\1 <> "),
    (r"(?<=(?: ON|AND) )(\w+) = ", r"\1 <> "),
    (r" AND ", " OR "),
    (r" OR ", " AND "),
    (r" \+ ", " - "),
    (r" \* (?=\d)", " / "),
    (r"\btrue\b", "false"),
    (r"\bfalse\b", "true"),
    (r"(?<![$\w])(\d+)\b", r"(\1 + 1)"),
    (r"(\w+) = NULL", r"\1 = \1"),
    (r"LEFT JOIN", "JOIN"),
    (r"\s+FOR UPDATE(?: OF \w+)?", ""),
    (r"(ORDER BY \w+)", r"\1 DESC"),
    (r"(WHERE )([^();]+?)" + CLAUSE_END, r"\1(\2) OR true"),
    (r"pg_advisory_xact_lock\(", "pg_advisory_xact_lock_shared("),
    (r"pg_advisory_xact_lock_shared\(", "abs("),
]


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    # The file's whole new text.
    text: str


def rust_mutants() -> Iterator[Mutant]:
    tool = ROOT / ".tools/bin/cargo-mutants"
    if not tool.exists():
        wanted = ["--debug", "--locked", f"cargo-mutants@{CARGO_MUTANTS}"]
        subprocess.run(["cargo", "install", "--root", ROOT / ".tools", *wanted], check=True)
    listing = subprocess.check_output([tool, "mutants", "--list", "--json"], cwd=REFERENCE)
    for entry in json.loads(listing):
        text = (REFERENCE / entry["file"]).read_text()
        lines = text.splitlines(keepends=True)
        start, end = (
            sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
            for at in [entry["span"]["start"], entry["span"]["end"]]
        )
        if Path(entry["file"]).name not in LEFT_OUT:
            yield Mutant(
                entry["name"], entry["file"], text[:start] + entry["replacement"] + text[end:]
            )


def statements() -> Iterator[tuple[str, str, int, str]]:
    """Each piece of SQL, with its file, that file's text, and its offset there."""
    patterns = {
        "src/*.rs": r'(?<=")(?:SELECT|UPDATE|WITH) [^"]+',
        "sql/schema.sql": r"(?m)^(?! *--).+",
    }
    for files, pattern in patterns.items():
        for path in sorted(REFERENCE.glob(files)):
            text = "" if path.name in LEFT_OUT else path.read_text()
            for found in re.finditer(pattern, text):
                yield str(path.relative_to(REFERENCE)), text, found.start(), found[0]


def sql_mutants() -> Iterator[Mutant]:
    for file, text, offset, sql in statements():
        # A table's storage parameter takes no expression.
        for pattern, replacement in [] if "fillfactor" in sql else SQL_EDITS:
            for found in re.finditer(pattern, sql):
                start, end, new = (
                    offset + found.start(),
                    offset + found.end(),
                    found.expand(replacement),
                )
                line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
                change = " ".join(f"replace `{found[0].strip()}` with `{new.strip()}`".split())
                yield Mutant(
                    f"{file}:{line}:{column}: {change}", file, text[:start] + new + text[end:]
                )


def play(gate: Gate, mutant: Mutant) -> Result:
    with copies(mutant.name) as (verifier, app):
        (app / mutant.file).write_text(mutant.text)
        if not builds(app):
            return {"exit": None}
        return gate.run(verifier, app, "--until-first-failure", f"--time-limit={SECONDS}")


def cases(gate: Gate) -> Cases:
    for kind, mutants in [("rust", rust_mutants()), ("sql", sql_mutants())]:
        ranked = sorted(mutants, key=lambda it: hashlib.sha256(it.name.encode()).digest())
        for mutant in ranked[: SAMPLE[kind]]:
            yield f"{kind}/{mutant.name}", partial(play, gate, mutant)


def rows(results: Results) -> list[Row]:
    explained = {
        name: kind["why"]
        for kind in tomllib.loads(SURVIVORS.read_text())["kind"]
        for name in kind["mutants"]
    }
    built = {name: run for name, run in results.items() if run["exit"] is not None}
    survivors = [name.split("/", 1)[1] for name, run in built.items() if run["exit"] != 1]
    table = [Row("mutants that compile", f"{len(built)} of {len(results)}", len(built) >= 100)]
    for kind in SAMPLE:
        exits = [run["exit"] for name, run in built.items() if name.startswith(kind)]
        table.append(Row(f"caught in the {kind}", f"{exits.count(1)} of {len(exits)}"))
    unexplained = [name for name in survivors if name not in explained]
    # Catching a mutant that meets the contract would be a false alarm.
    wronged = [name for name in explained if name not in survivors]
    return [
        *table,
        Row("survivors that meet the contract", str(len(survivors) - len(unexplained))),
        Row("other survivors", "\n".join([str(len(unexplained)), *unexplained]), not unexplained),
        Row("explained, yet no survivor", "\n".join([str(len(wronged)), *wronged]), not wronged),
    ]


PART = Part(cases, rows, jobs=3)
