"""Plays a peer against an app. The peer is a subprocess, and `Referee` is its side of the pipe."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

from deployment import Deployment, NeverHealthy, launch

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
EXAMPLE = ROOT / "examples/seatrace"
PYTHON = ROOT / ".tools/python/bin/python"

LOADING_SECONDS = 120


@dataclass(frozen=True)
class Catch:
    first_failure_seconds: float | None
    requests: int
    said: str


def play(script: Path, app: Path, variables: dict[str, str], seed: int, seconds: float) -> Catch:
    try:
        # Both peers write caches into the working folder, and no run may learn from another.
        with launch(app, variables) as deployment, tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [PYTHON, script],
                input=json.dumps({"at": asdict(deployment), "seed": seed, "seconds": seconds}),
                cwd=folder,
                env={"PYTHONHASHSEED": "0"},
                capture_output=True,
                text=True,
                timeout=seconds + LOADING_SECONDS,
                check=False,
            )
    except NeverHealthy as error:
        return Catch(0.0, 0, str(error))
    if done.returncode or not done.stdout:
        raise RuntimeError(f"{script.name} crashed:\n{done.stdout}{done.stderr}")
    return Catch(**json.loads(done.stdout.splitlines()[-1]))


class Referee:
    """Keeps a peer's time, and ends its process at the first failure or when the time is over."""

    def __init__(self) -> None:
        job = json.load(sys.stdin)
        self.deployment = Deployment(**job["at"])
        self.seed: int = job["seed"]
        self.seconds: float = job["seconds"]
        self.requests = 0
        self.began = 0.0
        self.ending = threading.Lock()

    def count_request(self) -> None:
        """Call it before each request. The first starts the clock."""
        if not self.requests:
            self.began = time.monotonic()
            timer = threading.Timer(self.seconds, self.end, [None])
            timer.daemon = True
            timer.start()
        self.requests += 1

    def end(self, failure: str | None) -> NoReturn:
        elapsed = time.monotonic() - self.began
        with self.ending:
            if failure is None or elapsed > self.seconds:
                catch = Catch(None, self.requests, "")
            else:
                catch = Catch(elapsed, self.requests, " ".join(failure.split())[:400])
            print(json.dumps(asdict(catch)), flush=True)
            # An exception would be caught by the peer, which would then replay the failure.
            os._exit(0)
