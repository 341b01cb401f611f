"""Sends each request that is not git's to the part of the fake that answers it."""

import re
from dataclasses import replace

import github_admin
import github_apps
import github_rest
from github_state import REPOSITORY, Refusal, Reply, Request, World, quota, reply

# These need no token.
OPEN = {
    r"POST /app/installations/(\d+)/access_tokens": github_apps.mint,
    rf"GET /repos/({REPOSITORY})/installation": github_apps.installation,
    r"POST (?:/organizations/[\w-]+)?(/settings/apps/new)": github_apps.register,
    r"POST /app-manifests/(\w+)/conversions": github_apps.convert,
    r"GET /apps/([\w-]+)/installations/new": github_apps.installation_page,
}


def route(world: World, request: Request) -> Reply:
    line = f"{request.method} {request.path.removeprefix('/api/v3')}"
    for pattern, answer in OPEN.items():
        if found := re.fullmatch(pattern, line):
            return answer(world, request, found[1])
    token = world.token(request)
    if line == "GET /meta":
        return reply(200, {"verifiable_password_authentication": False, "ssh_keys": world.ssh_keys})
    if request.method == "POST" and request.path in ("/graphql", "/api/graphql"):
        query = github_rest.text(request.json(), "query", required=True)
        if "".join(query.split()) != "{viewer{login}}":
            return reply(200, {"errors": [{"message": "the fake knows only the viewer's login"}]})
        return reply(200, {"data": {"viewer": {"login": token.login}}})
    repository, routes = "", github_admin.ACCOUNT_ROUTES
    if found := re.fullmatch(rf"(\w+) /repos/({REPOSITORY})(?:/(.+))?", line):
        repository, line = found[2], f"{found[1]} {found[3] or ''}"
        routes = github_rest.ROUTES | github_admin.ROUTES if world.shows(token, repository) else {}
    for pattern, handler in routes.items():
        if found := re.fullmatch(pattern, line):
            return handler(github_admin.Admin(world, request, token, repository), *found.groups())
    raise Refusal(404, "Not Found")


def serve(world: World, request: Request) -> Reply:
    if not request.headers.get("user-agent"):
        raise Refusal(403, "Request forbidden by administrative rules: it has no User-Agent.")
    answer = route(world, request)
    return replace(answer, headers=quota() | answer.headers)
