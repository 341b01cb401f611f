"""Whole runs: their speed, the claim that each defect fails, and false alarms."""

from collections import Counter
from dataclasses import replace
from functools import partial

import release
from gate import Defect, Gate, Result, builds, copies, defects, missed, settings
from part import Cases, Part, Results, Row, median, under

VARIANTS = {"reference": [], "liberal": ["--set=VARIANT=liberal"]}


def correct(gate: Gate, salt: str, *words: str) -> Result:
    with copies(salt) as (verifier, app):
        return gate.run(verifier, app, *words)


def without_app(gate: Gate, salt: str, name: str, *words: str) -> Result:
    with copies(salt) as (verifier, _):
        return gate.command(name, verifier, *words)


def of_the_release(gate: Gate, salt: str) -> Result:
    """The same app, under the executable and the verifier of the last release."""
    executable, sources = release.built()
    with copies(salt, sources / "examples/seatrace") as (verifier, _), copies(salt) as (_, app):
        return replace(gate, binary=executable).run(verifier, app, "--jobs=1")


def broken(gate: Gate, defect: Defect) -> Result:
    with copies(defect.name) as (verifier, app):
        variables = defect.plant(app)
        builds(app)
        return gate.run(verifier, app, *settings(variables)) | {"claims": defect.claims}


def round_cases(gate: Gate) -> Cases:
    for salt in "123":
        yield f"planning/{salt}", partial(without_app, gate, salt, "check")
        yield f"behavioral/{salt}", partial(correct, gate, salt, "--stage=behavioral")
        yield f"system/{salt}", partial(correct, gate, salt)
        yield f"release/{salt}", partial(of_the_release, gate, salt)
    yield from ((f"defect/{it.name}", partial(broken, gate, it)) for it in defects())


def round_rows(results: Results) -> list[Row]:
    def timed(name: str) -> Row:
        runs = under(results, name)
        worst = max(run["seconds"] for run in runs)
        figure = f"median {median(runs, 'seconds'):.1f} s, worst {worst:.1f} s; " + ", ".join(
            f"{median(runs, field):.0f} {field}"
            for field in ["requests", "sequences", "races", "faults", "megabytes"]
        )
        return Row(name, figure)

    def ratio(measure: str, names: tuple[str, str], field: str, target: float) -> Row:
        one, other = (median(under(results, name), field) for name in names)
        figure = f"{one:.1f} s against {other:.1f} s: {one / other:.2f}"
        return Row(measure, figure, one <= target * other, is_headline=True)

    failing = {name: run for name, run in results.items() if name.startswith("defect/")}
    passing = [run["exit"] == 0 for name, run in results.items() if name not in failing]
    left, cards = missed(failing), Counter(run["cards"] for run in failing.values())
    fails = sum(run["exit"] == 1 for run in failing.values())
    caught = f"{len(failing) - len(left)} of {len(failing)} {' '.join(left)}"
    return [
        Row("runs of the correct app that pass", f"{sum(passing)} of {len(passing)}", all(passing)),
        Row("planning", f"{median(under(results, 'planning'), 'wall'):.1f} s"),
        *map(timed, ["behavioral", "system", "release"]),
        Row("defects that fail", f"{fails} of {len(failing)}", fails == len(failing)),
        # A round ends soon after its first failure, which may be of another claim. `qualify` plays on.
        Row("before the round ends, their own claim", caught),
        Row("cards for one defect", ", ".join(f"{n} for {cards[n]}" for n in sorted(cards))),
        ratio("a failing round, over a passing one", ("defect/", "system"), "wall", 0.2),
        ratio(f"SeatRace, beside {release.COMMIT}", ("system", "release"), "seconds", 0.5),
    ]


def alarm_cases(load: str, gate: Gate) -> Cases:
    for number in range(25):
        for variant, words in VARIANTS.items():
            name = f"{variant}/{number}"
            yield name, partial(correct, gate, f"{load}/{name}", *words)


def alarm_rows(results: Results) -> list[Row]:
    alarms = [name for name, run in results.items() if run["exit"]]
    retried = sum(run["quarantined"] for run in results.values())
    return [
        Row("runs that do not pass", f"{len(alarms)} of {len(results)} {alarms or ''}", not alarms),
        Row("time-outs that cleared on a retry", str(retried)),
    ]


def qualify_cases(gate: Gate) -> Cases:
    yield "whole", partial(without_app, gate, "qualify", "qualify", f"--launcher={gate.launcher}")


def qualify_rows(results: Results) -> list[Row]:
    return [
        Row("a qualification", f"{run['wall']:.0f} s", not run["exit"]) for run in results.values()
    ]


ROUNDS = Part(round_cases, round_rows)
IDLE = Part(partial(alarm_cases, "idle"), alarm_rows)
# Four runs are more than two cores can serve.
BUSY = Part(partial(alarm_cases, "busy"), alarm_rows, jobs=4)
QUALIFY = Part(qualify_cases, qualify_rows)
