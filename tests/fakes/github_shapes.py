"""The fake's objects as GitHub's API shows them, with every field that it always sends."""

import zlib
from datetime import UTC, datetime

from github_state import App, CheckRun, Comment, Json, Pull, World

THEN = "2026-01-01T00:00:00Z"
USER_LINKS = "avatar html followers following gists starred subscriptions organizations repos"
USER_LINKS += " events received_events"
REPOSITORY_LINKS = """
    archive assignees blobs branches clone collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks html
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases ssh stargazers statuses subscribers subscription svn tags teams trees
"""


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def id_of(name: str) -> int:
    return zlib.crc32(name.encode())


def node(world: World, id: int, path: str, links: str = "") -> Json:
    url = f"{world.url}/{path}"
    linked = {f"{name}_url": f"{url}/{name}" for name in links.split()}
    return {"id": id, "node_id": f"N_{id}", "url": url} | linked


def each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)


def user(world: World, login: str) -> Json:
    return node(world, id_of(login), f"users/{id_of(login)}", USER_LINKS) | {
        "login": login,
        "type": "Bot" if login.endswith("[bot]") else "User",
        "gravatar_id": "",
        "site_admin": False,
    }


def repository(world: World, name: str) -> Json:
    owner, _, short = name.partition("/")
    return {
        **node(world, id_of(name), f"repos/{name}", REPOSITORY_LINKS),
        **each("license description mirror_url homepage language", None),
        **each("forks forks_count stargazers_count watchers watchers_count size", 0),
        **each("network_count subscribers_count", 0),
        **each("open_issues open_issues_count", 0),
        **each("has_issues has_projects has_wiki has_pages has_downloads has_discussions", False),
        **each("fork archived disabled", False),
        **each("pushed_at created_at updated_at", THEN),
        "name": short,
        "full_name": name,
        "owner": user(world, owner),
        "private": name not in world.public,
        "visibility": "public" if name in world.public else "private",
        "default_branch": world.default_branch(name),
    }


def app(world: World, id: int, slug: str) -> Json:
    return {
        **node(world, id, f"apps/{slug}", "html external"),
        **each("created_at updated_at", THEN),
        **each("slug name", slug),
        "owner": user(world, "owner"),
        "description": None,
        "permissions": {},
        "events": [],
    }


def installation(world: World, it: App, permissions: dict[str, str]) -> Json:
    return {
        **node(world, it.installation, "installations", "html access_tokens repositories"),
        **each("created_at updated_at", THEN),
        **each("single_file_name suspended_at suspended_by", None),
        "account": user(world, "owner"),
        "target_id": id_of("owner"),
        "target_type": "Organization",
        "app_id": it.id,
        "app_slug": it.slug,
        "events": [],
        "permissions": {"metadata": "read"} | permissions,
        "repository_selection": it.selection,
    }


def comment(world: World, it: Comment) -> Json:
    return {
        **node(world, it.id, f"repos/{it.repository}/issues/comments/{it.id}", "html issue"),
        **each("created_at updated_at", THEN),
        "user": user(world, it.user) if it.user else None,
        "body": it.body,
    }


def check_run(world: World, it: CheckRun) -> Json:
    links = node(world, it.id, f"repos/{it.repository}/check-runs/{it.id}", "html")
    names = ("head_sha", "name", "status", "conclusion", "details_url", "external_id")
    return {
        **links,
        **{name: getattr(it, name) for name in names},
        "started_at": THEN,
        "completed_at": THEN if it.conclusion else None,
        "output": {
            "title": it.title,
            "summary": it.summary,
            "text": it.text,
            "annotations_count": 0,
            "annotations_url": f"{links['url']}/annotations",
        },
        "check_suite": {"id": id_of(it.app + it.head_sha)},
        "app": app(world, it.app_id, it.app),
        "pull_requests": [],
    }


def branch(world: World, name: str, ref: str, sha: str) -> Json:
    links = node(world, 0, f"repos/{name}/commits/{sha}", "html comments")
    tree = {"sha": sha, "url": links["url"]}
    details = {"url": links["url"], "message": "", "comment_count": 0, "tree": tree}
    people = each("author committer", None)
    checks = world.settings(name).classic_checks
    required = {"contexts": [it["context"] for it in checks], "checks": checks}
    return {
        "name": ref,
        "commit": links | people | {"sha": sha, "parents": [], "commit": details | people},
        "_links": each("html self", links["url"]),
        "protected": bool(checks),
        "protection": {"enabled": bool(checks), "required_status_checks": required},
        "protection_url": f"{links['url']}/protection",
    }


def pull(world: World, it: Pull, head_sha: str, base_sha: str) -> Json:
    def end(name: str, ref: str, sha: str) -> Json:
        repo = repository(world, name)
        label = f"{repo['owner']['login']}:{ref}"
        return {"label": label, "ref": ref, "sha": sha, "repo": repo, "user": repo["owner"]}

    related = "html issue commits comments review_comments review_comment statuses"
    path = f"repos/{it.repository}/pulls/{it.number}"
    links = node(world, id_of(path), path, f"{related} diff patch")
    head = end(it.fork or it.repository, it.head_ref, head_sha)
    return {
        **links,
        **each(
            "active_lock_reason body milestone assignee auto_merge merged_by merge_commit_sha mergeable",
            None,
        ),
        **each("comments review_comments commits additions deletions changed_files", 0),
        **each("locked maintainer_can_modify", False),
        **each("created_at updated_at", THEN),
        "_links": each(f"{related} self", {"href": links["url"]}),
        "number": it.number,
        "title": it.head_ref,
        "state": "open" if it.open else "closed",
        "draft": it.draft,
        "merged": it.merged,
        "closed_at": None if it.open else THEN,
        "merged_at": THEN if it.merged else None,
        "mergeable_state": "unknown",
        "labels": [],
        "user": user(world, it.author),
        "author_association": "NONE" if it.fork else "COLLABORATOR",
        # GitHub sends this null, though its own description does not allow it.
        "head": head | {"repo": None} if it.fork_deleted else head,
        "base": end(it.repository, it.base_ref, base_sha),
    }
