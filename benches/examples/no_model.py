"""The expenses example with its model taken away: the defects that are caught, and false alarms."""

import http.client
import json
import secrets
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from deployment import NeverHealthy, launch
from expenses import EXAMPLE
from gate import ROOT, Defect, Gate, Result, copies, defects, environment, settings
from part import Cases, Part, Results, Row, median

CORRECT_RUNS = 50
# No less than a passing run of the gate takes.
PEER_SECONDS = 60


def play(gate: Gate, salt: str, defect: Defect | None, *, compares: bool = False) -> Result:
    with copies(salt, EXAMPLE) as (whole, app):
        verifier = whole.with_name("without-model")
        subprocess.run([whole / "without-model", verifier, *["compare"][:compares]], check=True)
        words = ["--until-first-failure", *settings(defect.plant(app))] if defect else []
        # The comparison adds nothing to the stage `system`.
        return gate.run(verifier, app, *words, f"--stage={'behavioral' if compares else 'system'}")


def hunt(gate: Gate, defect: Defect) -> Result:
    """A verifier that compares plays all that one without a reference does, so only a miss is played again."""
    alone = play(gate, defect.name, defect)
    compared = alone if alone["failed"] else play(gate, defect.name, defect, compares=True)
    return alone | {"failed_compared": compared["failed"]}


def sign_up(port: int) -> str:
    account = {"name": "ann", "email": "ann@example.com", "password": secrets.token_hex()}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request(
            "POST", "/users", json.dumps(account), {"Content-Type": "application/json"}
        )
        return str(json.load(connection.getresponse())["token"])


def fuzz(app: Path, variables: dict[str, str]) -> Result:
    """Schemathesis with all its phases, and all checks but two that the contract leaves open."""
    environ = {"PATH": environment()["PATH"], "DB_PASSWORD": secrets.token_hex(), **variables}
    try:
        with launch(app, environ) as deployment:
            port, began = deployment.app_ports[0], time.monotonic()
            command: list[str | Path] = [
                ROOT / ".tools/python/bin/schemathesis",
                "run",
                EXAMPLE / "public/openapi.yaml",
                f"--url=http://127.0.0.1:{port}",
                f"--header=Authorization: Bearer {sign_up(port)}",
                "--checks=all",
                "--exclude-checks=positive_data_acceptance,allow_header_conformance",
                f"--max-time={PEER_SECONDS}",
                "--max-failures=1",
                "--no-shrink",
                "--seed=1",
                "--suppress-health-check=all",
                "--generation-database=none",
            ]
            run = subprocess.run(command, cwd=app, capture_output=True, text=True, check=False)
    except NeverHealthy as error:
        return {"failed": True, "said": str(error)}
    said, seconds = run.stdout.partition(" FAILURES ")[2][:1500], time.monotonic() - began
    if run.returncode and not said:
        raise SystemExit(f"Schemathesis broke: {run.stdout[-2000:]}{run.stderr[-2000:]}")
    return {"failed": bool(said), "said": said, "seconds": seconds}


def peer(defect: Defect | None) -> Result:
    with copies("peer", EXAMPLE) as (_, app):
        return fuzz(app, defect.plant(app) if defect else {})


def defect_cases(gate: Gate) -> Cases:
    yield "peer on the correct app", partial(peer, None)
    yield from ((f"gate/{it.name}", partial(hunt, gate, it)) for it in defects(EXAMPLE))
    yield from ((f"peer/{it.name}", partial(peer, it)) for it in defects(EXAMPLE))


def defect_rows(results: Results) -> list[Row]:
    names = [it.name for it in defects(EXAMPLE)]
    alone, compared, fuzzed = (
        [name for name in names if results[f"{tool}/{name}"][field]]
        for tool, field in [("gate", "failed"), ("gate", "failed_compared"), ("peer", "failed")]
    )
    is_fair = not results["peer on the correct app"]["failed"]
    missed = " ".join(name for name in names if name not in compared)
    return [
        Row(
            "from the description alone",
            f"{len(alone)} of {len(names)}",
            2 * len(alone) >= len(names),
        ),
        Row("by Schemathesis", f"{len(fuzzed)}: {' '.join(fuzzed)}", len(alone) >= 2 * len(fuzzed)),
        Row("Schemathesis passes the correct app", str(is_fair), is_fair),
        Row(
            "with `compare: reference`",
            f"{len(compared)}, but not {missed}",
            10 * len(compared) >= 9 * len(names),
        ),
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
