"""The REST calls that take a token, with the limits that GitHub's description leaves out."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlencode

import github_shapes as shapes
from github_git import commit, follow_pulls
from github_state import (
    CheckRun,
    Comment,
    Json,
    Refusal,
    Reply,
    Request,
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
        return reply(200, self.shown_pull(int(number)))

    def list_pulls_of(self, sha: str) -> Reply:
        self.need("pull_requests", "read")
        self.need_commit(sha)
        pulls = [self.shown_pull(it) for name, it in self.world.pulls if name == self.repository]
        return self.page([it for it in pulls if it["head"]["sha"] == sha])

    def shown_pull(self, number: int) -> Json:
        follow_pulls(self.world, self.repository)
        pull, bare = (
            self.world.pulls[self.repository, number],
            self.world.bare(self.repository),
        )
        head = commit(bare, f"refs/pull/{number}/head")
        base = commit(bare, f"refs/heads/{pull.base_ref}")
        if head is None or base is None:
            raise Refusal(404, f"the fake lacks the branch {pull.head_ref} or {pull.base_ref}")
        return shapes.pull(self.world, pull, head, base)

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

    def list_rules(self, branch: str) -> Reply:
        self.need_paid_plan()
        return self.page(self.world.rules_for(self.repository, unquote(branch)))

    def need_paid_plan(self) -> None:
        is_free = self.world.plans.get(self.repository.partition("/")[0]) == "free"
        if is_free and self.repository not in self.world.public:
            remedy = "Upgrade to GitHub Pro or make this repository public to enable this feature."
            raise Refusal(403, remedy, quota())

    def get_branch(self, branch: str) -> Reply:
        self.need("contents", "read")
        sha = commit(self.world.bare(self.repository), f"refs/heads/{unquote(branch)}")
        if sha is None:
            raise Refusal(404, "Branch not found")
        return reply(200, shapes.branch(self.world, self.repository, unquote(branch), sha))


ROUTES: dict[str, Callable[..., Reply]] = {
    r"GET pulls/(\d+)": Call.get_pull,
    r"GET issues/(\d+)/comments": Call.list_comments,
    r"POST issues/(\d+)/comments": Call.create_comment,
    r"PATCH issues/comments/(\d+)": Call.update_comment,
    r"GET commits/(\w+)/check-runs": Call.list_runs,
    r"POST check-runs": Call.create_run,
    r"PATCH check-runs/(\d+)": Call.update_run,
    r"GET commits/(\w+)/pulls": Call.list_pulls_of,
    r"GET branches/([^/]+)": Call.get_branch,
    r"GET rules/branches/(.+)": Call.list_rules,
}
