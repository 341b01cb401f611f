"""The directory example in a scratch folder: frozen, qualified, and with its app in git."""

import shutil
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release/blindgate"


class Lab:
    def __init__(self, binary: Path, folder: Path, launcher: str) -> None:
        self.binary, self.folder = binary.resolve(), folder
        shutil.copytree(ROOT / "examples/directory", folder / "verifier")
        shutil.move(folder / "verifier/hidden/reference", folder / "app")
        (folder / "verifier/hidden/defects.yaml").write_text("format: 1\nqualification: mutants\n")
        (folder / "verifier/public/build.yaml").write_text("format: 1\nignored: [/docs/]\n")
        self.blindgate("freeze --no-timestamp")
        self.blindgate(f"qualify --launcher {launcher}")
        self.blindgate("publish --app app")
        self.commit("app")

    def timed(self, command: list[str], variables: dict[str, str] | None = None) -> float:
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return time.monotonic() - began

    def blindgate(self, words: str) -> float:
        return self.timed([str(self.binary), *words.split(), "--verifier", "verifier"])

    def git(self, folder: str, words: str) -> str:
        who = ["-c", "user.name=builder", "-c", "user.email=builder@example.com"]
        command = ["git", *who, *words.split()]
        return subprocess.check_output(command, cwd=self.folder / folder, text=True).strip()

    def commit(self, folder: str) -> str:
        if not (self.folder / folder / ".git").exists():
            self.git(folder, "init --quiet --initial-branch=main")
        self.git(folder, "add --all")
        self.git(folder, "commit --quiet --allow-empty --message change")
        return self.git(folder, "rev-parse HEAD")
