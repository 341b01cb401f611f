"""blindgate's three oracles and its two peers, on the same defects of the expenses example."""

import secrets
import statistics
from dataclasses import asdict
from functools import partial
from pathlib import Path

import no_model
import peers
import plot
from expenses import EXAMPLE
from gate import ROOT, Defect, Gate, Result, copies, defects, environment, settings
from part import Cases, Part, Results, Row

PEERS = {
    "Hypothesis": peers.HERE / "expenses_machine.py",
    "Schemathesis": peers.HERE / "expenses_fuzzer.py",
}
# The target for a whole run of the gate.
PEER_SECONDS = 60
# All of them would take over an hour. The list is sorted by claim, so every fourth gives a mix of all kinds.
SAMPLE = defects(EXAMPLE)[2::4]
CHART = ROOT / "docs/defects-caught.svg"


def with_model(gate: Gate, defect: Defect) -> Result:
    with copies(defect.name, EXAMPLE) as (verifier, app):
        words = ["--until-first-failure", "--jobs=1", *settings(defect.plant(app))]
        return gate.run(verifier, app, *words)


def peer(name: str, defect: Defect | None) -> Result:
    with copies("peer", EXAMPLE) as (_, app):
        variables = {"PATH": environment()["PATH"], "DB_PASSWORD": secrets.token_hex()}
        variables |= defect.plant(app) if defect else {}
        catch = peers.play(PEERS[name], app, variables, 1, PEER_SECONDS)
        return asdict(catch) | {"failed": catch.first_failure_seconds is not None}


def cases(gate: Gate) -> Cases:
    yield from ((f"{name}/correct", partial(peer, name, None)) for name in PEERS)
    for defect in SAMPLE:
        yield f"model/{defect.name}", partial(with_model, gate, defect)
        yield f"no model/{defect.name}", partial(no_model.hunt, gate, defect)
        yield from ((f"{name}/{defect.name}", partial(peer, name, defect)) for name in PEERS)


def lines(*files: Path) -> int:
    """Those that are neither blank nor a comment."""
    every = [line.strip() for file in files for line in file.read_text().splitlines()]
    return sum(bool(line) and not line.startswith("#") for line in every)


def lines_of(verifier: Path) -> int:
    written = ["public/claims.yaml", "public/deployment.yaml", "hidden/model.star"]
    return lines(*(verifier / name for name in written if (verifier / name).exists()))


def lines_without_model(*, compares: bool) -> int:
    with no_model.copies_without_model("lines", compares=compares) as (verifier, _):
        return lines_of(verifier)


def rows(results: Results) -> list[Row]:
    def caught(tool: str, field: str = "failed") -> list[str]:
        return [it.name for it in SAMPLE if results[f"{tool}/{it.name}"][field]]

    tools = [
        ("blindgate, no model", caught("no model"), lines_without_model(compares=False)),
        (
            "blindgate, the old version",
            caught("no model", "failed_compared"),
            lines_without_model(compares=True),
        ),
        ("blindgate, a model", caught("model"), lines_of(EXAMPLE)),
        *((name, caught(name), lines(script)) for name, script in PEERS.items()),
    ]
    table = []
    for name in PEERS:
        is_fair = not results[f"{name}/correct"]["failed"]
        table.append(Row(f"{name} passes the correct app", str(is_fair), is_fair))
        both = [it for it in caught(name) if it in caught("model")]
        measure = f"first catch, over {name}'s"
        if not both:
            table.append(Row(measure, "it catches nothing", is_headline=True))
            continue
        own, theirs = (
            statistics.median(results[f"{tool}/{it}"]["first_failure_seconds"] for it in both)
            for tool in ["model", name]
        )
        figure = f"{own:.1f} s against {theirs:.1f} s, on {len(both)}: {own / theirs:.2f}"
        table.append(Row(measure, figure, own <= theirs / 2, is_headline=True))
    for name, names, written in tools:
        figure = f"{len(names)} of {len(SAMPLE)}, for {written} lines"
        table.append(Row(f"caught by {name}", figure, is_headline=True))
    title = f"defects of expenses caught, of {len(SAMPLE)}"
    CHART.write_text(plot.bars(title, len(SAMPLE), [(a, len(b), c) for a, b, c in tools]))
    return [*table, Row("the chart", str(CHART.relative_to(ROOT)))]


PART = Part(cases, rows, jobs=2)
