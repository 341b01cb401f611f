"""The Hypothesis peer: a state machine that keeps a model of SeatRace in lockstep with the app."""

import http.client
import json
import re
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from hypothesis import HealthCheck, Phase, assume, given, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    multiple,
    precondition,
    rule,
    run_state_machine_as_test,
)
from peers import EXAMPLE, Referee

SEATS = [f"A{n}" for n in range(1, 51)]
CUSTOMERS = [f"c{n}" for n in range(1, 21)]
ACCOUNTS = [*CUSTOMERS, "organizer"]
PRICE = 2500
HOLD_MS = 30000
DAY_MS = 86400000
LAST_SEQ = 2**53 - 1
NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")

Row = dict[str, Any]
Answer = tuple[int, Row | None]


class Fresh:
    """In an expected answer, an id or a token that the app chooses."""

    def __repr__(self) -> str:
        return "<name>"


def refusal(status: int, code: str) -> Answer:
    return status, {"error": code}


def fits(got: Any, wanted: Any) -> bool:
    """Compares on the listed fields only."""
    if isinstance(wanted, dict):
        return isinstance(got, dict) and all(fits(got.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(fits, got, wanted))
    if isinstance(wanted, Fresh):
        return isinstance(got, str) and NAME.fullmatch(got) is not None
    return bool(got == wanted) and not isinstance(got, bool)


def contrast(status: int, body: Any, answer: Answer) -> str:
    """Of two lists, shows only the first items that differ."""
    if status == answer[0] and isinstance(body, dict):
        for name, wanted in (answer[1] or {}).items():
            if isinstance(wanted, list) and isinstance(body.get(name), list):
                for item, right in zip_longest(body[name], wanted):
                    if not fits(item, right):
                        return f"among the {name}, wanted {right}, got {item}"
    return f"wanted {str(answer)[:150]}, got {(status, body)}"


# The model


@dataclass
class World:
    now: int = 0
    balances: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(CUSTOMERS, 10000) | {"organizer": 0}
    )
    holds: dict[str, Row] = field(default_factory=dict)
    tickets: dict[str, Row] = field(default_factory=dict)
    keys: dict[tuple[str, str], Row] = field(default_factory=dict)
    audit: list[Row] = field(default_factory=list)

    def active(self) -> list[Row]:
        return [hold for hold in self.holds.values() if hold["status"] == "active"]

    def taken(self) -> dict[str, str]:
        sold = {t["seat"]: "sold" for t in self.tickets.values() if t["status"] == "valid"}
        return {hold["seat"]: "held" for hold in self.active()} | sold

    def hold_refusal(self, who: str, hold_id: str) -> Answer | None:
        hold = self.holds.get(hold_id)
        if not hold:
            return refusal(404, "unknown_hold")
        if hold["account"] != who:
            return refusal(403, "forbidden")
        if hold["status"] == "expired":
            return refusal(410, "hold_expired")
        return None if hold["status"] == "active" else refusal(409, "hold_inactive")

    def log(self, kind: str, who: str, seat: str, paid: int = 0) -> None:
        self.balances[who] -= paid
        self.balances["organizer"] += paid
        entry = {"kind": kind, "account": who, "seat": seat, "amount_cents": abs(paid)}
        self.audit.append(entry | {"at_ms": self.now})


# The app

VIEWS = {
    "accounts": "account text, balance_cents numeric",
    "holds": "hold_id text, account text, seat text, expires_at_ms numeric, status text",
    "tickets": "ticket_id text, hold_id text, account text, seat text, price_cents numeric,"
    " status text",
    "audit": "seq numeric, at_ms numeric, kind text, account text, seat text, amount_cents numeric",
}


def database_statement() -> str:
    """One statement for the rows of all views and the names of the invariants that are broken."""
    text = (EXAMPLE / "hidden/invariants.sql").read_text().replace("%", "%%")
    invariants = re.findall(r"^-- ([A-Z-]+: [^\n]*)\n(.*?);$", text, re.MULTILINE | re.DOTALL)
    if len(invariants) != text.count(";\n"):
        raise ValueError("invariants.sql has a query without a heading")
    tables, rows = [], []
    for view, columns in VIEWS.items():
        names = ", ".join(column.split()[0] for column in columns.split(","))
        at_start = f"json_to_recordset(%(start)s::json -> '{view}') AS start({columns})"
        tables.append(f"{view} AS MATERIALIZED (SELECT {names} FROM verify.{view})")
        tables.append(f"{view}_at_start AS (SELECT * FROM {at_start})")
        rows.append(f"'{view}', (SELECT coalesce(json_agg({view}), '[]') FROM {view})")
    broken = " UNION ALL ".join(
        f"SELECT $name${name}$name$ WHERE EXISTS ({query})" for name, query in invariants
    )
    return f"WITH {', '.join(tables)} SELECT json_build_object({', '.join(rows)}), ARRAY({broken})"


@dataclass
class Request:
    method: str
    path: str
    body: Row | bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.path[:60]} {repr(self.body)[:60] if self.body else ''}"


class App:
    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        deployment = referee.deployment
        self.processes = [
            http.client.HTTPConnection("127.0.0.1", port, timeout=10)
            for port in deployment.app_ports
        ]
        self.statement = database_statement()
        self.database = psycopg.connect(
            host="127.0.0.1",
            port=deployment.db_port,
            dbname="seatrace",
            user="verifier",
            password=deployment.db_password,
            autocommit=True,
            # Planning or compiling this statement takes longer than running it.
            options="-c plan_cache_mode=force_generic_plan -c jit=off",
        )

    def send(self, process: int, token: str | None, request: Request) -> tuple[int, Any]:
        """The body comes back as bytes unless it is JSON and says so."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = json.dumps(request.body).encode() if isinstance(request.body, dict) else request.body
        if body is not None:
            headers["Content-Type"] = "application/json"
        connection = self.processes[process]
        self.referee.count_request()
        try:
            connection.request(request.method, request.path, body, headers | request.headers)
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.referee.end(f"{request}: no answer: {error!r}")
        if response.headers.get_content_type() != "application/json":
            return response.status, content
        try:
            return response.status, json.loads(content)
        except ValueError:
            return response.status, content

    def query(self, start: str) -> tuple[dict[str, list[Row]], list[str]]:
        try:
            cursor = self.database.execute(self.statement, {"start": start}, prepare=True)
        except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn) as error:
            self.referee.end(f"a view is not as promised: {error}")
        [(views, broken)] = cursor.fetchall()
        return views, broken


class Lockstep:
    """The 13 operations: each predicts the answer, asks the app, and moves the model on."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.world = World()
        self.tokens = {"lab": app.referee.deployment.lab_token}
        self.process = 0
        self.padded = False
        self.start = "{}"

    def require(self, holds: bool, failure: str) -> None:
        if not holds:
            self.app.referee.end(failure)

    def expect(self, who: str | None, request: Request, answer: Answer) -> Any:
        if self.padded and not isinstance(request.body, bytes):
            request.body = {"account": "c7", "price_cents": 1} | (request.body or {})
        status, body = self.app.send(self.process, self.tokens.get(who or "", who), request)
        if status != answer[0] or not fits(body, b"" if answer[1] is None else answer[1]):
            difference = contrast(status, body, answer)
            self.app.referee.end(f"{request} as {who or 'anyone'}: {difference}")
        return body

    def reset(self) -> None:
        answer = 200, {"tokens": dict.fromkeys(ACCOUNTS, Fresh())}
        tokens = self.expect("lab", Request("POST", "/__lab/reset"), answer)["tokens"]
        self.tokens |= {account: tokens[account] for account in ACCOUNTS}
        self.require(len(set(self.tokens.values())) == len(self.tokens), "a token is shared")
        self.start = json.dumps(self.app.query("{}")[0])

    def hold(self, who: str, seat: str) -> Row | None:
        world, request = self.world, Request("POST", "/holds", {"seat": seat})
        if seat not in SEATS:
            self.expect(who, request, refusal(404, "unknown_seat"))
            return None
        if seat in world.taken():
            self.expect(who, request, refusal(409, "seat_unavailable"))
            return None
        hold: Row = {"hold_id": Fresh(), "seat": seat, "expires_at_ms": world.now + HOLD_MS}
        hold_id = self.expect(who, request, (201, hold))["hold_id"]
        self.require(hold_id not in world.holds, f"two holds have the id {hold_id}")
        hold |= {"hold_id": hold_id, "account": who, "status": "active"}
        world.holds[hold_id] = hold
        world.log("hold", who, seat)
        return hold

    def release(self, who: str, hold_id: str) -> None:
        refused = self.world.hold_refusal(who, hold_id)
        self.expect(who, Request("DELETE", f"/holds/{hold_id}"), refused or (204, None))
        if not refused:
            self.world.holds[hold_id]["status"] = "released"
            self.world.log("release", who, self.world.holds[hold_id]["seat"])

    def purchase(self, who: str, hold_id: str, key: str) -> Row | None:
        world = self.world
        request = Request("POST", "/purchases", {"hold_id": hold_id}, {"Idempotency-Key": key})
        answer = world.hold_refusal(who, hold_id)
        if earlier := world.keys.get((who, key)):
            first = 201, {name: earlier[name] for name in ("ticket_id", "seat", "price_cents")}
            answer = first if earlier["hold_id"] == hold_id else refusal(422, "key_reused")
        elif not answer and world.balances[who] < PRICE:
            answer = refusal(402, "insufficient_funds")
        if answer:
            self.expect(who, request, answer)
            return None
        hold = world.holds[hold_id]
        ticket: Row = {"ticket_id": Fresh(), "seat": hold["seat"], "price_cents": PRICE}
        ticket_id = self.expect(who, request, (201, ticket))["ticket_id"]
        self.require(ticket_id not in world.tickets, f"two tickets have the id {ticket_id}")
        ticket |= {"ticket_id": ticket_id, "hold_id": hold_id, "account": who, "status": "valid"}
        world.tickets[ticket_id] = world.keys[who, key] = ticket
        hold["status"] = "purchased"
        world.log("purchase", who, hold["seat"], PRICE)
        return ticket

    def refund(self, who: str, ticket_id: str) -> None:
        request = Request("POST", f"/tickets/{ticket_id}/refund")
        ticket = self.world.tickets.get(ticket_id)
        if not ticket:
            self.expect(who, request, refusal(404, "unknown_ticket"))
        elif ticket["account"] != who:
            self.expect(who, request, refusal(403, "forbidden"))
        else:
            self.expect(who, request, (200, {"ticket_id": ticket_id, "refunded_cents": PRICE}))
            if ticket["status"] == "valid":
                ticket["status"] = "refunded"
                self.world.log("refund", who, ticket["seat"], -PRICE)

    def advance_time(self, ms: int) -> None:
        world = self.world
        world.now += ms
        for hold in world.active():
            if world.now >= hold["expires_at_ms"]:
                hold["status"] = "expired"
        request = Request("POST", "/__lab/clock", {"ms": ms})
        self.expect("lab", request, (200, {"now_ms": world.now}))

    def get_clock(self) -> None:
        self.expect("lab", Request("GET", "/__lab/clock"), (200, {"now_ms": self.world.now}))

    def health(self, who: str | None) -> None:
        self.expect(who, Request("GET", "/health"), (200, {"status": "ok"}))

    def list_seats(self, who: str | None = None) -> None:
        taken = self.world.taken()
        seats = [{"seat": seat, "status": taken.get(seat, "free")} for seat in SEATS]
        self.expect(who, Request("GET", "/seats"), (200, {"seats": seats}))

    def get_seat(self, seat: str, who: str | None = None) -> None:
        found = 200, {"seat": seat, "status": self.world.taken().get(seat, "free")}
        answer = found if seat in SEATS else refusal(404, "unknown_seat")
        self.expect(who, Request("GET", f"/seats/{seat}"), answer)

    def list_tickets(self, who: str) -> None:
        tickets = [
            {name: ticket[name] for name in ("ticket_id", "seat", "status")}
            for ticket in self.world.tickets.values()
            if ticket["account"] == who
        ]
        self.expect(who, Request("GET", "/tickets"), (200, {"tickets": tickets}))

    def get_account(self, who: str, account: str) -> None:
        if account not in ACCOUNTS:
            answer = refusal(404, "unknown_account")
        elif who not in (account, "organizer"):
            answer = refusal(403, "forbidden")
        else:
            answer = 200, {"account": account, "balance_cents": self.world.balances[account]}
        self.expect(who, Request("GET", f"/accounts/{account}"), answer)

    def get_audit(self, after: int | None = None, limit: int | None = None) -> None:
        query = {k: v for k, v in {"after": after, "limit": limit}.items() if v is not None}
        entries = [entry for entry in self.world.audit if entry["seq"] > (after or 0)]
        request = Request("GET", f"/audit?{urlencode(query)}".rstrip("?"))
        self.expect("organizer", request, (200, {"entries": entries[: limit or 100]}))

    def check_database(self) -> None:
        """Runs the invariants, compares the views with the model, and learns each new `seq`."""
        world = self.world
        views, broken = self.app.query(self.start)
        self.require(not broken, "; ".join(broken))
        accounts = {a: {"account": a, "balance_cents": b} for a, b in world.balances.items()}
        for view, key, wanted in [
            ("accounts", "account", accounts),
            ("holds", "hold_id", world.holds),
            ("tickets", "ticket_id", world.tickets),
        ]:
            rows = views[view]
            if len(rows) != len(wanted) or {row[key]: row for row in rows} != wanted:
                odd = [row for row in rows if row != wanted.get(row[key])]
                self.app.referee.end(f"verify.{view}: {len(rows)} rows for {len(wanted)}; {odd}")
        numbers = {row["seq"] for row in views["audit"]}
        sound = all(isinstance(seq, int) and 1 <= seq <= LAST_SEQ for seq in numbers)
        self.require(sound and len(numbers) == len(views["audit"]), "verify.audit has a bad seq")
        audit = sorted(views["audit"], key=lambda row: row["seq"])
        if not fits(audit, world.audit):
            self.app.referee.end(f"verify.audit ends {audit[-1:]}, the model {world.audit[-1:]}")
        world.audit = audit

    def read_back(self, who: str, seat: str) -> None:
        """Checks a write or its refusal, and reads what it touched from the other process."""
        known = [entry["seq"] for entry in self.world.audit if "seq" in entry]
        news = self.world.audit[len(known) :]
        self.check_database()
        self.process, self.padded = 1 - self.process, False
        self.get_seat(seat)
        if news:
            self.get_audit(after=max(known, default=0))
        if any(entry["amount_cents"] for entry in news):
            self.get_account(who, who)
            self.get_account("organizer", "organizer")
            self.list_tickets(who)


# What the rules draw. Customers and seats are indexes into the small pools of one example.

ROUTES = st.sampled_from([(process, padded) for padded in (0, 0, 0, 1) for process in (0, 1)])
WHO = st.sampled_from([0, 0, 0, 1, 1, 2])
OWNER_OR_WHO = st.sampled_from([None, None, None, None, 0, 1, 2])
SEAT = st.integers(0, 5)
# None is a key that was never used.
KEYS = st.sampled_from([None, None, None, "k", "K", "k-2", "k" * 128, "k" * 127 + "_"])
NAMES = st.from_regex(NAME, fullmatch=True)
ODD_NAMES = st.sampled_from(["A0", "A51", "A01", "a1", "c0", "c21", "C1", "0", "x" * 128]) | NAMES
NOT_NAMES = ["", "x" * 129, "A1 ", " A1", "A1\n", "A\0", "A'1", "A/1", "A%", "A.1", "é", "A\u0661"]
BAD_NAMES = st.sampled_from(NOT_NAMES) | st.text().filter(lambda text: not NAME.fullmatch(text))
WRONG_TYPES: list[Any] = [None, True, [], {}, ["A1"], 1.5]
BAD_FIELDS: dict[str, list[Any]] = {
    "hold": [*WRONG_TYPES, 1, "\ud800", *NOT_NAMES],
    "purchase": [*WRONG_TYPES, 1, "\ud800", *NOT_NAMES],
    "advance_time": [*WRONG_TYPES, "1", -1, DAY_MS + 1, 2**32, 2**63, 10**30],
}
BAD_BODIES = [None, b"", b"{", b"{}", b"[]", b'["A1"]', b"null", b"1", b'"A1"', b"\xff\xfe"]
BAD_KEYS = ["", "k" * 129, "k k", "k.", "k,k", "k'", "é"]
BAD_QUERIES = [
    *(f"after={value}" for value in (-1, LAST_SEQ + 1, 10**30, 1.5, "x", "%00")),
    *(f"limit={value}" for value in (-1, 0, 101, 2**32 + 1, 1.5, "x")),
]
# None of these changes the world, whichever way the app reads it.
LEFT_OPEN = [
    *(
        ("lab", Request("POST", "/__lab/clock", b'{"ms": %s}' % zero))
        for zero in (b"0.0", b"0e3", b"00", b"+0")
    ),
    *(
        ("organizer", Request("GET", f"/audit?{query}"))
        for query in ("limit=", "after=", "limit=1&limit=2", "limit=007", "after=1e3", "after=%2B1")
    ),
    ("c1", Request("POST", "/holds", b'{"seat": "A0"}', {"Content-Type": "text/plain"})),
    ("c1", Request("POST", "/holds", {"seat": "A0", "more": "x" * 66000})),
    ("c1", Request("GET", "/tickets", None, {"Authorization": "bearer"})),
    ("c1", Request("GET", "/nowhere")),
    ("c1", Request("PUT", "/seats")),
]
CALLERS = {
    **dict.fromkeys(["hold", "release", "purchase", "refund", "list_tickets"], CUSTOMERS),
    "get_account": ACCOUNTS,
    "get_audit": ["organizer"],
    **{operation: ["lab"] for operation in ("get_clock", "advance_time", "reset")},
}
FORGERIES = ["none", "unknown", "shorter", "longer", "other case"]
IDLE_STEPS = 12


def forge(name: str, how: str, real: Any) -> str:
    """A name that resembles `name`, is well formed, and is not among the `real` ones."""
    near = {"shorter": name[:-1], "longer": name + "0", "other case": name.swapcase()}.get(how, "")
    return near if NAME.fullmatch(near) and near not in real else "no-such-name"


def with_field(request: Request, value: Any) -> Request:
    assert isinstance(request.body, dict)
    return replace(request, body=dict.fromkeys(request.body, value))


def spoil(operation: str, sound: Request) -> list[Request]:
    if operation == "get_audit":
        return [replace(sound, path=f"{sound.path}?{query}") for query in BAD_QUERIES]
    spoiled = [with_field(sound, value) for value in BAD_FIELDS[operation]]
    spoiled += [replace(sound, body=body) for body in BAD_BODIES]
    if operation == "purchase":
        spoiled += [replace(sound, headers={"Idempotency-Key": key}) for key in BAD_KEYS]
        spoiled.append(replace(sound, headers={}))
    return spoiled


class SeatRace(RuleBasedStateMachine):
    """Hypothesis leaves rules out at random, so some rules take several steps to get deep."""

    holds: Bundle[Row] = Bundle("holds")
    tickets: Bundle[Row] = Bundle("tickets")

    def __init__(self, app: App) -> None:
        super().__init__()
        self.api = Lockstep(app)
        self.world = self.api.world
        self.keys_made = 0
        self.swept = False
        self.log_lengths: list[int] = []

    def via(self, route: tuple[int, int]) -> Lockstep:
        """Picks the process, and whether the request carries fields that must be ignored."""
        self.api.process, self.api.padded = route[0], bool(route[1])
        return self.api

    def caller(self, who: int | None, thing: Row) -> str:
        return thing["account"] if who is None else self.customers[who]

    def key(self, key: str | None = None) -> str:
        self.keys_made += 1
        return key or f"key-{self.keys_made}"

    def free_seat(self) -> str:
        taken = self.world.taken()
        return next((seat for seat in self.seats + SEATS if seat not in taken), SEATS[0])

    def hold_and_purchase(self, who: str, seat: str, key: str | None) -> tuple[Any, Any]:
        hold = self.api.hold(who, seat)
        self.api.read_back(who, seat)
        if not hold:
            return None, None
        ticket = self.api.purchase(who, hold["hold_id"], self.key(key))
        self.api.read_back(who, seat)
        return hold, ticket

    def sound_request(self, operation: str) -> tuple[str, Request]:
        """A caller and a request that would, where the world allows, take effect."""
        who = self.customers[0]
        hold = next(iter(self.world.active()), {"hold_id": "none", "account": who})
        tickets = reversed(self.world.tickets.values())
        ticket = next(tickets, {"ticket_id": "none", "account": who})
        key = {"Idempotency-Key": self.key()}
        return {
            "hold": (who, Request("POST", "/holds", {"seat": self.free_seat()})),
            "release": (hold["account"], Request("DELETE", f"/holds/{hold['hold_id']}")),
            "purchase": (
                hold["account"],
                Request("POST", "/purchases", {"hold_id": hold["hold_id"]}, key),
            ),
            "refund": (
                ticket["account"],
                Request("POST", f"/tickets/{ticket['ticket_id']}/refund"),
            ),
            "list_tickets": (who, Request("GET", "/tickets")),
            "get_account": (who, Request("GET", f"/accounts/{who}")),
            "get_audit": ("organizer", Request("GET", "/audit")),
            "get_clock": ("lab", Request("GET", "/__lab/clock")),
            "advance_time": ("lab", Request("POST", "/__lab/clock", {"ms": 1})),
            "reset": ("lab", Request("POST", "/__lab/reset")),
        }[operation]

    def refuse(self, who: str | None, request: Request, answer: Answer) -> None:
        self.api.expect(who, request, answer)
        if request.method != "GET":
            self.api.check_database()
        if request.path.startswith("/__lab/"):
            self.api.get_clock()

    @initialize(
        target=holds,
        route=ROUTES,
        customers=st.lists(st.sampled_from(CUSTOMERS), min_size=3, max_size=3, unique=True),
        seats=st.lists(st.sampled_from(SEATS), min_size=6, max_size=6, unique=True),
        long_log=st.sampled_from([False] * 9 + [True]),
    )
    def reset(
        self, route: tuple[int, int], customers: list[str], seats: list[str], long_log: bool
    ) -> Any:
        self.customers, self.seats, self.long_log = customers, seats, long_log
        self.via(route).reset()
        self.api.check_database()
        self.api.process = 1 - route[0]
        self.api.get_clock()
        self.api.list_seats()
        return self.hold(route, 0, 0)

    @invariant()
    def moves_on(self) -> None:
        """Gives up an example that has stalled, as one does whose writing rules were left out."""
        self.log_lengths.append(len(self.world.audit))
        assume(self.log_lengths.count(len(self.world.audit)) <= IDLE_STEPS)

    # Writes

    @rule(target=holds, route=ROUTES, who=WHO, seat=SEAT)
    def hold(self, route: tuple[int, int], who: int, seat: int) -> Any:
        hold = self.via(route).hold(self.customers[who], self.seats[seat])
        self.api.read_back(self.customers[who], self.seats[seat])
        return hold or multiple()

    @rule(route=ROUTES, who=OWNER_OR_WHO, hold=holds)
    def release(self, route: tuple[int, int], who: int | None, hold: Row) -> None:
        self.via(route).release(self.caller(who, hold), hold["hold_id"])
        self.api.read_back(hold["account"], hold["seat"])

    @rule(target=tickets, route=ROUTES, who=OWNER_OR_WHO, hold=holds, key=KEYS)
    def purchase(self, route: tuple[int, int], who: int | None, hold: Row, key: str | None) -> Any:
        ticket = self.via(route).purchase(self.caller(who, hold), hold["hold_id"], self.key(key))
        self.api.read_back(hold["account"], hold["seat"])
        return ticket or multiple()

    @rule(target=tickets, route=ROUTES, who=WHO, seat=SEAT, key=KEYS, regret=st.booleans())
    def buy(
        self, route: tuple[int, int], who: int, seat: int, key: str | None, regret: bool
    ) -> Any:
        self.via(route)
        _, ticket = self.hold_and_purchase(self.customers[who], self.seats[seat], key)
        if ticket and regret:
            self.refund(route, None, ticket)
        return ticket or multiple()

    @precondition(lambda self: self.world.balances[self.customers[0]] >= PRICE)
    @rule(target=holds, route=ROUTES, key=KEYS)
    def overspend(self, route: tuple[int, int], key: str | None) -> Any:
        who = self.customers[0]
        self.via(route)
        for _ in range(self.world.balances[who] // PRICE):
            self.hold_and_purchase(who, self.free_seat(), None)
        return self.hold_and_purchase(who, self.free_seat(), key)[0] or multiple()

    @rule(route=ROUTES, ticket=tickets, other=st.none() | holds)
    def reuse_key(self, route: tuple[int, int], ticket: Row, other: Row | None) -> None:
        who, key = next(owner for owner, bought in self.world.keys.items() if bought is ticket)
        self.via(route).purchase(who, (other or ticket)["hold_id"], key)
        self.api.read_back(who, ticket["seat"])

    @rule(route=ROUTES, who=OWNER_OR_WHO, ticket=tickets)
    def refund(self, route: tuple[int, int], who: int | None, ticket: Row) -> None:
        self.via(route).refund(self.caller(who, ticket), ticket["ticket_id"])
        self.api.read_back(ticket["account"], ticket["seat"])

    @rule(
        route=ROUTES,
        ms=st.sampled_from([0, 1, HOLD_MS - 1, HOLD_MS, HOLD_MS + 1, DAY_MS])
        | st.integers(0, HOLD_MS),
    )
    def advance_time(self, route: tuple[int, int], ms: int) -> None:
        self.via(route).advance_time(ms)
        self.api.check_database()
        self.api.process = 1 - route[0]
        self.api.get_clock()
        self.api.list_seats()

    @precondition(lambda self: self.world.active())
    @rule(route=ROUTES, offset=st.sampled_from([0, -1, 1]))
    def advance_to_expiry(self, route: tuple[int, int], offset: int) -> None:
        self.advance_time(route, self.world.active()[0]["expires_at_ms"] - self.world.now + offset)

    # It costs as much as many other steps, so only some examples may take it.
    @precondition(lambda self: self.long_log and len(self.world.audit) <= 100)
    @rule(route=ROUTES)
    def fill_audit_page(self, route: tuple[int, int]) -> None:
        who, api = self.customers[0], self.via(route)
        while len(self.world.audit) <= 100 and (hold := api.hold(who, self.free_seat())):
            api.release(who, hold["hold_id"])
        api.check_database()
        api.get_audit()
        api.get_audit(after=self.world.audit[:100][-1]["seq"])

    # Reads

    @rule(route=ROUTES, who=st.sampled_from([None, "c1", "lab", "no-such-token"]), seat=SEAT)
    def read_as_anyone(self, route: tuple[int, int], who: str | None, seat: int) -> None:
        self.via(route).health(who)
        self.api.list_seats(who)
        self.api.get_seat(self.seats[seat], who)

    @rule(route=ROUTES, who=st.integers(0, 3), account=st.integers(0, 3))
    def read_account(self, route: tuple[int, int], who: int, account: int) -> None:
        names = [*self.customers, "organizer"]
        self.via(route).get_account(names[who], names[account])
        if names[who] != "organizer":
            self.api.list_tickets(names[who])

    @rule(
        route=ROUTES,
        entry=st.integers(0, 127),
        offset=st.sampled_from([0, -1, 1, None, -LAST_SEQ, LAST_SEQ]),
        limit=st.sampled_from([None, 1, 2, 3, 100]),
    )
    def read_audit(
        self, route: tuple[int, int], entry: int, offset: int | None, limit: int | None
    ) -> None:
        seq = self.world.audit[entry % len(self.world.audit)]["seq"]
        after = None if offset is None else min(max(seq + offset, 0), LAST_SEQ)
        self.via(route).get_audit(after, limit)

    # Refusals

    @rule(route=ROUTES, name=ODD_NAMES)
    def unknown_name(self, route: tuple[int, int], name: str) -> None:
        who = self.customers[0]
        self.via(route).get_seat(name)
        self.api.get_account(who, name)
        self.api.get_account("organizer", name)
        if name not in SEATS:
            self.api.hold(who, name)
            self.api.check_database()

    @rule(route=ROUTES, thing=holds | tickets, how=st.sampled_from(FORGERIES[1:]), key=KEYS)
    def unknown_id(self, route: tuple[int, int], thing: Row, how: str, key: str | None) -> None:
        who = thing["account"]
        hold_id = forge(thing["hold_id"], how, self.world.holds)
        self.via(route).release(who, hold_id)
        self.api.purchase(who, hold_id, self.key(key))
        self.api.refund(who, forge(thing.get("ticket_id", hold_id), how, self.world.tickets))
        self.api.check_database()

    @rule(
        route=ROUTES,
        operation=st.sampled_from(list(CALLERS)),
        how=st.sampled_from([*FORGERIES, "c1", "organizer", "lab"]),
        malformed=st.booleans(),
    )
    def wrong_caller(
        self, route: tuple[int, int], operation: str, how: str, malformed: bool
    ) -> None:
        allowed, tokens = CALLERS[operation], self.via(route).tokens
        owner, request = self.sound_request(operation)
        if malformed and request.body:
            request.body = b"{"
        if malformed and operation == "get_audit":
            request.path += "?limit=0"
        if how == "none":
            who = None
        elif how in tokens and how not in allowed:
            who = how
        else:
            who = forge(tokens[owner], how, [*tokens, *tokens.values()])
        has_account = who in ACCOUNTS and allowed != ["lab"]
        answer = refusal(403, "forbidden") if has_account else refusal(401, "unauthorized")
        self.refuse(who, request, answer)

    @rule(route=ROUTES, operation=st.sampled_from(["hold", "purchase"]), name=BAD_NAMES)
    def bad_name(self, route: tuple[int, int], operation: str, name: str) -> None:
        self.via(route)
        who, request = self.sound_request(operation)
        self.refuse(who, with_field(request, name), refusal(400, "bad_request"))

    # Drawn one by one, a given case would come up too seldom. Once in an example is enough.
    @precondition(lambda self: not self.swept)
    @rule(route=ROUTES, operation=st.sampled_from([*BAD_FIELDS, "get_audit"]))
    def every_malformed_request(self, route: tuple[int, int], operation: str) -> None:
        self.swept = True
        who, sound = self.sound_request(operation)
        for request in spoil(operation, sound):
            self.via(route).expect(who, request, refusal(400, "bad_request"))
        self.api.check_database()
        self.api.get_clock()

    @rule(route=ROUTES, name=BAD_NAMES.filter(lambda name: name.strip(".")))
    def bad_path(self, route: tuple[int, int], name: str) -> None:
        token, part = self.api.tokens[self.customers[0]], quote(name, safe="")
        for request in [
            Request("GET", f"/seats/{part}"),
            Request("GET", f"/accounts/{part}"),
            Request("DELETE", f"/holds/{part}"),
            Request("POST", f"/tickets/{part}/refund"),
        ]:
            status, _ = self.api.app.send(route[0], token, request)
            self.api.require(status in (400, 404), f"{request}: wanted 400 or 404, got {status}")

    @rule(route=ROUTES, case=st.integers(0, len(LEFT_OPEN) - 1))
    def left_open(self, route: tuple[int, int], case: int) -> None:
        who, request = LEFT_OPEN[case]
        status, _ = self.api.app.send(route[0], self.api.tokens[who], request)
        self.api.require(status < 500, f"{request}: got {status}")
        # An app that has not read the whole body may hang up.
        self.api.app.processes[route[0]].close()


def main() -> None:
    referee = Referee()
    app = App(referee)
    chosen = settings(
        max_examples=10**9,
        stateful_step_count=60,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )

    # Hypothesis builds its Unicode tables at first use, which is loading and so not on the clock.
    @settings(chosen, max_examples=20)
    @given(BAD_NAMES, NAMES)
    def warm_up(bad: str, good: str) -> None:
        pass

    @seed(referee.seed)
    class Machine(SeatRace):
        def __init__(self) -> None:
            super().__init__(app)

    warm_up()
    run_state_machine_as_test(Machine, settings=chosen)


if __name__ == "__main__":
    main()
