"""The Hypothesis peer for Expenses: a state machine that keeps a model in lockstep with the app."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from random import Random
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    multiple,
    precondition,
    rule,
    run_state_machine_as_test,
)
from peers import Referee

Row = dict[str, Any]
LAST_ID = 2**31 - 1
NOBODY = "00000000-0000-4000-8000-000000000000"
REFUSALS = {
    400: ["unknown_user", "duplicate_member", "unknown_member", "invalid_cursor"],
    401: ["unauthorized", "bad_credentials"],
    403: ["forbidden"],
    404: ["not_found"],
    409: ["email_taken", "already_member", "last_owner", "member_in_use", "key_reused"],
    422: ["invalid_request"],
}
STATUS = {code: status for status, codes in REFUSALS.items() for code in codes}
serial = count(1)


def texts(least: int, most: int) -> st.SearchStrategy[str]:
    words = ["Taxi", "taxi ", " TAXI", "Café", "CAFÉ", "5%", "a_b", "a\\b", "o'c", "e\u0301", " "]
    usual = [*(word * max(least, 1) for word in words), "x" * least, "\U0001f600" * most]
    letters = st.characters(codec="utf-8", exclude_characters="\0")
    return st.sampled_from(usual) | st.text(letters, min_size=least, max_size=most)


# Ids differ from run to run, so members are drawn by position. A negative one is not in the group.
PICK = st.sampled_from([0, 1, 2, 3, 4] * 16 + [-1, -1, -2, -3])
WHO = st.sampled_from([0, 0, 0, 1, 1, 2, 2, 3, 4] * 2 + [-1, -2])
RARELY = st.sampled_from([False] * 7 + [True])
ROLE = st.sampled_from(["member", "admin", "owner"])
CATEGORY = st.sampled_from(["food", "lodging", "transport", "other"])
DAYS = ["2024-02-28", "2024-02-29", "2024-03-01"] * 4 + ["0001-01-01", "0999-12-31", "9999-12-31"]
DAY = st.sampled_from(DAYS)
WEIGHT = st.integers(1, 4) | st.sampled_from([1, 1000]) | st.integers(1, 1000)
REQUIRED: dict[str, st.SearchStrategy[Any]] = {
    "description": texts(1, 200),
    "amount_cents": st.sampled_from([100, 1, 2, 2**31, 10**10]) | st.integers(1, 10**10),
    "spent_on": DAY,
    "payer_id": PICK,
    "shares": st.tuples(st.lists(st.tuples(PICK, WEIGHT), min_size=1, max_size=20), RARELY),
}
OPTIONAL = {"category": st.none() | CATEGORY, "note": st.none() | texts(0, 500)}
EXPENSE = st.fixed_dictionaries(REQUIRED, optional=OPTIONAL)
DRAFTS = st.lists(EXPENSE, min_size=3, max_size=4)


def some_of(fields: dict[str, st.SearchStrategy[Any]]) -> st.SearchStrategy[Row]:
    names = st.lists(st.sampled_from(list(fields)), max_size=3, unique=True)
    return names.flatmap(lambda few: st.fixed_dictionaries({name: fields[name] for name in few}))


CHANGE = some_of(REQUIRED | OPTIONAL)
KEY = st.sampled_from([None, None, "k", "K", "k-2", "k_2", "k" * 64, "k" * 63 + "x"])
Q = st.sampled_from(["taxi", "AX", "é", "É", "%", "_", "\\", "'", " ", "i ", "."]) | texts(1, 200)
IDS = {"payer_id": PICK, "participant_id": PICK}
FILTERS = some_of({"q": Q, "category": CATEGORY, "since": DAY, "until": DAY} | IDS)
LIMIT = st.sampled_from([1, 2, 3, None, 100])
# The second group is the fullest, and gets most of the steps.
GROUP = st.runner().flatmap(lambda self: st.sampled_from([self.world[1]] * 3 + self.world))
ACCOUNT = st.tuples(texts(1, 80), texts(8, 128))
CURRENCY = st.sampled_from([None, "EUR", "GBP", "USD"])


def bad_texts(least: int, most: int) -> list[Any]:
    short = ["x" * (least - 1)] if least else []
    return [*short, "x" * (most + 1), "password\0", "password\ud800", 7]


NOT_IDS = [0, LAST_ID + 1, "7", 7.0, True]
SHARE = {"member_id": 1, "weight": 1}
BAD_FIELDS: dict[str, list[Any]] = {
    "email": ["ab", "a b@c", "é@c", "a@b\n", "a@" + "b" * 253, None],
    "password": [*bad_texts(8, 128), None],
    "name": [*bad_texts(1, 80), None],
    "currency": ["eur", "CHF", None],
    "user_id": ["x", 7, None],
    "role": ["Owner", "", None],
    "description": [*bad_texts(1, 200), None],
    "amount_cents": [0, -1, 10**10 + 1, "7", 7.0, True, None],
    "spent_on": ["2023-02-29", "0000-01-01", "20240229", "2024-02-29T00:00:00", 0, None],
    "payer_id": [*NOT_IDS, None],
    "shares": [[], [SHARE] * 21, [{"member_id": 1}], None]
    + [[SHARE | {"weight": bad}] for bad in (0, 1001, "1", 1.0, True)]
    + [[SHARE | {"member_id": bad}] for bad in NOT_IDS],
    "category": ["Food", ""],
    "note": bad_texts(0, 500),
}
BAD_QUERIES = ["limit=0", "limit=101", "limit=1.0", "q=", "q=%00", "q=" + "x" * 201, "category=x"]
BAD_QUERIES += ["payer_id=0", f"participant_id={LAST_ID + 1}", "since=2023-02-29", "until=0"]
BAD_QUERIES += ["cursor=", "cursor=" + "x" * 101]


@dataclass
class Request:
    method: str
    path: str
    body: Row | bytes | None = None
    key: str | None = None


@dataclass
class Group:
    row: Row
    members: dict[int, Row]
    former: list[Row] = field(default_factory=list)
    expenses: dict[int, Row] = field(default_factory=dict)
    keys: dict[tuple[str, str], tuple[Row, Row]] = field(default_factory=dict)

    def path(self, *parts: object) -> str:
        return "/".join(map(str, ["/groups", self.row["id"], *parts]))

    def member(self, user: str) -> Row:
        return next((m for m in self.members.values() if m["user_id"] == user), {})

    def is_last_owner(self, member: Row) -> bool:
        return [m["id"] for m in self.members.values() if m["role"] == "owner"] == [member["id"]]

    def share_refusals(self, body: Row) -> dict[str, bool]:
        ids = sharers(body)
        named = [*ids, *([body["payer_id"]] if "payer_id" in body else [])]
        unknown = any(member not in self.members for member in named)
        return {"duplicate_member": len(set(ids)) < len(ids), "unknown_member": unknown}


@dataclass
class Cursor:
    group: Group
    query: Row
    text: str
    place: tuple[str, int]


def ignored() -> Row:
    """Now and then, fields that a request does not have."""
    return {} if next(serial) % 5 else {"id": 1, "group_id": 1, "created_by": 1, "colour": "red"}


def sharers(expense: Row) -> list[int]:
    return [share["member_id"] for share in expense.get("shares", [])]


def split(expense: Row) -> Row:
    shares = expense["shares"]
    total = sum(share["weight"] for share in shares)
    parts = [divmod(expense["amount_cents"] * share["weight"], total) for share in shares]
    left = expense["amount_cents"] - sum(cents for cents, _ in parts)
    lucky = sorted(range(len(parts)), key=lambda n: -parts[n][1])[:left]
    paid = [share | {"amount_cents": parts[n][0] + (n in lucky)} for n, share in enumerate(shares)]
    return expense | {"shares": paid}


def matches(expense: Row, query: Row) -> bool:
    # On bytes, `lower` changes only A to Z.
    return (
        query.get("q", "").encode().lower() in expense["description"].encode().lower()
        and all(expense[name] == query[name] for name in ("category", "payer_id") if name in query)
        and query.get("participant_id") in [None, *sharers(expense)]
        and query.get("since", "0") <= expense["spent_on"] <= query.get("until", "A")
    )


def spoil(sound: Request) -> Iterator[Request]:
    if isinstance(sound.body, dict):
        yield from (replace(sound, body=body) for body in (b"{", b"[]", None))
        for name in sound.body:
            yield from (replace(sound, body=sound.body | {name: bad}) for bad in BAD_FIELDS[name])
            optional = name in ("currency", "role", *OPTIONAL) or sound.method == "PATCH"
            if not optional:
                yield replace(sound, body={k: v for k, v in sound.body.items() if k != name})
    parts = sound.path.split("/")
    for n, part in enumerate(parts):
        for bad in ["0", str(LAST_ID + 1), f"{part}.0", f"+{part}"] if part.isdigit() else []:
            yield replace(sound, path="/".join([*parts[:n], bad, *parts[n + 1 :]]))
    if (sound.method, parts[-1]) == ("GET", "expenses"):
        yield from (replace(sound, path=f"{sound.path}?{query}") for query in BAD_QUERIES)
    if (sound.method, parts[-1]) == ("POST", "expenses"):
        yield from (replace(sound, key=key) for key in ("", "a b", "k" * 65))


class App:
    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        port = referee.deployment.app_ports[0]
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        self.seen: set[tuple[str, object]] = set()
        self.last = ""

    def require(self, holds: object, failure: str) -> None:
        if not holds:
            self.referee.end(f"{self.last}: {failure}")

    def send(self, token: str | None, request: Request, status: int, **refusals: object) -> Any:
        """Expects the first refusal that applies and returns None, or else expects `status`."""
        code = next((code for code, applies in refusals.items() if applies), None)
        body = json.dumps(request.body).encode() if isinstance(request.body, dict) else request.body
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {} if body is None else {"Content-Type": "application/json"}
        headers |= {} if request.key is None else {"Idempotency-Key": request.key}
        self.last = f"{request.method} {request.path[:80]}"
        self.referee.count_request()
        try:
            self.connection.request(request.method, request.path, body, headers)
            response = self.connection.getresponse()
            content = response.read()
            wanted, said = STATUS[code] if code else status, f"{response.status} {content!r}"
            self.require(response.status == wanted, f"wanted {wanted} {code or ''}, got {said}")
            got = {} if wanted == 204 else json.loads(content)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.referee.end(f"{self.last}: no usable answer: {error!r}")
        self.require(isinstance(got, dict), f"wanted an object, got {said}")
        if code:
            self.same(got, {"error": code, "message": str(got.get("message"))})
        return None if code else got

    def same(self, got: Any, wanted: Any, where: str = "body") -> None:
        if isinstance(got, dict) and isinstance(wanted, dict) and got.keys() == wanted.keys():
            for name in wanted:
                self.same(got[name], wanted[name], f"{where}.{name}")
        elif isinstance(got, list) and isinstance(wanted, list):
            self.require(len(got) == len(wanted), f"{where}: {len(got)} items, not {len(wanted)}")
            for n, item in enumerate(wanted):
                self.same(got[n], item, f"{where}.{n}")
        elif type(got) is not type(wanted) or got != wanted:
            self.require(False, f"{where}: wanted {wanted!r:.140}, got {got!r:.140}")

    def fresh(self, kind: str, value: Any, form: type = int) -> Any:
        """An id or a token that the app chose."""
        self.require(type(value) is form and (kind, value) not in self.seen, f"{kind}: {value!r}")
        self.seen.add((kind, value))
        return value


# Hypothesis switches some rules off in each example. Without this, some would only read for long.
while_fresh = precondition(lambda self: self.since_write < 12)


class Expenses(RuleBasedStateMachine):
    expenses: Bundle[tuple[Group, int]] = Bundle("expenses")
    cursors: Bundle[Cursor] = Bundle("cursors")

    def __init__(self, app: App) -> None:
        super().__init__()
        self.app = app
        self.users: dict[str, Row] = {}
        self.world: list[Group] = []
        self.recorded: dict[int, int] = {}
        self.may_fill = self.spoiled = False
        self.since_write = 0

    def call(self, user: str, request: Request, status: int, **refusals: object) -> Any:
        tokens = self.users[user]["tokens"]
        got = self.app.send(tokens[next(serial) % len(tokens)], request, status, **refusals)
        self.since_write = self.since_write + 1 if got is None or request.method == "GET" else 0
        return got

    def pick(self, group: Group, n: int) -> Row:
        """A present member, or for a negative `n` a removed one, another group's, or nobody's."""
        if n >= 0:
            return list(group.members.values())[n % len(group.members)]
        others = [m for g in self.world if g is not group for m in g.members.values()]
        unknown = {"id": LAST_ID, "user_id": next(iter(self.users)), "role": "member"}
        return [unknown, *(others if n >= -2 else []), *(group.former if n == -1 else [])][-1]

    def caller(self, group: Group, n: int) -> str:
        outsiders = [user for user in self.users if not group.member(user)]
        return str(outsiders[-1] if n == -2 and outsiders else self.pick(group, n)["user_id"])

    def resolve(self, group: Group, drawn: Row) -> Row:
        body = drawn | {name: self.pick(group, drawn[name])["id"] for name in IDS if name in drawn}
        if "shares" in drawn:
            picks, may_repeat = drawn["shares"]
            pairs = [(self.pick(group, n)["id"], weight) for n, weight in picks]
            kept = pairs if may_repeat else dict(pairs).items()
            body["shares"] = [{"member_id": member, "weight": weight} for member, weight in kept]
        return body

    def read(self, group: Group, who: int, part: str, wanted: Row | None) -> None:
        user = self.caller(group, who)
        missing = wanted is None or not group.member(user)
        got = self.call(user, Request("GET", group.path(part)), 200, not_found=missing)
        self.app.same(got, None if missing else wanted)

    # Users, groups and members

    @initialize(target=expenses, roles=st.tuples(ROLE, ROLE), drafts=DRAFTS, fill=RARELY)
    def set_up(self, roles: tuple[str, str], drafts: list[Row], fill: bool) -> Any:
        self.may_fill = fill
        for account in [("Di", "Long" * 32), *((name, "Pass word") for name in ("Cy", "Bo", "Al"))]:
            self.sign_up(account)
        self.create_group(2, "Trip", "GBP")
        self.create_group(0, "Flat", None)
        side, main = self.world
        for group, user, role in [(main, 1, roles[0]), (main, 0, roles[1]), (side, 0, roles[1])]:
            self.add_member(group, 0, user, role)
        for n, drawn in enumerate(drafts):
            self.record(main, self.caller(main, n), self.resolve(main, drawn), "k" if n else None)
        return multiple(*((main, number) for number in main.expenses))

    @precondition(lambda self: len(self.users) < 6)
    @rule(account=ACCOUNT)
    def sign_up(self, account: tuple[str, str]) -> None:
        email = f"Ann_{next(serial)}.{time.time_ns()}+x@Example.org"
        body = {"email": email, "name": account[0], "password": account[1]}
        got = self.app.send(None, Request("POST", "/users", body), 201)
        user, token = (self.app.fresh(name, got.get(name), str) for name in ("id", "token"))
        row = {"id": "a UUID", "email": email.lower(), "name": account[0]}
        with suppress(ValueError):
            row["id"] = str(UUID(user))
        self.app.same(got, row | {"token": token})
        self.users[user] = {"row": row, "password": account[1], "tokens": [token]}

    @while_fresh
    @rule(n=st.integers(0, 3), upper=st.booleans(), how=st.integers(0, 7))
    def log_in(self, n: int, upper: bool, how: int) -> None:
        user = list(self.users.values())[-n]
        email, right = user["row"]["email"], user["password"]
        wrong = {4: right.swapcase()[:128], 5: right[:-1] + "?", 6: right[:127] + " "}
        body = {"email": email.upper() if upper else email, "password": wrong.get(how, right)}
        if how == 3:
            taken = Request("POST", "/users", body | {"name": "Twin", "password": "another one"})
            self.app.send(None, taken, 201, email_taken=True)
        if how == 7:
            body["email"] = email.replace(".", "_", 1)
        bad = how == 7 or body["password"] != right
        if got := self.app.send(None, Request("POST", "/sessions", body), 201, bad_credentials=bad):
            user["tokens"].append(self.app.fresh("token", got.get("token"), str))
            self.app.same(got, user["row"] | {"token": got["token"]})
        self.list_groups(user["row"]["id"])

    @precondition(lambda self: len(self.world) < 4)
    @rule(n=st.integers(0, 3), name=texts(1, 80), currency=CURRENCY)
    def create_group(self, n: int, name: str, currency: str | None) -> None:
        user = list(self.users)[n]
        body = {"name": name} | ({"currency": currency} if currency else {})
        got = self.call(user, Request("POST", "/groups", body), 201)
        row = {"id": self.app.fresh("group", got.get("id")), "currency": "EUR"} | body
        me = self.app.fresh("member", got.get("member_id"))
        self.app.same(got, row | {"member_id": me, "role": "owner"})
        owner = {"id": me, "user_id": user, "name": self.users[user]["row"]["name"]}
        self.world.append(Group(row, {me: owner | {"role": "owner"}}))
        if len(self.world) > 2:
            self.list_groups(user)

    def list_groups(self, user: str) -> None:
        mine = [(group.row, group.member(user)) for group in self.world]
        items = [row | {"member_id": me["id"], "role": me["role"]} for row, me in mine if me]
        self.app.same(self.call(user, Request("GET", "/groups"), 200), {"items": items})

    def list_members(self, group: Group, who: int = 0) -> None:
        self.read(group, who, "members", {"items": list(group.members.values())})

    @rule(group=GROUP, who=WHO, n=st.integers(0, 11), role=st.none() | ROLE)
    def add_member(self, group: Group, who: int, n: int, role: str | None) -> None:
        user = self.caller(group, who)
        outsiders = [other for other in self.users if not group.member(other)]
        choice = outsiders if outsiders and n < 6 else [*self.users, NOBODY]
        new = choice[n % len(choice)]
        body = {"user_id": new} | ({"role": role} if role else {})
        mine, role = group.member(user).get("role"), role or "member"
        if got := self.call(
            user,
            Request("POST", group.path("members"), body),
            201,
            not_found=not mine,
            forbidden=mine != "owner" and (mine, role) != ("admin", "member"),
            unknown_user=new == NOBODY,
            already_member=group.member(new),
        ):
            row = {"id": self.app.fresh("member", got.get("id")), "user_id": new, "role": role}
            self.app.same(got, row | {"name": self.users[new]["row"]["name"]})
            group.members[got["id"]] = got
            self.list_groups(new)
        self.list_members(group)

    @rule(group=GROUP, who=WHO, whom=WHO, role=ROLE)
    def change_role(self, group: Group, who: int, whom: int, role: str) -> None:
        user, member = self.caller(group, who), self.pick(group, whom)
        if got := self.call(
            user,
            Request("PATCH", group.path("members", member["id"]), {"role": role}),
            200,
            not_found=not group.member(user) or member["id"] not in group.members,
            forbidden=group.member(user).get("role") != "owner",
            last_owner=role != "owner" and group.is_last_owner(member),
        ):
            member["role"] = role
            self.app.same(got, member)
        self.list_members(group)
        self.list_groups(member["user_id"])

    @rule(group=GROUP, who=WHO, whom=st.integers(-2, 9), clear=st.booleans())
    def remove_member(self, group: Group, who: int, whom: int, clear: bool) -> None:
        user, member = self.caller(group, who), self.pick(group, whom)
        me, mine = group.member(user), group.member(user).get("role")
        uses = [
            n for n, e in group.expenses.items() if member["id"] in [e["payer_id"], *sharers(e)]
        ]
        if clear and len(uses) < 4:
            roles = [m["role"] for m in group.members.values()]
            while uses:
                self.delete_expense((group, uses.pop()), roles.index("owner"), False)
        outranks = mine == "owner" or (mine, member["role"]) == ("admin", "member")
        got = self.call(
            user,
            Request("DELETE", group.path("members", member["id"])),
            204,
            not_found=not me or member["id"] not in group.members,
            forbidden=not outranks and me is not member,
            last_owner=group.is_last_owner(member),
            member_in_use=uses,
        )
        if got is not None:
            group.former.append(group.members.pop(member["id"]))
            self.read_group(group, -1)
        self.list_groups(member["user_id"])
        self.read_group(group, 0)

    # Expenses

    def record(self, group: Group, user: str, body: Row, key: str | None) -> Row | None:
        known, me = dict.fromkeys(OPTIONAL) | body, group.member(user)
        earlier, first = group.keys.get((user, key or ""), (None, None))
        own = {"key_reused": earlier != known} if earlier else group.share_refusals(body)
        request = Request("POST", group.path("expenses"), body | ignored(), key)
        got = self.call(user, request, 201, not_found=not me, **own)
        if got is None or earlier:
            self.app.same(got, None if got is None else first)
            return None
        age = float("inf")
        with suppress(ValueError):
            age = time.time() - datetime.fromisoformat(str(got.get("created_at"))).timestamp()
        self.app.require(abs(age) < 15, f"created_at is {got.get('created_at')}")
        row = split(known) | {"id": self.app.fresh("expense", got.get("id"))}
        row |= {"group_id": group.row["id"], "created_by": me["id"]}
        self.app.same(got, row | {"created_at": got["created_at"]})
        group.expenses[got["id"]], self.recorded[got["id"]] = got, len(self.recorded)
        if key:
            group.keys[user, key] = known, got
        return dict(got)

    @rule(target=expenses, group=GROUP, who=WHO, drawn=EXPENSE, key=KEY)
    def create_expense(self, group: Group, who: int, drawn: Row, key: str | None) -> Any:
        row = self.record(group, self.caller(group, who), self.resolve(group, drawn), key)
        if row:
            self.get_expense((group, row["id"]), 0, False)
        self.read_back(group)
        return (group, row["id"]) if row else multiple()

    @precondition(lambda self: self.may_fill)
    @rule(group=GROUP, drawn=EXPENSE)
    def fill_page(self, group: Group, drawn: Row) -> None:
        self.may_fill = False
        for n in range(21):
            plain = {
                "payer_id": n,
                "shares": ([(n, 1), (n + 1, 2)], False),
                "spent_on": DAYS[n % 3],
            }
            self.record(group, self.caller(group, n), self.resolve(group, drawn | plain), None)
        self.list_expenses(group, 0, {}, None)

    @precondition(lambda self: any(group.keys for group in self.world))
    @rule(n=st.integers(0, 9), who=st.none() | WHO, change=st.just({}) | CHANGE, how=WHO)
    def reuse_key(self, n: int, who: int | None, change: Row, how: int) -> None:
        used = [(group, *owner) for group in self.world for owner in group.keys]
        group, user, key = used[n % len(used)]
        body = group.keys[user, key][0] | self.resolve(group, change)
        if how == 1:
            body = {name: value for name, value in body.items() if value is not None}
        if how == 2:
            body["shares"] = body["shares"][::-1]
        self.record(group, user if who is None else self.caller(group, who), body, key)
        self.read_back(group)

    def locate(self, expense: tuple[Group, int], astray: bool) -> tuple[Group, int]:
        """If `astray`, the expense is sought in a group that does not have it."""
        return next(g for g in self.world if (g is expense[0]) != astray), expense[1]

    def write(self, group: Group, number: int, who: int, body: Row | None) -> Any:
        user, row = self.caller(group, who), group.expenses.get(number, {})
        me, path = group.member(user), group.path("expenses", number)
        return self.call(
            user,
            Request("DELETE", path) if body is None else Request("PATCH", path, body | ignored()),
            204 if body is None else 200,
            not_found=not me or not row,
            forbidden=me.get("role") == "member" and row.get("created_by") != me["id"],
            **group.share_refusals(body or {}),
        )

    @rule(expense=expenses, edits=st.lists(st.tuples(WHO, CHANGE, RARELY), min_size=1, max_size=4))
    def update_expense(
        self, expense: tuple[Group, int], edits: list[tuple[int, Row, bool]]
    ) -> None:
        for who, change, astray in edits:
            group, number = self.locate(expense, astray)
            body = self.resolve(group, change)
            if (got := self.write(group, number, who, body)) is not None:
                group.expenses[number] = split(group.expenses[number] | body)
                self.app.same(got, group.expenses[number])
        self.read_back(expense[0])

    @rule(target=expenses, expense=consumes(expenses), who=WHO, astray=RARELY)
    def delete_expense(self, expense: tuple[Group, int], who: int, astray: bool) -> Any:
        group, number = self.locate(expense, astray)
        if self.write(group, number, who, None) is not None:
            del group.expenses[number]
            self.write(group, number, who, {"note": "gone"} if next(serial) % 2 else None)
        self.get_expense(expense, 0, False)
        self.read_back(expense[0])
        return expense if number in expense[0].expenses else multiple()

    @while_fresh
    @rule(expense=expenses, who=WHO, astray=RARELY)
    def get_expense(self, expense: tuple[Group, int], who: int, astray: bool) -> None:
        group, number = self.locate(expense, astray)
        self.read(group, who, f"expenses/{number}", group.expenses.get(number))

    def page(self, group: Group, who: int, query: Row, after: Cursor | None) -> Cursor | None:
        def place(row: Row) -> tuple[str, int]:
            return row["spent_on"], self.recorded[row["id"]]

        rows = [row for row in group.expenses.values() if matches(row, query)]
        rows = sorted((r for r in rows if not after or place(r) < after.place), key=place)[::-1]
        user, limit = self.caller(group, who), query.get("limit", 20)
        text = urlencode(query | ({"cursor": after.text} if after else {}))
        request = Request("GET", group.path(f"expenses?{text}"))
        if (got := self.call(user, request, 200, not_found=not group.member(user))) is None:
            return None
        cursor = str(got.get("next_cursor")) if len(rows) > limit else None
        self.app.same(got, {"items": rows[:limit], "next_cursor": cursor})
        return Cursor(group, query, cursor, place(rows[limit - 1])) if cursor else None

    @while_fresh
    @rule(target=cursors, group=GROUP, who=WHO, filters=FILTERS, limit=LIMIT)
    def list_expenses(self, group: Group, who: int, filters: Row, limit: int | None) -> Any:
        query = self.resolve(group, filters) | ({"limit": limit} if limit else {})
        found = [self.page(group, who, query, None)]
        while found[-1] and len(found) < 5:
            found.append(self.page(group, who, query, found[-1]))
        return multiple(*filter(None, found))

    @while_fresh
    @rule(cursor=cursors, filters=st.none() | FILTERS)
    def resume(self, cursor: Cursor, filters: Row | None) -> None:
        query = cursor.query if filters is None else self.resolve(cursor.group, filters)
        self.page(cursor.group, 0, query, cursor)

    @while_fresh
    @rule(expense=expenses, start=st.integers(0, 3), swap=st.booleans())
    def search(self, expense: tuple[Group, int], start: int, swap: bool) -> None:
        """Tries each filter with a value that an expense really has."""
        group, number = expense
        if row := group.expenses.get(number):
            q, day = row["description"][start : start + 4] or row["description"], row["spent_on"]
            self.page(group, 0, {"q": q.swapcase() if swap else q}, None)
            self.page(group, 0, {"since": day, "until": day}, None)
            self.page(group, 0, {"participant_id": sharers(row)[-1], "limit": start + 1}, None)
            self.page(group, 0, {k: row[k] for k in ("category", "payer_id") if row[k]}, None)

    def get_balances(self, group: Group, who: int) -> None:
        live, rows = group.expenses.values(), []
        shares = [share for expense in live for share in expense["shares"]]
        for member in group.members:
            paid = sum(e["amount_cents"] for e in live if e["payer_id"] == member)
            owed = sum(s["amount_cents"] for s in shares if s["member_id"] == member)
            sums = {"paid_cents": paid, "owed_cents": owed, "balance_cents": paid - owed}
            rows.append({"member_id": member} | sums)
        report = {"total_cents": sum(e["amount_cents"] for e in live), "balances": rows}
        self.read(group, who, "balances", report | {"currency": group.row["currency"]})

    def read_back(self, group: Group, who: int = 0) -> None:
        self.page(group, who, {}, None)
        self.get_balances(group, who)

    @while_fresh
    @rule(group=GROUP, who=st.integers(-2, 3))
    def read_group(self, group: Group, who: int) -> None:
        self.list_members(group, who)
        self.read_back(group, who)

    # Requests that are refused whatever the state

    @precondition(lambda self: not self.spoiled)
    @rule(expense=expenses, who=WHO, random=st.randoms(use_true_random=True))
    def malformed(self, expense: tuple[Group, int], who: int, random: Random) -> None:
        self.spoiled = True
        (group, number), user = expense, self.caller(expense[0], who)
        me = self.pick(group, 0)["id"]
        login = {"email": f"{time.time_ns()}@example.org", "password": "long enough"}
        body = {"description": "x", "amount_cents": 1, "spent_on": DAYS[0], "payer_id": me}
        body |= {"shares": [SHARE | {"member_id": me}], "category": None, "note": None}
        member, one = group.path("members", me), group.path("expenses", number)
        guarded = [
            Request("POST", "/groups", {"name": "x", "currency": "EUR"}),
            Request("POST", group.path("members"), {"user_id": user, "role": "member"}),
            Request("PATCH", member, {"role": "owner"}),
            Request("POST", group.path("expenses"), body),
            Request("PATCH", one, body),
            *(Request("DELETE", path) for path in (member, one)),
            *(Request("GET", group.path(part)) for part in ("members", "expenses", "balances")),
            *(Request("GET", path) for path in ("/groups", one)),
        ]
        public = [
            Request("POST", "/users", login | {"name": "x"}),
            Request("POST", "/sessions", login),
        ]
        spoiled = [bad for sound in guarded for bad in spoil(sound)]
        for bad in random.sample(spoiled + [bad for sound in public for bad in spoil(sound)], 24):
            self.call(user, bad, 0, invalid_request=True)
        token = self.users[user]["tokens"][0]
        for bad in random.sample(guarded, 3) + random.sample(spoiled, 2):
            forged = random.choice([None, token[:-1], token + "0", user])
            self.app.send(forged, bad, 0, invalid_request=bad.body == b"{", unauthorized=True)
        text = urlencode({"cursor": random.choice(["no cursor!", "é", "%", "'"])})
        request = Request("GET", group.path(f"expenses?{text}"))
        self.call(user, request, 0, not_found=not group.member(user), invalid_cursor=True)
        self.call(user, Request("GET", f"/groups/{LAST_ID}/balances"), 0, not_found=True)
        self.read_group(group, 0)


def main() -> None:
    referee = Referee()
    app = App(referee)
    chosen = settings(
        # A run has time for few examples. In a long round Hypothesis would keep the first 50
        # small, and from the tenth on it would mostly vary earlier ones. So rounds are short.
        max_examples=9,
        stateful_step_count=30,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )

    # Hypothesis builds its Unicode tables at first use, which is loading and so not on the clock.
    @settings(chosen, max_examples=20)
    @given(EXPENSE)
    def warm_up(drawn: Row) -> None:
        pass

    warm_up()
    for n in count():

        @seed(f"{referee.seed}/{n}")
        class Machine(Expenses):
            def __init__(self) -> None:
                super().__init__(app)

        run_state_machine_as_test(Machine, settings=chosen)


if __name__ == "__main__":
    main()
