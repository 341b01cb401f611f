"""The REST calls with which an administrator sets a repository up. Sealed secrets need PyNaCl."""

import base64
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import github_shapes as shapes
from github_git import create
from github_rest import Call, choice, text
from github_state import Environment, Json, Pull, Refusal, Reply, Settings, reply

if TYPE_CHECKING:
    from nacl.public import PrivateKey

TIMES = shapes.each("created_at updated_at", shapes.THEN)
NO_CONTENT = Reply(204, b"", {})
KEY_ID = "568250167242549743"
ROLES = ["pull", "triage", "push", "maintain", "admin"]
# The parameters that each kind of rule must have.
RULES = {
    "deletion": "",
    "non_fast_forward": "",
    "required_status_checks": "required_status_checks strict_required_status_checks_policy",
    "pull_request": "dismiss_stale_reviews_on_push require_code_owner_review "
    "require_last_push_approval required_approving_review_count required_review_thread_resolution",
}


@functools.cache
def sealing_key() -> "PrivateKey":
    from nacl.public import PrivateKey

    return PrivateKey.generate()


def typed(body: Json, name: str, kind: type, default: Any = None) -> Any:
    if not isinstance(value := body.get(name, default), kind):
        raise Refusal(422, f"{name} is not a {kind.__name__}")
    return value


def found(value: Any) -> Any:
    if value is None:
        raise Refusal(404, "Not Found")
    return value


def with_id(entries: list[Json], id: str) -> Json:
    entry: Json = found(next((it for it in entries if it["id"] == int(id)), None))
    return entry


class Admin(Call):
    @property
    def settings(self) -> Settings:
        self.need("administration", "write")
        return self.world.settings(self.repository)

    def plan(self, name: str) -> Json:
        shown = {"name": found(self.world.plans.get(name)), "space": 1, "private_repos": 9999}
        return {"plan": shown | {"collaborators": 0}} if self.world.shows_plans else {}

    def account(self, name: str) -> Json:
        return {
            **shapes.user(self.world, name),
            **shapes.each("name company blog location email hireable bio", None),
            **shapes.each("public_repos public_gists followers following", 0),
            **TIMES,
        }

    def get_self(self) -> Reply:
        return reply(200, self.account(self.token.login) | self.plan(self.token.login))

    def get_user(self, name: str) -> Reply:
        found(self.world.plans.get(name))
        return reply(200, self.account(name))

    def get_organisation(self, name: str) -> Reply:
        links = "avatar html repos events hooks issues members public_members"
        return reply(
            200,
            shapes.node(self.world, shapes.id_of(name), f"orgs/{name}", links)
            | shapes.each("public_repos public_gists followers following", 0)
            | shapes.each("has_organization_projects has_repository_projects", False)
            | {"login": name, "type": "Organization", "description": None, "archived_at": None}
            | TIMES
            | self.plan(name),
        )

    def list_installations(self, _: str) -> Reply:
        apps = self.world.apps.values()
        shown = [shapes.installation(self.world, it, it.permissions) for it in apps]
        return self.page(shown, "installations")

    def create_repository(self, owner: str | None) -> Reply:
        body = self.request.json()
        self.repository = f"{owner or self.token.login}/{text(body, 'name', True, limit=100)}"
        self.need("administration", "write")
        is_private = typed(body, "private", bool, False)
        if self.world.bare(self.repository).exists():
            raise Refusal(422, "name already exists on this account")
        create(self.world.bare(self.repository))
        (self.world.public.discard if is_private else self.world.public.add)(self.repository)
        return reply(201, shapes.repository(self.world, self.repository))

    def get_repository(self) -> Reply:
        is_admin = self.token.may(self.repository, "administration", "write")
        permissions = {"admin": is_admin, "push": is_admin, "pull": True}
        shown = shapes.repository(self.world, self.repository)
        return reply(200, shown | {"permissions": permissions})

    def list_collaborators(self) -> Reply:
        def shown(login: str, role: str) -> Json:
            held = {it: ROLES.index(it) <= ROLES.index(role) for it in ROLES}
            return shapes.user(self.world, login) | {"permissions": held, "role_name": role}

        roles = {self.token.login: "admin"} | self.settings.roles
        return self.page([shown(*it) for it in roles.items()])

    def list_secrets(self, of_the_organisation: str | None) -> Reply:
        names = [] if of_the_organisation else self.settings.secrets
        return self.page([{"name": name} | TIMES for name in names], "secrets")

    def environment(self, name: str) -> Environment:
        environment: Environment = found(self.settings.environments.get(name))
        return environment

    def get_environment(self, name: str) -> Reply:
        policy = self.environment(name).deployment_branch_policy
        links = shapes.node(self.world, shapes.id_of(name), f"environments/{name}", "html")
        return reply(200, links | TIMES | {"name": name, "deployment_branch_policy": policy})

    def put_environment(self, name: str) -> Reply:
        self.need_paid_plan()
        policy = self.request.json().get("deployment_branch_policy")
        if policy is not None:
            kinds = ("protected_branches", "custom_branch_policies")
            typed(self.request.json(), "deployment_branch_policy", dict)
            if sum(typed(policy, kind, bool) for kind in kinds) != 1:
                raise Refusal(422, "exactly one kind of policy must be true")
        environment = self.settings.environments.setdefault(name, Environment(None))
        environment.deployment_branch_policy = policy
        return self.get_environment(name)

    def policies(self, name: str) -> list[Json]:
        policy = self.environment(name).deployment_branch_policy or {}
        found(policy.get("custom_branch_policies") or None)
        return self.environment(name).policies

    def list_policies(self, name: str) -> Reply:
        return self.page(self.policies(name), "branch_policies")

    def create_policy(self, name: str) -> Reply:
        body = self.request.json()
        kind = choice(body, "type", ("branch", "tag")) or "branch"
        policy = {"id": next(self.world.ids), "name": text(body, "name", True), "type": kind}
        self.policies(name).append(policy)
        return reply(200, policy)

    def delete_policy(self, name: str, id: str) -> Reply:
        self.policies(name).remove(with_id(self.policies(name), id))
        return NO_CONTENT

    def get_secret(self, name: str, secret: str) -> Reply:
        secrets = self.environment(name).secrets
        if secret == "public-key":
            key = base64.b64encode(bytes(sealing_key().public_key)).decode()
            return reply(200, {"key_id": KEY_ID, "key": key})
        found(secrets.get(secret))
        return reply(200, {"name": secret} | TIMES)

    def put_secret(self, name: str, secret: str) -> Reply:
        from nacl.exceptions import CryptoError
        from nacl.public import SealedBox

        body, secrets = self.request.json(), self.environment(name).secrets
        choice(body, "key_id", (KEY_ID,), required=True)
        is_new = secret not in secrets
        try:
            sealed = base64.b64decode(text(body, "encrypted_value", True), validate=True)
            secrets[secret] = SealedBox(sealing_key()).decrypt(sealed).decode()
        except (CryptoError, ValueError):
            raise Refusal(422, "the secret is not sealed for this key") from None
        return reply(201, {}) if is_new else NO_CONTENT

    def get_variable(self, name: str, variable: str) -> Reply:
        value = found(self.environment(name).variables.get(variable))
        return reply(200, {"name": variable, "value": value} | TIMES)

    def create_variable(self, name: str) -> Reply:
        variable, value = (text(self.request.json(), key, True) for key in ("name", "value"))
        if variable in self.environment(name).variables:
            raise Refusal(409, "Already exists")
        self.environment(name).variables[variable] = value
        return reply(201, {})

    def update_variable(self, name: str, variable: str) -> Reply:
        variables = self.environment(name).variables
        text(self.request.json(), "name")
        variables[variable] = text(self.request.json(), "value") or found(variables.get(variable))
        return NO_CONTENT

    def list_keys(self) -> Reply:
        return self.page(self.settings.keys)

    def create_key(self) -> Reply:
        body = self.request.json()
        key = shapes.node(self.world, next(self.world.ids), "keys") | {
            "key": text(body, "key", True),
            "title": text(body, "title") or "",
            "read_only": typed(body, "read_only", bool, False),
            "verified": True,
            "created_at": shapes.THEN,
        }
        self.settings.keys.append(key)
        return reply(201, key)

    def delete_key(self, id: str) -> Reply:
        self.settings.keys.remove(with_id(self.settings.keys, id))
        return NO_CONTENT

    def list_rulesets(self) -> Reply:
        self.need_paid_plan()
        names = ("id", "name", "source", "enforcement")
        return self.page([{name: it[name] for name in names} for it in self.settings.rulesets])

    def ruleset(self) -> Json:
        self.need_paid_plan()
        body = self.request.json()
        text(body, "name", required=True)
        choice(body, "enforcement", ("disabled", "active", "evaluate"), required=True)
        choice(body, "target", ("branch", "tag", "push"))
        names = typed(typed(body, "conditions", dict), "ref_name", dict)
        for kind in ("include", "exclude"):
            typed(names, kind, list)
        typed(body, "bypass_actors", list)
        senders = {it.app_id for it in self.world.check_runs if it.repository == self.repository}
        for rule in typed(body, "rules", list):
            parameters = rule.get("parameters", {})
            if not set(RULES[choice(rule, "type", tuple(RULES), True)].split()) <= set(parameters):
                raise Refusal(422, f"Invalid rule '{rule['type']}'")
            # The docs say so of the settings page. That the API demands it too is an assumption.
            for check in parameters.get("required_status_checks", []):
                if check.get("integration_id") not in senders | {None}:
                    raise Refusal(422, "the App has sent no check")
        return body | {"source": self.repository}

    def create_ruleset(self) -> Reply:
        ruleset = self.ruleset() | {"id": next(self.world.ids)}
        if any(it["name"] == ruleset["name"] for it in self.settings.rulesets):
            raise Refusal(422, "Name must be unique")
        self.settings.rulesets.append(ruleset)
        return reply(201, ruleset)

    def get_ruleset(self, id: str) -> Reply:
        return reply(200, with_id(self.settings.rulesets, id))

    def list_invitations(self) -> Reply:
        return self.page([{"invitee": shapes.user(self.world, it)} for it in self.settings.invited])

    def list_workflow_runs(self) -> Reply:
        sha = self.request.query.get("head_sha")
        return self.page(
            [it for it in self.settings.runs if it["head_sha"] == sha], "workflow_runs"
        )

    def create_pull(self) -> Reply:
        self.need("pull_requests", "write")
        head, base = (text(self.request.json(), key, True) for key in ("head", "base"))
        for name in ("title", "body"):
            text(self.request.json(), name)
        ours = [it for it in self.world.pulls.values() if it.repository == self.repository]
        if any(it.open and it.head_ref == head for it in ours):
            raise Refusal(422, f"A pull request already exists for {head}.")
        pull = Pull(self.repository, len(ours) + 1, head, base, self.token.login)
        self.world.pulls[self.repository, pull.number] = pull
        return reply(201, self.shown_pull(pull.number))


ACCOUNT_ROUTES: dict[str, Callable[..., Reply]] = {
    r"GET /user": Admin.get_self,
    r"GET /users/([\w-]+)": Admin.get_user,
    r"GET /orgs/([\w-]+)": Admin.get_organisation,
    r"GET /orgs/([\w-]+)/installations": Admin.list_installations,
    r"POST /(?:user|orgs/([\w-]+))/repos": Admin.create_repository,
}
ENVIRONMENT = r"environments/([\w-]+)"
ROUTES: dict[str, Callable[..., Reply]] = {
    r"GET ": Admin.get_repository,
    r"GET collaborators": Admin.list_collaborators,
    r"GET actions/(organization-)?secrets": Admin.list_secrets,
    r"GET actions/runs": Admin.list_workflow_runs,
    rf"GET {ENVIRONMENT}": Admin.get_environment,
    rf"PUT {ENVIRONMENT}": Admin.put_environment,
    rf"GET {ENVIRONMENT}/deployment-branch-policies": Admin.list_policies,
    rf"POST {ENVIRONMENT}/deployment-branch-policies": Admin.create_policy,
    rf"DELETE {ENVIRONMENT}/deployment-branch-policies/(\d+)": Admin.delete_policy,
    rf"GET {ENVIRONMENT}/secrets/([\w-]+)": Admin.get_secret,
    rf"PUT {ENVIRONMENT}/secrets/(\w+)": Admin.put_secret,
    rf"GET {ENVIRONMENT}/variables/(\w+)": Admin.get_variable,
    rf"POST {ENVIRONMENT}/variables": Admin.create_variable,
    rf"PATCH {ENVIRONMENT}/variables/(\w+)": Admin.update_variable,
    r"GET keys": Admin.list_keys,
    r"POST keys": Admin.create_key,
    r"DELETE keys/(\d+)": Admin.delete_key,
    r"GET rulesets": Admin.list_rulesets,
    r"POST rulesets": Admin.create_ruleset,
    r"GET rulesets/(\d+)": Admin.get_ruleset,
    r"GET invitations": Admin.list_invitations,
    r"POST pulls": Admin.create_pull,
}
