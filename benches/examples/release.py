"""Builds the last release from this repository's history, to measure beside."""

import shutil
import subprocess
from pathlib import Path

from gate import ROOT

COMMIT = "307bafb"
FOLDER = ROOT / "target/released"


def built() -> tuple[Path, Path]:
    """Its executable, and its sources."""
    executable, sources = FOLDER / "blindgate", FOLDER / "sources"
    if not executable.exists():
        sources.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=sources, check=True)
        build = ["cargo", "build", "--release", "--locked", "--quiet", f"--target-dir={FOLDER}"]
        subprocess.run(build, cwd=sources, check=True)
        shutil.copy(FOLDER / "release/blindgate", executable)
    return executable, sources
