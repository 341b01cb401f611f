"""The Schemathesis peer for Expenses: every phase and check, on the public OpenAPI description."""

import json
import math
import time
from pathlib import Path
from typing import Any

import requests
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from peers import ROOT, Referee
from requests.adapters import HTTPAdapter
from schemathesis import Case, HookContext, Response
from schemathesis.config import SchemathesisConfig
from schemathesis.core.failures import Failure
from schemathesis.engine import events, from_schema
from schemathesis.openapi.checks import EnsureResourceAvailability, RejectedPositiveData

Row = dict[str, Any]
ID, GROUP = "$response.body#/id", "$request.path.group_id"
# The usual troublemakers for a database.
TEXTS = ["a\0b", "%", "_", "\\", "'", " a ", "\U0001f600"]


def expense(member: object) -> Row:
    return {"payer_id": member, "shares": [{"member_id": member}]}


def links(friend: str) -> dict[str, dict[str, Row]]:
    """Inference cannot tell that a payer is a member, and has no links that follow a delete."""
    created, group = {"parameters": {"group_id": ID}}, {"parameters": {"group_id": GROUP}}
    member = {"parameters": {"group_id": GROUP, "member_id": ID}}
    one = {"parameters": {"group_id": GROUP, "expense_id": ID}}
    same = {"parameters": {"group_id": GROUP, "expense_id": "$request.path.expense_id"}}
    page = {"parameters": {"group_id": GROUP, "cursor": "$response.body#/next_cursor"}}
    return {
        "sign_up": {"log_in": {"requestBody": "$request.body"}},
        "create_group": {
            "add_member": created | {"requestBody": {"user_id": friend}},
            "create_expense": created | {"requestBody": expense("$response.body#/member_id")},
        },
        "add_member": {
            "create_expense": group | {"requestBody": expense(ID)},
            **dict.fromkeys(["change_role", "remove_member"], member),
        },
        "create_expense": {
            "update_expense": one | {"requestBody": expense("$response.body#/payer_id")},
            "list_expenses": {"parameters": {"group_id": GROUP, "limit": 1}},
            **dict.fromkeys(["get_expense", "delete_expense"], one),
            "get_balances": group,
        },
        "delete_expense": dict.fromkeys(["get_expense", "update_expense"], same),
        "list_expenses": {"list_expenses": page},
    }


def configuration(referee: Referee, url: str, known: dict[str, list[Any]]) -> Row:
    accepted = {"positive_data_acceptance": {"expected-statuses": ["2xx", 400, 401, 403, 404, 409]}}
    refusing = ["add_member", "create_expense", "update_expense", "list_expenses"]
    bound = {"path.group_id": "groups", "path.expense_id": "expenses", "body.user_id": "users"}
    # A path seldom names the caller, who would soon lose the role or leave the group.
    bound["path.member_id"] = "others"
    members = ["body.payer_id", "body.shares[*].member_id"]
    bound |= dict.fromkeys([*members, "query.payer_id", "query.participant_id"], "members")
    return {
        "base-url": url,
        "seed": referee.seed,
        "max-failures": 1,
        # With a time limit it shares the time among the phases. The referee ends it first.
        "max-time": math.ceil(referee.seconds) + 2,
        "request-timeout": 10,
        # They judge the generators, not the app, and would end a run on a busy machine.
        "suppress-health-check": ["all"],
        "cache": {"enabled": False},
        # The second user is in no group, and lets `object_level_authorization` run.
        "auth": {"wfc": {"path": "auth.json", "user": "owner", "peers": ["owner", "stranger"]}},
        "generation": {
            "mode": "all",
            "no-shrink": True,
            "database": "none",
            # Short rounds reach every operation early.
            "max-examples": 15,
            # Bad tokens would take most of each round, and `ignored_auth` tries them already.
            "with-security-parameters": False,
            # The contract has unknown query parameters ignored.
            "allow-extra-parameters": False,
            "dictionaries": {"string": {"dictionary": "texts", "probability": 0.1}},
        },
        "dictionaries": {name: {"values": values} for name, values in known.items()},
        "parameters": {k: {"dictionary": name, "probability": 0.8} for k, name in bound.items()},
        "phases": {"stateful": {"max-steps": 20}},
        "checks": {
            "max_response_time": 10,
            # The contract does not say what an `Allow` header lists.
            "allow_header_conformance": {"enabled": False},
            # Stricter than the default. A spoiled path may match no route, or another one.
            "negative_data_rejection": {"expected-statuses": [401, 404, 405, 422]},
        },
        # A well-formed request may name an unknown user or member, or bring a made-up cursor.
        "operations": [{"include-operation-id": refusing, "checks": accepted}],
    }


def main() -> None:
    referee = Referee()
    url = f"http://127.0.0.1:{referee.deployment.app_ports[0]}"
    shrunk: set[str] = set()  # The groups that have lost a member.

    # Hooks do not see the requests that checks and probes send.
    send = HTTPAdapter.send

    def counted(*arguments: Any, **options: Any) -> requests.Response:
        referee.count_request()
        return send(*arguments, **options)

    HTTPAdapter.send = counted  # type: ignore[method-assign]

    def post(path: str, body: Row, token: str = "") -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = requests.post(url + path, json=body, headers=headers, timeout=10)
            if response.status_code == 201:
                return response.json()
        except requests.RequestException as error:
            referee.end(f"POST {path}: no usable answer: {error}")
        referee.end(f"POST {path}: wanted 201, got {response.status_code} {response.text}")

    @schemathesis.hook
    def before_load_schema(context: HookContext, raw_schema: Row) -> None:
        for methods in raw_schema["paths"].values():
            for operation in methods.values():
                targets = links(friend["id"]).get(operation["operationId"], {})
                operation["responses"][min(operation["responses"])]["links"] = {
                    target: {"operationId": target, **link} for target, link in targets.items()
                }

    @schemathesis.hook
    def after_call(context: HookContext, case: Case[Any], response: Response) -> None:
        if response.status_code == 204 and "member_id" in case.path_parameters:
            shrunk.add(str(case.path_parameters["group_id"]))

    # The earliest sight of a failure: events come only when a scenario is over.
    @schemathesis.hook
    def filter_failure(
        context: HookContext, failure: Failure, case: Case[Any], response: Response
    ) -> bool:
        # A caller who has left a group rightly gets 404 for all in it.
        may_have_left = str(case.path_parameters.get("group_id")) in shrunk
        if may_have_left and isinstance(failure, EnsureResourceAvailability):
            return False
        # To JSON Schema 7.0 is an integer, but not to the contract.
        floats: list[str] = []
        json.loads(json.dumps(case.body, default=str), parse_float=floats.append)
        if floats and isinstance(failure, RejectedPositiveData):
            return False
        referee.end(f"{case.operation.label}: {failure.title}. {failure.message}")

    # Hypothesis builds its Unicode tables at first use, which is loading and so not on the clock.
    @settings(database=None, max_examples=20, deadline=None)
    @given(st.text(), st.from_regex("[A-Z]+"))
    def warm_up(text: str, name: str) -> None:
        pass

    warm_up()
    owner, friend, stranger = (
        post("/users", {"email": f"{name}@{time.time_ns()}", "password": "password", "name": name})
        for name in ("owner", "friend", "stranger")
    )
    users = []
    for user in (owner, stranger):
        header = {"name": "Authorization", "value": f"Bearer {user['token']}"}
        users.append({"name": user["name"], "fixedHeaders": [header]})
    Path("auth.json").write_text(json.dumps({"auth": users}))
    # Real ids for the dictionaries, so that the phases without links get past 404 and 400 too.
    group = post("/groups", {"name": "Trip"}, owner["token"])
    path, me = f"/groups/{group['id']}", group["member_id"]
    member = post(f"{path}/members", {"user_id": friend["id"]}, owner["token"])["id"]
    body = {"description": "Taxi", "amount_cents": 100, "spent_on": "2024-02-29", "payer_id": me}
    body["shares"] = [{"member_id": each, "weight": 1} for each in (me, member)]
    spent = [post(f"{path}/expenses", body, owner["token"])["id"] for _ in range(10)]
    known = {"groups": [group["id"]], "members": [me, member], "expenses": spent, "texts": TEXTS}
    known |= {"users": [friend["id"]], "others": [member]}
    config = SchemathesisConfig.from_dict(configuration(referee, url, known))
    description = ROOT / "examples/expenses/public/openapi.yaml"
    for event in from_schema(schemathesis.openapi.from_path(description, config=config)).execute():
        if isinstance(event, events.NonFatalError):
            if isinstance(event.value, requests.ConnectionError | requests.Timeout):
                referee.end(f"{event.label}: no answer: {event.value}")
            raise event.value
        elif isinstance(event, events.FatalError):
            raise event.exception
    raise SystemExit("Schemathesis stopped before the time was over")


if __name__ == "__main__":
    main()
