"""blindgate and its peers on each defect of SeatRace: who catches it, and how soon."""

import statistics
from dataclasses import asdict
from functools import partial

import peers
from gate import Defect, Gate, Result, builds, copies, defects, settings
from part import Cases, Part, Results, Row

PEERS = {"hypothesis": peers.HERE / "machine.py", "schemathesis": peers.HERE / "fuzzer.py"}
TOOLS = ["blindgate", *PEERS]
SEEDS = [1, 2, 3]
# What a whole run of the gate may take.
SECONDS = 40


def play(gate: Gate, tool: str, seed: int, defect: Defect) -> Result:
    with copies(f"{seed}/{defect.name}") as (verifier, app):
        variables = defect.plant(app)
        builds(app)
        if tool in PEERS:
            return asdict(peers.play(PEERS[tool], app, variables, seed, SECONDS))
        words = [
            "--until-first-failure",
            "--jobs=1",
            f"--time-limit={SECONDS}",
            *settings(variables),
        ]
        result = gate.run(verifier, app, *words)
        return result if result["exit"] == 1 else result | {"first_failure_seconds": None}


def cases(gate: Gate) -> Cases:
    for seed in SEEDS:
        for defect in defects():
            for tool in TOOLS:
                yield f"{tool}/{seed}/{defect.name}", partial(play, gate, tool, seed, defect)


def rows(results: Results) -> list[Row]:
    trials = [f"{seed}/{defect.name}" for seed in SEEDS for defect in defects()]
    times = {
        tool: {it: results[f"{tool}/{it}"]["first_failure_seconds"] for it in trials}
        for tool in TOOLS
    }
    caught = {
        tool: {it: time for it, time in times[tool].items() if time is not None} for tool in TOOLS
    }
    ours = caught["blindgate"]

    def total(tool: str) -> float:
        return float(sum(caught[tool].get(it, SECONDS) for it in trials)) / len(SEEDS)

    table = []
    for tool in TOOLS:
        counts = [sum(it.startswith(f"{seed}/") for it in caught[tool]) for seed in SEEDS]
        holds = len(ours) == len(trials) if tool == "blindgate" else None
        table.append(Row(f"caught by {tool}", f"{counts} of {len(defects())}", holds))
    for peer in PEERS:
        # An app that never gets healthy is caught before any clock starts.
        both = [it for it in ours if caught[peer].get(it)]
        own, theirs = (statistics.median(caught[t][it] for it in both) for t in ["blindgate", peer])
        figure = f"{own:.2f} s against {theirs:.2f} s: {own / theirs:.2f}"
        table.append(Row(f"median, on what {peer} catches too", figure, own <= theirs / 2))
    for peer in PEERS:
        own, theirs = total("blindgate"), total(peer)
        figure = f"{own:.0f} s against {theirs:.0f} s: {own / theirs:.2f}"
        table.append(Row(f"sum for a seed, against {peer}", figure, own <= theirs / 4))
    return table


PART = Part(cases, rows, jobs=2)
