"""The REST calls that take a token, with the limits that GitHub's description leaves out."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlencode

import github_apps
import github_shapes as shapes
from github_git import commit, follow_pulls
from github_state import (
    REPOSITORY,
    CheckRun,
    Comment,
    Json,
    Refusal,
    Reply,
    Request,
    Status,
    Token,
    World,
    quota,
    reply,
)

PHASES = ("queued", "in_progress", "completed")
CONCLUSIONS = (
    "success",
    "failure",
    "neutral",
    "cancelled",
    "skipped",
    "timed_out",
    "action_required",
)
# Of one name, on one commit.
MOST_STATUSES = 1000


def text(body: Json, name: str, required: bool = False, limit: int | None = None) -> Any:
    if name not in body and not required:
        return None
    if not isinstance(body.get(name), str):
        raise Refusal(422, f"{name} is not a string")
    if limit is not None and len(body[name]) > limit:
        raise Refusal(422, f"{name} is too long (maximum is {limit} characters)")
    return body[name]


def choice(body: Json, name: str, choices: tuple[str, ...], required: bool = False) -> Any:
    if text(body, name, required) not in (None, *choices):
        raise Refusal(422, f"{name} is not one of {choices}")
    return body.get(name)


class Call:
    """One request about a repository that its token can see."""

    def __init__(self, world: World, request: Request, token: Token, repository: str) -> None:
        self.world, self.request, self.token, self.repository = world, request, token, repository

    def forbidden(self) -> Refusal:
        kind = "integration" if self.token.app_id else "personal access token"
        return Refusal(403, f"Resource not accessible by {kind}", quota())

    def need(self, permission: str, level: str) -> None:
        open_to_all = level == "read" and self.repository in self.world.public
        if not open_to_all and not self.token.may(self.repository, permission, level):
            raise self.forbidden()

    def need_pull(self, number: str, level: str) -> None:
        self.need("pull_requests", level)
        if (self.repository, int(number)) not in self.world.pulls:
            raise Refusal(404, "Not Found")

    def need_commit(self, sha: str) -> None:
        follow_pulls(self.world, self.repository)
        if commit(self.world.bare(self.repository), sha) != sha:
            raise Refusal(422, f"No commit found for SHA: {sha}")

    def page(self, entries: list[Json], key: str | None = None) -> Reply:
        def number(name: str, default: int) -> int:
            given = self.request.query.get(name, "")
            return (int(given) if given.isdecimal() else 0) or default

        size, page = min(number("per_page", 30), 100), number("page", 1)
        last = -(-len(entries) // size)
        near = {"prev": page - 1, "first": 1} if page > 1 else {}
        near |= {"next": page + 1, "last": last} if page < last else {}
        url = self.world.url + self.request.path
        links = ", ".join(
            f'<{url}?{urlencode(self.request.query | {"page": str(to)})}>; rel="{relation}"'
            for relation, to in near.items()
        )
        shown = entries[(page - 1) * size : page * size]
        body = {"total_count": len(entries), key: shown} if key else shown
        return reply(200, body, {"Link": links} if links else {})

    def get_pull(self, number: str) -> Reply:
        self.need_pull(number, "read")
        follow_pulls(self.world, self.repository)
        pull, bare = (
            self.world.pulls[self.repository, int(number)],
            self.world.bare(self.repository),
        )
        head = commit(bare, f"refs/pull/{number}/head")
        base = commit(bare, f"refs/heads/{pull.base_ref}")
        if head is None or base is None:
            raise Refusal(404, f"the fake lacks the branch {pull.head_ref} or {pull.base_ref}")
        return reply(200, shapes.pull(self.world, pull, head, base))

    def list_comments(self, number: str) -> Reply:
        self.need_pull(number, "read")
        place = (self.repository, int(number))
        found = [each for each in self.world.comments if (each.repository, each.number) == place]
        return self.page([shapes.comment(self.world, each) for each in found])

    def comment_body(self) -> str:
        body: str = text(self.request.json(), "body", required=True, limit=65_536)
        if not body.strip():
            raise Refusal(422, "body cannot be blank")
        return body

    def create_comment(self, number: str) -> Reply:
        self.need_pull(number, "write")
        body, author = self.comment_body(), self.token.login
        comment = Comment(next(self.world.ids), self.repository, int(number), author, body, [body])
        self.world.comments.append(comment)
        return reply(201, shapes.comment(self.world, comment))

    def update_comment(self, id: str) -> Reply:
        """Whoever may write may edit anyone's comment."""
        self.need("pull_requests", "write")
        for comment in self.world.comments:
            if (comment.repository, comment.id) == (self.repository, int(id)):
                comment.body = self.comment_body()
                comment.history.append(comment.body)
                return reply(200, shapes.comment(self.world, comment))
        raise Refusal(404, "Not Found")

    def list_runs(self, sha: str) -> Reply:
        self.need("checks", "read")
        self.need_commit(sha)
        runs = [
            run
            for run in self.world.check_runs
            if (run.repository, run.head_sha) == (self.repository, sha)
            and self.request.query.get("check_name") in (None, run.name)
        ]
        if self.request.query.get("filter") != "all":
            runs = list({(run.app, run.name): run for run in runs}.values())
        return self.page([shapes.check_run(self.world, run) for run in runs[::-1]], "check_runs")

    def write_run(self, run: CheckRun) -> Json:
        body = self.request.json()
        status = choice(body, "status", PHASES)
        conclusion = choice(body, "conclusion", CONCLUSIONS, required=status == "completed")
        changes = {name: text(body, name) for name in ("name", "details_url", "external_id")}
        if "output" in body:
            output = body["output"] if isinstance(body["output"], dict) else {}
            changes["title"] = text(output, "title", required=not run.history)
            changes["summary"] = text(output, "summary", required=True)
            changes["text"] = text(output, "text")
            # In bytes, the strictest way to read the limit.
            for long in (changes["summary"], changes["text"] or ""):
                if len(long.encode(errors="replace")) > 65_535:
                    raise Refusal(422, "Only 65535 characters are allowed")
        # A completed run stays so, and GitHub does not say that it has ignored the request.
        done = conclusion or run.conclusion
        changes |= {"status": "completed" if done else status, "conclusion": done}
        for name, value in changes.items():
            if value is not None:
                setattr(run, name, value)
        run.history.append(run.conclusion or "pending")
        return shapes.check_run(self.world, run)

    def create_run(self) -> Reply:
        self.need("checks", "write")
        if self.token.app_id is None:
            raise Refusal(403, "You must authenticate via a GitHub App.", quota())
        name, sha = (text(self.request.json(), key, required=True) for key in ("name", "head_sha"))
        self.need_commit(sha)
        slug = self.token.login.removesuffix("[bot]")
        run = CheckRun(next(self.world.ids), self.repository, sha, name, slug, self.token.app_id)
        shown = self.write_run(run)
        self.world.check_runs.append(run)
        return reply(201, shown)

    def update_run(self, id: str) -> Reply:
        self.need("checks", "write")
        for run in self.world.check_runs:
            if (run.repository, run.id) == (self.repository, int(id)):
                if f"{run.app}[bot]" != self.token.login:
                    raise self.forbidden()
                return reply(200, self.write_run(run))
        raise Refusal(404, "Not Found")

    def statuses(self, sha: str) -> list[Status]:
        self.need_commit(sha)
        place = (self.repository, sha)
        return [each for each in self.world.statuses if (each.repository, each.sha) == place]

    def list_statuses(self, sha: str) -> Reply:
        self.need("statuses", "read")
        return self.page([shapes.status(self.world, each) for each in self.statuses(sha)[::-1]])

    def create_status(self, sha: str) -> Reply:
        self.need("statuses", "write")
        body = self.request.json()
        state = choice(body, "state", ("error", "failure", "pending", "success"), required=True)
        context = text(body, "context") or "default"
        given = {name: value for name, value in body.items() if value is not None}
        description, url = text(given, "description", limit=140), text(given, "target_url")
        if any(ord(character) > 0xFFFF for character in description or ""):
            raise Refusal(422, "description doesn't accept 4-byte Unicode")
        earlier = sum(each.context.lower() == context.lower() for each in self.statuses(sha))
        if earlier >= MOST_STATUSES:
            raise Refusal(422, "this SHA and context has reached the maximum number of statuses")
        id, creator = next(self.world.ids), self.token.login
        status = Status(id, self.repository, sha, context, state, description, url, creator)
        self.world.statuses.append(status)
        return reply(201, shapes.status(self.world, status))

    def list_rules(self, branch: str) -> Reply:
        return self.page(self.world.rules.get((self.repository, unquote(branch)), []))


ROUTES: dict[str, Callable[..., Reply]] = {
    r"GET pulls/(\d+)": Call.get_pull,
    r"GET issues/(\d+)/comments": Call.list_comments,
    r"POST issues/(\d+)/comments": Call.create_comment,
    r"PATCH issues/comments/(\d+)": Call.update_comment,
    r"GET commits/(\w+)/check-runs": Call.list_runs,
    r"POST check-runs": Call.create_run,
    r"PATCH check-runs/(\d+)": Call.update_run,
    r"GET commits/(\w+)/statuses": Call.list_statuses,
    r"POST statuses/(\w+)": Call.create_status,
    r"GET rules/branches/(.+)": Call.list_rules,
}


def route(world: World, request: Request) -> Reply:
    line = f"{request.method} {request.path.removeprefix('/api/v3')}"
    if found := re.fullmatch(r"POST /app/installations/(\d+)/access_tokens", line):
        return github_apps.mint(world, request, found[1])
    if found := re.fullmatch(rf"GET /repos/({REPOSITORY})/installation", line):
        return github_apps.installation(world, request, found[1])
    token = world.token(request)
    if line == "GET /meta":
        return reply(200, {"verifiable_password_authentication": False, "ssh_keys": world.ssh_keys})
    if request.method == "POST" and request.path in ("/graphql", "/api/graphql"):
        if "".join(text(request.json(), "query", required=True).split()) != "{viewer{login}}":
            return reply(200, {"errors": [{"message": "the fake knows only the viewer's login"}]})
        return reply(200, {"data": {"viewer": {"login": token.login}}})
    found = re.fullmatch(rf"(\w+) /repos/({REPOSITORY})/(.+)", line)
    if found and (found[2] in token.repositories or found[2] in world.public):
        for pattern, handler in ROUTES.items():
            if arguments := re.fullmatch(pattern, f"{found[1]} {found[3]}"):
                return handler(Call(world, request, token, found[2]), *arguments.groups())
    raise Refusal(404, "Not Found")


def serve(world: World, request: Request) -> Reply:
    if not request.headers.get("user-agent"):
        raise Refusal(403, "Request forbidden by administrative rules: it has no User-Agent.")
    answer = route(world, request)
    return replace(answer, headers=quota() | answer.headers)
