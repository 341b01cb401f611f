"""Plays blindgate once, on a private copy of an example with seed banks of its own."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent.parent
EXAMPLE = ROOT / "examples/seatrace"
REFERENCE = EXAMPLE / "hidden/reference"

Result = dict[str, Any]


@dataclass(frozen=True)
class Gate:
    binary: Path
    launcher: str

    def run(self, verifier: Path, app: Path, *words: str) -> Result:
        """The examples keep their data to themselves, so as processes too they get Compose's default of jobs."""
        place = ["--app", str(app), "--launcher", self.launcher]
        jobs = [] if any(it.startswith("--jobs") for it in words) else ["--jobs=auto"]
        return self.command("run", verifier, "--trial", *place, *jobs, *words)

    def command(self, name: str, verifier: Path, *words: str) -> Result:
        """A run's `seconds` count from when the app was healthy, and `wall` from the start."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as said:
            out = [] if name == "check" else ["--out", folder]
            began = time.monotonic()
            process = subprocess.Popen(
                [str(self.binary), name, "--verifier", str(verifier), *words, *out],
                env=environment(),
                stdout=said,
                stderr=said,
            )
            megabytes = peak_megabytes(process)
            wall = time.monotonic() - began
            path = Path(folder, "evidence.json")
            evidence = json.loads(path.read_text()) if path.exists() else {}
            said.seek(0)
            return {
                "exit": process.returncode,
                "failed": [it["id"] for it in evidence.get("claims", []) if it["status"] == "FAIL"],
                "quarantined": len(evidence.get("quarantined", [])),
                "cards": len(evidence.get("cards", [])),
                "wall": wall,
                "megabytes": megabytes,
                **evidence.get("totals", {}),
                "said": said.read()[-6000:] if process.returncode else "",
            }


def environment() -> dict[str, str]:
    """The caller's own, with the programs that scripts/setup has installed."""
    tools = ROOT / ".tools/bin"
    path = f"{tools}{os.pathsep}{os.environ['PATH']}"
    return {"BLINDGATE_COMPOSE": str(tools / "docker-compose"), **os.environ, "PATH": path}


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Waits for the process. Its own peak: a count by `wait4` would take in the app's."""
    peak = 0.0
    while process.poll() is None:
        with suppress(ProcessLookupError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s+(\d+) kB", status):
                peak = int(found[1]) * 1024 / 1e6
        time.sleep(0.05)
    return peak


def write_banks(verifier: Path, salt: str, count: int) -> None:
    (verifier / "hidden/seeds").mkdir(parents=True, exist_ok=True)
    for bank in ["feedback", "final"]:
        seeds = [hashlib.sha256(f"{salt}/{bank}/{n}".encode()).hexdigest() for n in range(count)]
        (verifier / f"hidden/seeds/{bank}.txt").write_text("\n".join(seeds))


@contextmanager
def copies(salt: str, example: Path = EXAMPLE) -> Iterator[tuple[Path, Path]]:
    """The verifier, with banks drawn from `salt`, and the reference app."""
    with tempfile.TemporaryDirectory() as folder:
        verifier, app = Path(folder, "verifier"), Path(folder, "app")
        shutil.copytree(example, verifier)
        shutil.copytree(example / "hidden/reference", app)
        seeds = (example / "hidden/seeds/feedback.txt").read_text().splitlines()
        write_banks(verifier, salt, sum(not seed.startswith("#") for seed in seeds))
        yield verifier, app


def builds(app: Path) -> bool:
    """Builds the app ahead of its start, which has a time limit."""
    variables = {**os.environ, "CARGO_INCREMENTAL": "1"}
    command = [str(app / "scripts/app"), "--build"]
    return subprocess.run(command, env=variables, capture_output=True, check=False).returncode == 0


@dataclass(frozen=True)
class Defect:
    name: str
    claims: list[str]
    flag: str
    patch: str

    def plant(self, app: Path) -> dict[str, str]:
        """Changes the app if need be, and returns the variables to start it with."""
        if self.patch:
            subprocess.run(["git", "apply", EXAMPLE / "hidden" / self.patch], cwd=app, check=True)
        return {"BROKEN": self.flag} if self.flag else {}


def defects(example: Path = EXAMPLE) -> list[Defect]:
    entry = r"id: (\w+), claims: \[(.+?)\], (?:variables: \{BROKEN: (\w+)|patch: ([^}]+))"
    text = (example / "hidden/defects.yaml").read_text()
    found = [
        Defect(name, claims.split(", "), flag, patch)
        for name, claims, flag, patch in re.findall(entry, text)
    ]
    if len(found) != text.count("id: "):
        raise SystemExit("defects.yaml has an entry that this script cannot read")
    return found


def missed(results: dict[str, Result]) -> list[str]:
    """The defects whose run failed none of the claims that they name."""
    return [name for name, run in results.items() if not set(run["claims"]) & set(run["failed"])]


def settings(variables: dict[str, str]) -> list[str]:
    return [f"--set={name}={value}" for name, value in variables.items()]
