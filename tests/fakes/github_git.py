"""Git's smart HTTP, through `git http-backend`, and the refs of pull requests."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from github_state import REPOSITORY, Refusal, Reply, Request, World

ROUTE = re.compile(rf"/({REPOSITORY}?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
SERVICES = {"git-upload-pack": "fetch", "git-receive-pack": "push"}
CONFIG = {
    "uploadpack.allowFilter": "true",
    "uploadpack.allowAnySHA1InWant": "true",
    "receive.hideRefs": "refs/pull",
    # Nothing may go on writing in the background while a test removes its folder.
    "receive.autogc": "false",
    "maintenance.auto": "false",
}


def environment() -> dict[str, str]:
    variables = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_COUNT": str(len(CONFIG)),
    }
    for index, (key, value) in enumerate(CONFIG.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


def git(bare: Path, *arguments: str) -> str | None:
    """The output, or None if git fails."""
    done = subprocess.run(
        ["git", f"--git-dir={bare}", *arguments],
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout.strip() if done.returncode == 0 else None


def commit(bare: Path, name: str) -> str | None:
    return git(bare, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")


def create(bare: Path, default_branch: str = "main") -> None:
    bare.mkdir(parents=True)
    git(bare, "init", "--bare", "--template=", f"--initial-branch={default_branch}")


def follow_pulls(world: World, repository: str) -> None:
    """Moves refs/pull/N/head to each open pull request's branch, unless that is gone."""
    bare = world.bare(repository)
    for pull in world.pulls.values():
        branch, ref = f"refs/heads/{pull.head_ref}", f"refs/pull/{pull.number}/head"
        if pull.repository != repository or (not pull.open and commit(bare, ref)):
            continue
        if pull.fork:
            git(bare, "fetch", "--no-tags", str(world.bare(pull.fork)), f"+{branch}:{ref}")
        else:
            git(bare, "update-ref", ref, branch)


def service(request: Request) -> str | None:
    """Whether this is part of a "fetch", of a "push", or of neither."""
    route = ROUTE.fullmatch(request.path)
    if route is None:
        return None
    return SERVICES.get(request.query.get("service", "") if route[2] == "info/refs" else route[2])


def lines(request: Request) -> list[str]:
    """The packet lines before the first flush, which say what git wants."""
    found, at = [], 0
    while re.fullmatch(rb"[0-9a-f]{4}", head := request.body[at : at + 4]) and head != b"0000":
        size = max(int(head, 16), 4)
        found.append(request.body[at + 4 : at + size].split(b"\0")[0].decode(errors="replace"))
        at += size
    return [line.strip() for line in found if line]


def repository_of(request: Request) -> tuple[str, str]:
    route = ROUTE.fullmatch(request.path)
    assert route is not None
    return route[1], route[2]


def is_decisive(world: World, request: Request) -> bool:
    """True of one request in each fetch or push, however many git needs for it."""
    if service(request) == "push":
        return bool(lines(request))
    admitted = request.credential() or repository_of(request)[0] in world.public
    return request.method == "GET" and bool(admitted)


def admit(world: World, request: Request, repository: str) -> str:
    """The name of the user, if they may do this."""
    level = "write" if service(request) == "push" else "read"
    open_to_all = level == "read" and repository in world.public
    if open_to_all and not request.credential():
        return "anonymous"
    try:
        token = world.token(request)
    except Refusal:
        challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'}
        raise Refusal(401, "Invalid username or token.", challenge) from None
    if not request.headers["authorization"].lower().startswith("basic "):
        raise Refusal(401, "Git takes a token only as a password.")
    if not world.shows(token, repository):
        raise Refusal(404, "Repository not found.")
    if not open_to_all and not token.may(repository, "contents", level):
        raise Refusal(403, f"Permission to {repository}.git denied to {token.login}.")
    return token.login


def take_the_first_branch(bare: Path) -> None:
    """The first branch that is pushed to an empty repository becomes its default."""
    first = git(bare, "for-each-ref", "--count=1", "--format=%(refname)", "refs/heads")
    if first and commit(bare, "HEAD") is None:
        git(bare, "symbolic-ref", "HEAD", first)


def serve(world: World, request: Request) -> Reply:
    repository, rest = repository_of(request)
    with world.lock:
        user = admit(world, request, repository)
        if request.method == "GET":
            follow_pulls(world, repository)
    variables = environment() | {
        "GIT_PROJECT_ROOT": str(world.folder / "repos"),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        "REQUEST_METHOD": request.method,
        "PATH_INFO": f"/{repository}.git/{rest}",
        "QUERY_STRING": urlencode(request.query),
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "REMOTE_USER": user,
        "REMOTE_ADDR": "127.0.0.1",
    }
    done = subprocess.run(
        ["git", "http-backend"], env=variables, input=request.body, capture_output=True, check=False
    )
    if rest == "git-receive-pack":
        take_the_first_branch(world.bare(repository))
    head, divided, body = done.stdout.partition(b"\r\n\r\n")
    if not divided:
        raise Refusal(500, done.stderr.decode(errors="replace"))
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    return Reply(int(headers.pop("Status", "200")[:3]), body, headers)
