#!/usr/bin/env python3
"""Times the ledger's check and its appends, on ledgers of several sizes.

One real execution of the directory example is the pattern for the others, which get their own
series, author, tree, time and objects. Everything else is the real executable's work.
"""

import argparse
import hashlib
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from lab import RELEASE, Lab

REPEATS = 20


class Bench(Lab):
    def __init__(self, binary: Path, folder: Path) -> None:
        super().__init__(binary, folder, "process")
        self.ledger = folder / "verifier/state/ledger"
        self.round()
        self.start, self.end = (self.read(path) for path in self.entries())

    def round(self) -> None:
        self.commit("app")
        self.blindgate("run --app app --launcher process --stage fast")

    def entries(self) -> list[Path]:
        return sorted(self.ledger.glob("entries/*/*.jsonl"))

    def read(self, path: Path) -> Any:
        return json.loads(path.read_text().splitlines()[0])

    def object_path(self, digest: str) -> Path:
        return self.ledger / "objects" / digest[7:9] / digest[9:]

    def vary(self, digest: str, number: int) -> str:
        content = self.object_path(digest).read_bytes()[:12_000] + f"\n{number}".encode()
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        self.object_path(digest).parent.mkdir(exist_ok=True)
        self.object_path(digest).write_bytes(content)
        return digest

    def fill(self, executions: int) -> None:
        """Five executions to a series, 20 authors, and one execution an hour up to now."""
        shutil.rmtree(self.ledger / "entries")
        previous = None
        for number in range(1, executions + 1):
            start, end = json.loads(json.dumps([self.start, self.end]))
            event = start["event"]["start"]
            author = (number // 5) % 20
            event["author"] = f"author-{author}" if author else "builder@example.com"
            event["execution"], event["series"]["name"] = number, f"series-{number // 5}"
            event["observed"]["tree"] = f"{number:040x}"
            diff, result = event["observed"]["diff"], end["event"]["end"]
            result["execution"] = number
            for holder, key in [(diff, "patch"), (result, "evidence"), (result, "private")]:
                holder[key] = self.vary(holder[key], number)
            when = datetime.now(UTC) - timedelta(hours=executions - number + 1)
            for position, entry in enumerate([start, end], 2 * number - 1):
                entry.update(number=position, previous=previous, time=when.isoformat())
                line = json.dumps(entry, separators=(",", ":")) + "\n"
                previous = "sha256:" + hashlib.sha256(line.encode()).hexdigest()
                path = self.ledger / f"entries/{position // 1000:04}/{position:07}.jsonl"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f'{line}"{previous}"\n')

    def append_seconds(self) -> float:
        """From before a start's limits are checked, until its file has its name."""
        number = len(self.entries()) + 1
        path = self.ledger / f"entries/{number // 1000:04}/{number:07}.jsonl"
        # A file's own times come from a clock that is too coarse for this.
        with ThreadPoolExecutor() as pool:
            playing = pool.submit(self.round)
            while not (path.exists() or playing.done()):
                time.sleep(0.0001)
            seen = time.time()
            playing.result()
        return seen - datetime.fromisoformat(self.read(path)["time"]).timestamp()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.binary, Path(folder))
        for size in arguments.sizes:
            bench.fill(size)
            subprocess.run(["sync"], check=True)
            chain = statistics.median(bench.blindgate("log series-1") for _ in range(5))
            whole = statistics.median(bench.blindgate("log --check") for _ in range(5))
            append = statistics.median(bench.append_seconds() for _ in range(REPEATS))
            print(
                f"{size:6} executions: chain {chain:.3f} s, chain and objects {whole:.3f} s, "
                f"append {append * 1000:.1f} ms"
            )


if __name__ == "__main__":
    main()
