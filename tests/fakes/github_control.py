"""The calls under /_fake/, which the docstring of github.py describes."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import github_apps
from github_git import create, follow_pulls
from github_state import (
    ACTIONS_APP,
    App,
    Comment,
    Fault,
    Grants,
    Json,
    Pull,
    Refusal,
    Reply,
    Request,
    Token,
    World,
    new_token,
    reply,
)


def repos(
    world: World, repository: str, public: bool = False, default_branch: str = "main"
) -> Json:
    bare = world.bare(repository)
    if not bare.exists():
        create(bare, default_branch)
    (world.public.add if public else world.public.discard)(repository)
    return {"path": str(bare), "url": f"{world.url}/{repository}.git"}


def tokens(
    world: World,
    repositories: Grants,
    login: str = "github-actions[bot]",
    token: str = "",
    admin_of: str | None = None,
) -> Json:
    known = {f"{app.slug}[bot]": app.id for app in world.apps.values()}
    known["github-actions[bot]"] = ACTIONS_APP
    app_id = (known.get(login) or next(world.ids)) if login.endswith("[bot]") else None
    token = token or new_token(app_id or 0)
    world.tokens[token] = Token(token, login, repositories, app_id, admin_of=admin_of)
    return {"token": token}


def apps(world: World, **fields: Any) -> Json:
    return {"private_key": github_apps.create(world, App(**fields))}


def accounts(world: World, name: str, plan: str = "team", shows_plans: bool = True) -> None:
    world.plans[name], world.shows_plans = plan, shows_plans


def install(world: World, repository: str) -> None:
    app = list(world.apps.values())[-1]
    app.repositories[repository] = app.permissions


def protection(world: World, repository: str, checks: list[Json]) -> None:
    world.settings(repository).classic_checks = checks


def settings(world: World, repository: str, **fields: Any) -> None:
    world.all_settings[repository] = replace(world.settings(repository), **fields)


def ssh(world: World) -> Json:
    import github_ssh

    return {"server": f"ssh://git@127.0.0.1:{github_ssh.start(world)}/"}


def expire(world: World, token: str | None = None) -> None:
    for each in [world.tokens[token]] if token else world.tokens.values():
        if token or each.minted:
            each.expires = 0


def pulls(world: World, repository: str, number: int, **fields: Any) -> None:
    # First, so that one which is closed now keeps the head that it has now.
    follow_pulls(world, repository)
    old = world.pulls.get((repository, number))
    pull = replace(old, **fields) if old else Pull(repository, number, **fields)
    world.pulls[repository, number] = pull
    follow_pulls(world, repository)


def rules(world: World, repository: str, branch: str, rules: list[Json]) -> None:
    world.rules[repository, branch] = rules


def comments(
    world: World,
    repository: str,
    number: int,
    body: str,
    user: str | None = "builder",
    count: int = 1,
) -> Json:
    for _ in range(count):
        world.comments.append(Comment(next(world.ids), repository, number, user, body, [body]))
    return {"id": world.comments[-1].id}


def delete(world: World, comment: int) -> None:
    world.comments.remove({each.id: each for each in world.comments}[comment])


def meta(world: World, ssh_keys: list[str]) -> None:
    world.ssh_keys = ssh_keys


def outage(world: World, on: bool = True) -> None:
    world.outage = on


def faults(world: World, **fields: Any) -> None:
    fault = Fault(**fields)
    if fault.kind not in ("status", "primary", "secondary", "drop", "slow"):
        raise KeyError(fault.kind)
    world.faults.append(fault)


def clear(world: World) -> None:
    world.faults.clear()
    world.requests.clear()


def state(world: World) -> Json:
    shown = ("token", "login", "repositories", "minted")
    return {
        "comments": [asdict(each) for each in world.comments],
        "check_runs": [asdict(each) for each in world.check_runs],
        "settings": {name: asdict(each) for name, each in world.all_settings.items()},
        "tokens": [{name: getattr(each, name) for name in shown} for each in world.tokens.values()],
        "faults": [asdict(each) for each in world.faults],
        "requests": world.requests,
    }


CALLS: list[Callable[..., Json | None]] = [
    *(repos, tokens, apps, expire, pulls, rules),
    *(accounts, install, protection, settings, ssh),
    *(comments, delete, meta, outage, faults, clear, state),
]


def serve(world: World, request: Request) -> Reply:
    calls = {f"/_fake/{call.__name__}": call for call in CALLS}
    try:
        return reply(200, calls[request.path](world, **request.json()) or {})
    except (KeyError, TypeError) as error:
        raise Refusal(400, f"{request.path}: {error!r}") from error
