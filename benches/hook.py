#!/usr/bin/env python3
"""Times a Stop hook that goes through all its checks to a pass, with a suite that does nothing."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from lab import RELEASE, Lab


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(options.binary, Path(folder), "process")
        lab.git("app", "switch --quiet --create work")
        lab.commit("app")
        lab.blindgate("run --app app --launcher process --out out")
        event = json.dumps({"session_id": "bench", "cwd": str(lab.folder / "app")})
        command = [str(lab.binary), "hook", "--from=../out", "--suite=true"]
        # The first stop only asks for evidence.
        subprocess.check_output(command, input=event, text=True)
        times = []
        for _ in range(options.runs):
            began = time.monotonic()
            answer = subprocess.check_output(command, input=event, text=True)
            times.append(1000 * (time.monotonic() - began))
            if "blindgate: Passed" not in answer:
                raise SystemExit(f"the hook did not pass: {answer}")
    print(f"The hook takes {statistics.median(times):.0f} ms; at worst {max(times):.0f} ms.")


if __name__ == "__main__":
    main()
