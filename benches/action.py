#!/usr/bin/env python3
"""Times a round through the Action's steps, and the same round through `blindgate run`.

Both judge the directory example under Compose, in turns, on commits that differ in a note. The
Action's time is that of its three shell steps, with GitHub and Sigstore on loopback. Then it times
a pull request that changes only ignored paths, in a repository with 20,000 such files.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab import RELEASE, ROOT, Lab

APP, VERIFIER, IMAGE = "acme/app", "acme/verifier", "blindgate:bench"


class Hub:
    def __init__(self, lab: Lab, stack: contextlib.ExitStack) -> None:
        self.lab = lab
        self.github, sigstore = (self.start(name, stack) for name in ["github", "sigstore"])
        self.bare = {name: self.fake("repos", repository=name)["path"] for name in [APP, VERIFIER]}
        grants = {APP: {"checks": "write", "pull_requests": "write"}}
        app = self.fake("apps", id=7, slug="gate", repositories=grants)
        grants = {APP: {"contents": "read"}, VERIFIER: {"contents": "write"}}
        token = self.fake("tokens", repositories=grants)["token"]
        # By its digest, as a release's image is.
        inspect = ["docker", "image", "inspect", "--format={{.Id}}", IMAGE]
        self.variables: dict[str, str] = {
            "PATH": os.environ["PATH"],
            "RUNNER_TEMP": str(lab.folder),
            "GITHUB_API_URL": self.github["api_url"],
            "GITHUB_SERVER_URL": self.github["server_url"],
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_SHA": lab.commit("verifier"),
            "GITHUB_RUN_ID": "1",
            "GITHUB_EVENT_PATH": str(lab.folder / "event.json"),
            "GITHUB_OUTPUT": str(lab.folder / "outputs"),
            "GITHUB_STEP_SUMMARY": str(lab.folder / "summary"),
            "ACTIONS_ID_TOKEN_REQUEST_URL": sigstore["token_url"],
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": sigstore["request_token"],
            "INPUT_IMAGE": subprocess.check_output(inspect, text=True).strip(),
            "INPUT_VERIFIER": VERIFIER,
            "INPUT_VERIFIER_TOKEN": token,
            "INPUT_TOKEN": token,
            "INPUT_APP_ID": "7",
            "INPUT_APP_PRIVATE_KEY": app["private_key"],
            "INPUT_SIGNING_CONFIG": (lab.folder / "sigstore/signing-config.json").read_text(),
        }
        lab.git("verifier", f"push --quiet {self.bare[VERIFIER]} main")
        lab.git("app", f"push --quiet {self.bare[APP]} main main:feature")
        self.job("", GITHUB_EVENT_NAME="push", GITHUB_REPOSITORY=VERIFIER, INPUT_MODE="qualify")
        # A draft has a round and no final.
        self.fake("pulls", repository=APP, number=1, head_ref="feature", draft=True)

    def start(self, name: str, stack: contextlib.ExitStack) -> Any:
        (self.lab.folder / name).mkdir()
        script = ROOT / f"tests/fakes/{name}.py"
        command = [sys.executable, "-B", str(script), str(self.lab.folder / name)]
        fake = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return json.loads(next(stack.enter_context(fake).stdout or iter([b""])))

    def fake(self, name: str, **body: object) -> Any:
        url = f"{self.github['server_url']}/_fake/{name}"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as answer:
            return json.loads(answer.read() or "null")

    def job(self, head: str, **more: str) -> float:
        event = {
            "pull_request": {"number": 1, "head": {"sha": head}},
            "repository": {"default_branch": "main", "visibility": "private"},
        }
        for name, text in [("event.json", json.dumps(event)), ("outputs", ""), ("summary", "")]:
            (self.lab.folder / name).write_text(text)
        script, variables = str(ROOT / "scripts/run-action"), self.variables | more
        seconds = self.lab.timed([script, "prepare"], variables)
        for line in (self.lab.folder / "outputs").read_text().splitlines():
            name, value = line.split("=", 1)
            variables[f"GATE_{name.upper()}"] = value
        return seconds + sum(self.lab.timed([script, it], variables) for it in ["run", "clean-up"])

    def round(self, head: str) -> float:
        self.lab.git("app", f"push --quiet {self.bare[APP]} HEAD:feature")
        return self.job(head, GITHUB_EVENT_NAME="pull_request_target", GITHUB_REPOSITORY=APP)


def ignored_changes(hub: Hub, count: int) -> Iterator[str]:
    for number in range(20_000):
        file = hub.lab.folder / f"app/docs/{number // 100}/{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"Page {number}.\n")
    hub.lab.commit("app")
    hub.lab.git("app", f"push --quiet {hub.bare[APP]} HEAD:main")
    for number in range(count):
        (hub.lab.folder / "app/docs/news.md").write_text(f"News {number}.\n")
        yield hub.lab.commit("app")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    os.environ.setdefault("BLINDGATE_COMPOSE", str(ROOT / ".tools/bin/docker-compose"))
    subprocess.run([ROOT / "scripts/gate-image", options.binary, IMAGE], check=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        lab = Lab(options.binary, Path(folder), "compose")
        hub, added = Hub(lab, stack), []
        for number in range(options.runs):
            (lab.folder / "app/note.txt").write_text(f"Round {number}.\n")
            head = lab.commit("app")
            plain, action = lab.blindgate("run --app app"), hub.round(head)
            added.append(action - plain)
            print(f"run {plain:5.1f} s  Action {action:5.1f} s", flush=True)
        ignored = [hub.round(head) for head in ignored_changes(hub, options.runs)]
        if "UNCHANGED" not in (lab.folder / "outputs").read_text():
            raise SystemExit("the change to ignored paths was judged")
    print(f"Ignored paths take {statistics.median(ignored):.1f} s; at worst {max(ignored):.1f} s.")
    print(f"The Action adds {statistics.median(added):.1f} s; at worst {max(added):.1f} s.")


if __name__ == "__main__":
    main()
