#!/usr/bin/env python3
"""Times `blindgate request open`, from saved tests to a request in force, less the tests' own time.

The request's command sleeps for a known time and writes a report, so the rest is the gate's.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from lab import RELEASE, Lab

FILES = 500
SECONDS = 0.5
TESTS = f"""format: 1
run: |
  sleep {SECONDS}
  test -s "$APP/module0.py" || broken='<failure/>'
  echo "<testsuite><testcase name='test_new'><failure/></testcase>
    <testcase name='test_old'>$broken</testcase></testsuite>" >"$REPORTS/hidden.xml"
"""
# On the base as a round and as a final, and without the code.
SUITE_RUNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--launcher", choices=["process", "compose"], default="process")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(options.binary, Path(folder), "process")
        for index in range(FILES):
            (lab.folder / f"app/module{index}.py").write_text("value = 1\n" * 100)
        lab.commit("app")
        verifier = lab.folder / "verifier"
        (verifier / "public/suites.yaml").write_text("format: 1\n")
        image = "FROM python:3.11-slim-bookworm\nCOPY . /app\nWORKDIR /app\n"
        (verifier / "public/suites.Dockerfile").write_text(image)
        (verifier / "public/client.Dockerfile").write_text(image.partition("COPY")[0])
        times = []
        for run in range(options.runs):
            lab.blindgate(f"request new r{run}")
            request = verifier / f"requests/r{run}"
            page = f"## New behaviour\n- NEW{run}: Is.\n## Old behaviour\n- OLD{run}: Stays.\n"
            (request / "public/request.md").write_text(page)
            (request / "hidden/tests/test.txt").write_text("The command is the test.\n")
            named = TESTS.replace("_new", f"_new{run}").replace("_old", f"_old{run}")
            (request / "hidden/tests.yaml").write_text(named)
            whole = lab.blindgate(f"request open r{run} --app app --launcher {options.launcher}")
            times.append(whole - SUITE_RUNS * SECONDS)
    print(f"The gate adds {statistics.median(times):.1f} s; at worst {max(times):.1f} s.")


if __name__ == "__main__":
    main()
