"""What the fake GitHub knows, and the requests and replies that its parts pass around."""

import base64
import itertools
import json
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Grants = dict[str, dict[str, str]]

ACTIONS_APP = 15368
REPOSITORY = r"[\w-]+/[\w.-]+"


@dataclass
class Reply:
    status: int
    body: bytes
    headers: dict[str, str]


def reply(status: int, value: object, headers: dict[str, str] | None = None) -> Reply:
    kind = {"Content-Type": "application/json; charset=utf-8"}
    return Reply(status, json.dumps(value).encode(), kind | (headers or {}))


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        body: Json = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        if status == 422:
            body["message"] = "Validation Failed"
            body["errors"] = [{"code": "custom", "message": message}]
        self.reply = reply(status, body | {"status": str(status)}, headers)


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes

    def json(self) -> Json:
        try:
            value = json.loads(self.body or b"{}")
        except ValueError:
            raise Refusal(400, "Problems parsing JSON") from None
        if not isinstance(value, dict):
            raise Refusal(422, "the body is not an object")
        return value

    def credential(self) -> str:
        scheme, _, value = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            return value
        try:
            return base64.b64decode(value).decode().partition(":")[2]
        except ValueError:
            return value


def new_token(app_id: int) -> str:
    """In the long form, with its dots, hyphens and underscores."""
    return f"ghs_{app_id}_" + ".".join(f"e-{secrets.token_urlsafe(96)}_w" for _ in range(3))


def covers(held: str | None, needed: str) -> bool:
    return held in ("write", needed)


@dataclass
class Token:
    token: str
    login: str
    repositories: Grants
    app_id: int | None
    minted: bool = False
    expires: float = float("inf")
    admin_of: str | None = None

    def may(self, repository: str, permission: str, level: str) -> bool:
        is_admin = repository.partition("/")[0] == self.admin_of
        return is_admin or covers(self.repositories.get(repository, {}).get(permission), level)


@dataclass
class App:
    id: int
    slug: str
    repositories: Grants
    lifetime: int = 3600
    selection: str = "selected"
    permissions: dict[str, str] = field(default_factory=dict)

    @property
    def installation(self) -> int:
        """Not the App's own id, so that a client cannot mix them up unnoticed."""
        return self.id + 1_000_000


@dataclass
class Pull:
    repository: str
    number: int
    head_ref: str
    base_ref: str = "main"
    author: str = "builder"
    draft: bool = False
    open: bool = True
    merged: bool = False
    fork: str | None = None
    fork_deleted: bool = False


@dataclass
class Comment:
    id: int
    repository: str
    number: int
    user: str | None
    body: str
    history: list[str]


@dataclass
class CheckRun:
    id: int
    repository: str
    head_sha: str
    name: str
    app: str
    app_id: int
    status: str = "queued"
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    details_url: str | None = None
    external_id: str | None = None
    history: list[str] = field(default_factory=list)


@dataclass
class Environment:
    deployment_branch_policy: Json | None
    policies: list[Json] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class Settings:
    """What an administrator sets for one repository, and what its workflows have done."""

    environments: dict[str, Environment] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    keys: list[Json] = field(default_factory=list)
    rulesets: list[Json] = field(default_factory=list)
    classic_checks: list[Json] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    invited: list[str] = field(default_factory=list)
    runs: list[Json] = field(default_factory=list)


@dataclass
class Fault:
    kind: str = "status"
    method: str | None = None
    path: str = ""
    git: str | None = None
    skip: int = 0
    times: int = 1
    stored: bool = False
    delay: float = 0
    status: int | None = None
    message: str | None = None
    seconds: int | None = None
    bites: int = 0

    def meets(self, request: Request, git: str | None) -> bool:
        """Whether it bites this request, which is then counted."""
        matches = self.method in (None, request.method) and re.search(self.path, request.path)
        if not matches or self.git != git or self.bites == self.times:
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.bites += 1
        return True

    def reply(self) -> Reply | None:
        if self.kind == "drop":
            return None
        if self.kind == "status":
            return Refusal(self.status or 502, self.message or "Server Error").reply
        if self.kind == "primary":
            message = "API rate limit exceeded for installation."
            reset = int(time.time()) + (self.seconds or 0)
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
        else:
            message = "You have exceeded a secondary rate limit."
            headers = quota() | ({} if self.seconds is None else {"retry-after": str(self.seconds)})
        return Refusal(self.status or 403, message, headers).reply


def quota() -> dict[str, str]:
    """Every answer names the hour's reset, which is no reason to wait while requests remain."""
    return {"x-ratelimit-remaining": "999", "x-ratelimit-reset": str(int(time.time()) + 3600)}


class World:
    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self.url = url
        self.lock = threading.Lock()
        # Past 32 bits, as GitHub's ids are.
        self.ids = itertools.count(5_000_000_001)
        self.outage = False
        self.ssh_keys: list[str] = []
        self.public: set[str] = set()
        self.tokens: dict[str, Token] = {}
        self.apps: dict[int, App] = {}
        self.pulls: dict[tuple[str, int], Pull] = {}
        self.rules: dict[tuple[str, str], list[Json]] = {}
        self.comments: list[Comment] = []
        self.check_runs: list[CheckRun] = []
        self.plans: dict[str, str] = {}
        self.shows_plans = True
        self.all_settings: dict[str, Settings] = {}
        self.manifests: dict[str, Json] = {}
        self.faults: list[Fault] = []
        self.requests: list[Json] = []

    def bare(self, repository: str) -> Path:
        return self.folder / "repos" / f"{repository}.git"

    def settings(self, repository: str) -> Settings:
        return self.all_settings.setdefault(repository, Settings())

    def default_branch(self, repository: str) -> str:
        return (self.bare(repository) / "HEAD").read_text().strip().split("/", 2)[-1]

    def shows(self, token: Token, repository: str) -> bool:
        is_known = repository in token.repositories or token.may(repository, "metadata", "read")
        return (is_known or repository in self.public) and self.bare(repository).exists()

    def rulesets_for(self, repository: str, branch: str) -> list[Json]:
        names = {f"refs/heads/{branch}"}
        names |= {"~DEFAULT_BRANCH"} if branch == self.default_branch(repository) else set()
        active = [it for it in self.settings(repository).rulesets if it["enforcement"] == "active"]
        return [it for it in active if names & set(it["conditions"]["ref_name"]["include"])]

    def rules_for(self, repository: str, branch: str) -> list[Json]:
        rulesets = self.rulesets_for(repository, branch)
        made = [rule | {"ruleset_id": it["id"]} for it in rulesets for rule in it["rules"]]
        return self.rules.get((repository, branch), []) + made

    def key(self, app: App) -> Path:
        return self.folder / f"app-{app.id}.pem"

    def token(self, request: Request) -> Token:
        token = self.tokens.get(request.credential())
        if token is None or token.expires <= time.time():
            raise Refusal(401, "Bad credentials")
        return token
