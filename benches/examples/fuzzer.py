"""The Schemathesis peer: every phase and every check, on the public OpenAPI description."""

import math
from typing import Any

import requests
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.control import current_build_context, currently_in_test_context
from peers import EXAMPLE, Referee
from requests.adapters import HTTPAdapter
from schemathesis import AuthContext, Case, HookContext, Response
from schemathesis.config import SchemathesisConfig
from schemathesis.core.failures import Failure
from schemathesis.engine import events, from_schema
from schemathesis.engine.run import PhaseName
from schemathesis.openapi.checks import RejectedPositiveData

# The description gives the real names only in prose. Negative tests draw the entries that break
# the schema: the usual troublemakers, which Schemathesis seldom puts into a field by itself.
TROUBLE = ["A\0", "A'1", "A1\n", "A%", "\u00e9"]
DICTIONARIES = {
    "seats": [*(f"A{n}" for n in range(1, 51)), *TROUBLE],
    "accounts": ["c1", "c2", "organizer", *TROUBLE],
    "ids": TROUBLE,
    "steps": [0, 1, 29999, 30000, 30001],
}

ACCEPTED = ["2xx", "401", "403", "404", "409"]

HOLD_ID = "$response.body#/hold_id"
SEAT = "$response.body#/seat"
TICKET_ID = "$response.body#/ticket_id"
LINKS: dict[str, dict[str, dict[str, Any]]] = {
    "hold": {
        "purchase": {"requestBody": {"hold_id": HOLD_ID}},
        "release": {"parameters": {"hold_id": HOLD_ID}},
        "advance_time": {"requestBody": {"ms": 30000}},
        "get_seat": {"parameters": {"seat": SEAT}},
    },
    "purchase": {
        "refund": {"parameters": {"ticket_id": TICKET_ID}},
        "release": {"parameters": {"hold_id": "$request.body#/hold_id"}},
        "purchase": {
            "parameters": {"header.Idempotency-Key": "$request.header.Idempotency-Key"},
            "requestBody": {"hold_id": "$request.body#/hold_id"},
        },
        "get_seat": {"parameters": {"seat": SEAT}},
        "list_tickets": {},
        "get_account": {"parameters": {"account": "c1"}},
        "get_audit": {"parameters": {"after": 0}},
    },
    "release": {"purchase": {"requestBody": {"hold_id": "$request.path.hold_id"}}},
    "refund": {
        "refund": {"parameters": {"ticket_id": TICKET_ID}},
        "list_tickets": {},
        "get_audit": {"parameters": {"after": 0}},
    },
}


def configuration(referee: Referee) -> dict[str, Any]:
    def mostly(dictionary: str) -> dict[str, Any]:
        return {"dictionary": dictionary, "probability": 0.7}

    def expecting(check: str, operations: list[str], statuses: list[str]) -> dict[str, Any]:
        checks = {check: {"expected-statuses": statuses}}
        return {"include-operation-id": operations, "checks": checks}

    return {
        "base-url": f"http://127.0.0.1:{referee.deployment.app_ports[0]}",
        "seed": referee.seed,
        "max-failures": 1,
        # With a time limit it repeats the fuzzing and stateful phases. The referee ends it first.
        "max-time": math.ceil(referee.seconds) + 5,
        "request-timeout": 10,
        # They judge the generators, not the app, and would end a run on a busy machine.
        "suppress-health-check": ["all"],
        "cache": {"enabled": False},
        "generation": {
            "mode": "all",
            "no-shrink": True,
            "database": "none",
            # Short rounds reach every operation early.
            "max-examples": 25,
            # Bad tokens would take most of each round, and `ignored_auth` tries them already.
            "with-security-parameters": False,
        },
        "dictionaries": {name: {"values": values} for name, values in DICTIONARIES.items()},
        "parameters": {
            "path.seat": mostly("seats"),
            "body.seat": mostly("seats"),
            "path.account": mostly("accounts"),
            "body.hold_id": mostly("ids"),
            "path.hold_id": mostly("ids"),
            "path.ticket_id": mostly("ids"),
            "body.ms": mostly("steps"),
        },
        "phases": {"stateful": {"max-steps": 12}},
        "checks": {"max_response_time": 10},
        "operations": [
            # A well-formed request may meet an expired hold, an empty account or a used key.
            expecting("positive_data_acceptance", ["release"], [*ACCEPTED, "410"]),
            expecting("positive_data_acceptance", ["purchase"], [*ACCEPTED, "402", "410", "422"]),
            # Stricter than the default, which takes most of 4xx.
            expecting(
                "negative_data_rejection",
                ["hold", "purchase", "get_audit", "advance_time"],
                ["400"],
            ),
        ],
    }


def annotate(description: dict[str, Any]) -> None:
    """Adds links and examples. It changes no schema."""
    operations = {
        operation["operationId"]: operation
        for methods in description["paths"].values()
        for operation in methods.values()
    }
    for source, links in LINKS.items():
        responses = operations[source]["responses"]
        responses[min(responses)]["links"] = {
            target: {"operationId": target, **link} for target, link in links.items()
        }
    for name, body in {"hold": {"seat": "A1"}, "advance_time": {"ms": 1}}.items():
        operations[name]["requestBody"]["content"]["application/json"]["example"] = body
    for name, value in {"get_seat": "A1", "get_account": "c1"}.items():
        operations[name]["parameters"][0]["example"] = value


def main() -> None:
    referee = Referee()
    config = SchemathesisConfig.from_dict(configuration(referee))
    session = requests.Session()
    tokens = {"lab": referee.deployment.lab_token}
    phase: PhaseName | None = None
    scenario: object = None

    # Hooks do not see the requests that checks and probes send.
    send = HTTPAdapter.send

    def counted(*arguments: Any, **options: Any) -> requests.Response:
        referee.count_request()
        return send(*arguments, **options)

    HTTPAdapter.send = counted  # type: ignore[method-assign]

    def reset() -> None:
        operation = schema["/__lab/reset"]["POST"]
        case = operation.Case(headers={"Authorization": f"Bearer {tokens['lab']}"})
        response = case.call(session=session, timeout=10)
        if response.status_code != 200 or not operation.is_valid_response(response):
            referee.end(f"reset answered {response.status_code} {response.text}")

    @schemathesis.auth(refresh_interval=None)
    class RightRole:
        def get(self, case: Case[Any], context: AuthContext) -> str:
            nonlocal scenario
            # Each scenario gets a new world, or seats and money would soon run out.
            stateful = phase == PhaseName.STATEFUL_TESTING and currently_in_test_context()
            if stateful and scenario is not current_build_context():
                scenario = current_build_context()
                reset()
            path = case.operation.path
            if path.startswith("/__lab/"):
                return tokens["lab"]
            return tokens["organizer" if path == "/audit" else "c1"]

        def set(self, case: Case[Any], data: str, context: AuthContext) -> None:
            case.headers["Authorization"] = f"Bearer {data}"

    @schemathesis.hook
    def before_load_schema(context: HookContext, raw_schema: dict[str, Any]) -> None:
        annotate(raw_schema)

    @schemathesis.hook
    def after_call(context: HookContext, case: Case[Any], response: Response) -> None:
        was_reset = case.operation.path == "/__lab/reset" and response.status_code == 200
        if was_reset and case.operation.is_valid_response(response):
            tokens.update(response.json()["tokens"])

    # The earliest sight of a failure: events come only when a scenario is over.
    @schemathesis.hook
    def filter_failure(
        context: HookContext, failure: Failure, case: Case[Any], response: Response
    ) -> bool:
        # To JSON Schema 1.0 is an integer, but the contract lets an app refuse it.
        fractional = isinstance(case.body, dict) and isinstance(case.body.get("ms"), float)
        if fractional and isinstance(failure, RejectedPositiveData):
            return False
        referee.end(f"{case.operation.label}: {failure.title}. {failure.message}")

    # Hypothesis builds its Unicode tables at first use, which is loading and so not on the clock.
    @settings(database=None, max_examples=20, deadline=None)
    @given(st.text(), st.from_regex("[A-Z]+"))
    def warm_up(text: str, name: str) -> None:
        pass

    warm_up()
    schema = schemathesis.openapi.from_path(EXAMPLE / "public/openapi.yaml", config=config)
    for event in from_schema(schema).execute():
        if isinstance(event, events.PhaseStarted):
            phase = event.phase.name
            if phase in (PhaseName.EXAMPLES, PhaseName.COVERAGE, PhaseName.FUZZING):
                reset()
        elif isinstance(event, events.NonFatalError):
            if isinstance(event.value, requests.ConnectionError | requests.Timeout):
                referee.end(f"{event.label}: no answer: {event.value}")
            raise event.value
        elif isinstance(event, events.FatalError):
            raise event.exception
    raise SystemExit("Schemathesis stopped before the time was over")


if __name__ == "__main__":
    main()
