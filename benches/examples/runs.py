"""Whole runs: their speed, the claim that each defect fails, and false alarms."""

from functools import partial

from gate import Defect, Gate, Result, copies, defects, missed, settings
from part import Cases, Part, Results, Row, median, under

VARIANTS = {"reference": [], "liberal": ["--set=VARIANT=liberal"]}


def correct(gate: Gate, salt: str, *words: str) -> Result:
    with copies(salt) as (verifier, app):
        return gate.run(verifier, app, *words)


def without_app(gate: Gate, salt: str, name: str, *words: str) -> Result:
    with copies(salt) as (verifier, _):
        return gate.command(name, verifier, *words)


def speed_cases(gate: Gate) -> Cases:
    for salt in "123":
        yield f"planning/{salt}", partial(without_app, gate, salt, "check")
        yield f"behavioral/{salt}", partial(correct, gate, salt, "--stage=behavioral")
        yield f"system/{salt}", partial(correct, gate, salt)
        yield f"two jobs/{salt}", partial(correct, gate, salt, "--jobs=2")


def speed_rows(results: Results) -> list[Row]:
    def timed(name: str, limit: float | None = None) -> Row:
        runs = under(results, name)
        worst = max(run["seconds"] for run in runs)
        figure = f"median {median(runs, 'seconds'):.1f} s, worst {worst:.1f} s; " + ", ".join(
            f"{median(runs, field):.0f} {field}"
            for field in ["requests", "sequences", "races", "faults", "megabytes"]
        )
        return Row(name, figure, None if limit is None else worst < limit)

    peak = max(run["megabytes"] for run in under(results, "system"))
    passes = sum(run["exit"] == 0 for run in results.values())
    return [
        Row("runs that pass", f"{passes} of {len(results)}", passes == len(results)),
        Row("planning", f"{median(under(results, 'planning'), 'wall'):.1f} s"),
        timed("behavioral"),
        timed("system", 40),
        timed("two jobs"),
        Row("peak memory", f"{peak:.0f} MB", peak < 150),
    ]


def broken(gate: Gate, defect: Defect) -> Result:
    with copies(defect.name) as (verifier, app):
        return gate.run(verifier, app, *settings(defect.plant(app))) | {"claims": defect.claims}


def defect_cases(gate: Gate) -> Cases:
    return ((defect.name, partial(broken, gate, defect)) for defect in defects())


def defect_rows(results: Results) -> list[Row]:
    left = missed(results)
    figure = f"{len(results) - len(left)} of {len(results)} {' '.join(left)}"
    return [
        Row("defects that fail their own claim", figure, not left),
        Row("from the start to the cards", f"median {median(results.values(), 'wall'):.1f} s"),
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


SPEED = Part(speed_cases, speed_rows)
DEFECTS = Part(defect_cases, defect_rows, jobs=3)
IDLE = Part(partial(alarm_cases, "idle"), alarm_rows)
# Four runs keep up to eight deployments at work, which is more than two cores can serve.
BUSY = Part(partial(alarm_cases, "busy"), alarm_rows, jobs=4)
QUALIFY = Part(qualify_cases, qualify_rows)
