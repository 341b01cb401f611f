"""SeatRace as its contract states it. Each `expect` is a branch, and names the claim it serves."""

SEATS = ["A%d" % n for n in range(1, 51)]
CUSTOMERS = ["c%d" % n for n in range(1, 21)]
ACCOUNTS = CUSTOMERS + ["organizer"]
PRICE = 2500
HOLD_MS = 30000

def start():
    balances = {customer: 10000 for customer in CUSTOMERS}
    balances["organizer"] = 0
    return record(now = 0, balances = balances, holds = {}, tickets = {}, keys = {}, audit = [])

def error(code):
    return {"error": code}

def log(s, kind, who, seat, amount):
    entry = record(seq = fresh("seq"), at_ms = s.now, kind = kind, account = who, seat = seat, amount_cents = amount)
    s.audit.append(entry)

def hold_status(s, hold):
    if hold.status == "active" and s.now >= hold.expires_at_ms:
        return "expired"
    return hold.status

def active_holds(s):
    return {hold.seat: hold for hold in s.holds.values() if hold_status(s, hold) == "active"}

def taken_seats(s):
    taken = {seat: "held" for seat in active_holds(s)}
    taken.update({ticket.seat: "sold" for ticket in s.tickets.values() if ticket.status == "valid"})
    return taken

# Who may call what. This runs before every operation.

def guard(name, who):
    if name in ["health", "list_seats", "get_seat"]:
        return None
    if name in ["get_clock", "advance_time", "reset"]:
        return None if who == "lab" else expect("AUTH-REQUIRED", 401, error("unauthorized"))
    if who not in ACCOUNTS:
        return expect("AUTH-REQUIRED", 401, error("unauthorized"))
    if name != "get_account" and (who == "organizer") != (name == "get_audit"):
        return expect("OWNER-ONLY", 403, error("forbidden"))
    return None

# Writes

def hold(s, who, seat):
    if seat not in SEATS:
        return expect("HOLD-RELEASE", 404, error("unknown_seat"))
    held = active_holds(s).get(seat)
    # equivalent(== to !=): ruling 2 and a taken seat get the same answer; only the claim differs
    # equivalent(condition to False): the same
    if held and held.account == who:
        return expect("HOLD-EXPIRY", 409, error("seat_unavailable"))
    if seat in taken_seats(s):
        return expect("SEAT-EXCLUSIVE", 409, error("seat_unavailable"))
    hold_id = fresh("hold")
    s.holds[hold_id] = record(account = who, seat = seat, expires_at_ms = s.now + HOLD_MS, status = "active")
    log(s, "hold", who, seat, 0)
    return expect("HOLD-RELEASE", 201, {"hold_id": hold_id, "seat": seat, "expires_at_ms": s.now + HOLD_MS})

def release(s, who, hold_id):
    hold = s.holds.get(hold_id)
    if not hold:
        return expect("HOLD-RELEASE", 404, error("unknown_hold"))
    if hold.account != who:
        return expect("OWNER-ONLY", 403, error("forbidden"))
    if hold.status != "active":
        return expect("HOLD-RELEASE", 409, error("hold_inactive"))
    if hold_status(s, hold) == "expired":
        return expect("HOLD-EXPIRY", 410, error("hold_expired"))
    hold.status = "released"
    log(s, "release", who, hold.seat, 0)
    return expect("HOLD-RELEASE", 204)

def receipt(s, ticket_id):
    return {"ticket_id": ticket_id, "seat": s.tickets[ticket_id].seat, "price_cents": PRICE}

def purchase(s, who, hold_id, idempotency_key):
    earlier = s.keys.get((who, idempotency_key))
    if earlier:
        if s.tickets[earlier].hold_id != hold_id:
            return expect("PURCHASE-IDEMPOTENT", 422, error("key_reused"))
        return expect("PURCHASE-IDEMPOTENT", 201, receipt(s, earlier))
    hold = s.holds.get(hold_id)
    if not hold:
        return expect("PURCHASE-NEEDS-HOLD", 404, error("unknown_hold"))
    if hold.account != who:
        return expect("OWNER-ONLY", 403, error("forbidden"))
    if hold.status != "active":
        return expect("PURCHASE-NEEDS-HOLD", 409, error("hold_inactive"))
    if hold_status(s, hold) == "expired":
        return expect("HOLD-EXPIRY", 410, error("hold_expired"))
    if s.balances[who] < PRICE:
        return expect("NO-NEG-BALANCE", 402, error("insufficient_funds"))
    ticket_id = fresh("ticket")
    s.tickets[ticket_id] = record(hold_id = hold_id, account = who, seat = hold.seat, status = "valid")
    s.keys[(who, idempotency_key)] = ticket_id
    s.balances[who] -= PRICE
    s.balances["organizer"] += PRICE
    hold.status = "purchased"
    log(s, "purchase", who, hold.seat, PRICE)
    return expect("EXACT-DEBIT", 201, receipt(s, ticket_id))

def refund(s, who, ticket_id):
    ticket = s.tickets.get(ticket_id)
    if not ticket:
        return expect("REFUND-EXACT", 404, error("unknown_ticket"))
    if ticket.account != who:
        return expect("OWNER-ONLY", 403, error("forbidden"))
    answer = {"ticket_id": ticket_id, "refunded_cents": PRICE}
    if ticket.status == "refunded":
        return expect("REFUND-IDEMPOTENT", 200, answer)
    ticket.status = "refunded"
    s.balances[who] += PRICE
    s.balances["organizer"] -= PRICE
    log(s, "refund", who, ticket.seat, PRICE)
    return expect("REFUND-EXACT", 200, answer)

def advance_time(s, who, ms):
    held = active_holds(s)
    s.now += ms
    # equivalent(condition to True): both branches answer alike; with holds about, expiry is at stake
    # equivalent(condition to False): the same
    if held:
        return expect("HOLD-EXPIRY", 200, {"now_ms": s.now})
    return expect("LAB-CONTROL", 200, {"now_ms": s.now})

# Reads

def health(s):
    return expect("BOOT", 200, {"status": "ok"})

def list_seats(s):
    taken = taken_seats(s)
    return expect("READS-CURRENT", 200, {"seats": [{"seat": seat, "status": taken.get(seat, "free")} for seat in SEATS]})

def get_seat(s, seat):
    if seat not in SEATS:
        return expect("READS-CURRENT", 404, error("unknown_seat"))
    return expect("READS-CURRENT", 200, {"seat": seat, "status": taken_seats(s).get(seat, "free")})

def list_tickets(s, who):
    own = [{"ticket_id": id, "seat": t.seat, "status": t.status} for id, t in s.tickets.items() if t.account == who]
    return expect("READS-CURRENT", 200, {"tickets": own})

def get_account(s, who, account):
    if account not in ACCOUNTS:
        return expect("READS-CURRENT", 404, error("unknown_account"))
    if who not in [account, "organizer"]:
        return expect("OWNER-ONLY", 403, error("forbidden"))
    return expect("READS-CURRENT", 200, {"account": account, "balance_cents": s.balances[account]})

def get_audit(s, who, after, limit):
    numbers = [entry.seq for entry in s.audit]
    if after == 9007199254740991:
        return expect("AUDIT-REPLAY", 200, {"entries": []})
    rest = s.audit[numbers.index(after) + 1:] if after in numbers else s.audit
    return expect("AUDIT-REPLAY", 200, {"entries": ascending(rest[:limit or 100], by = "seq")})

def get_clock(s, who):
    return expect("LAB-CONTROL", 200, {"now_ms": s.now})

KEYS = ["k", "K", "k-2", "k_3", "k4", "k5", "k6", "k" * 128]

operation(hold, who = CUSTOMERS, seat = SEATS + ["A0", "A51", "A01", "a1"])
operation(release, who = CUSTOMERS, hold_id = ref("hold"))
operation(purchase, who = CUSTOMERS, hold_id = ref("hold"), idempotency_key = KEYS)
operation(refund, who = CUSTOMERS, ticket_id = ref("ticket"))
operation(advance_time, who = ["lab"], ms = [0, 1, HOLD_MS - 1, HOLD_MS, HOLD_MS + 1, 86400000])
operation(health)
operation(list_seats)
operation(get_seat, seat = SEATS + ["A0", "A51", "A01", "a1"])
operation(list_tickets, who = CUSTOMERS)
operation(get_account, who = ACCOUNTS, account = ACCOUNTS + ["c0", "c21", "C1"])
operation(get_audit, who = ["organizer"], after = [None, 0, ref("seq", unknown = False), 9007199254740991], limit = [None, 1, 2, 100])
operation(get_clock, who = ["lab"])

# The rows of the views

def account_rows(s):
    return [{"account": account, "balance_cents": balance} for account, balance in s.balances.items()]

def hold_rows(s):
    return [
        {"hold_id": id, "account": h.account, "seat": h.seat, "expires_at_ms": h.expires_at_ms, "status": hold_status(s, h)}
        for id, h in s.holds.items()
    ]

def ticket_rows(s):
    return [
        {"ticket_id": id, "hold_id": t.hold_id, "account": t.account, "seat": t.seat, "price_cents": PRICE, "status": t.status}
        for id, t in s.tickets.items()
    ]

view("verify.accounts", account_rows)
view("verify.holds", hold_rows)
view("verify.tickets", ticket_rows)
view("verify.audit", lambda s: s.audit, claim = "AUDIT-REPLAY", order_by = "seq")

# Rules over the app's own answers. They do not look at the model's state.

def money_is_conserved(seen):
    total = 0
    for account in seen["get_account"]:
        total += account["balance_cents"]
    return None if total == 10000 * len(CUSTOMERS) else "the balances add up to %d" % total

def audit_replays(seen):
    entries = seen["get_audit"][0]["entries"]
    if len(entries) == 100:  # There may be a second page. invariants.sql replays the whole log.
        return None
    balances, seats = start().balances, {}
    for entry in entries:
        paid = {"purchase": 1, "refund": -1}.get(entry["kind"], 0) * entry["amount_cents"]
        balances[entry["account"]] = balances.get(entry["account"], 0) - paid
        balances["organizer"] += paid
        active = entry["kind"] == "hold" and seen["get_clock"][0]["now_ms"] < entry["at_ms"] + HOLD_MS
        seats[entry["seat"]] = "held" if active else "sold" if entry["kind"] == "purchase" else "free"
    for account in seen["get_account"]:
        if account["balance_cents"] != balances.get(account["account"]):
            return "the log leaves %s with %s, but the app says %d" % (account["account"], balances.get(account["account"]), account["balance_cents"])
    for seat in seen["list_seats"][0]["seats"]:
        if seat["status"] != seats.get(seat["seat"], "free"):
            return "the log leaves %s %s, but the app says %s" % (seat["seat"], seats.get(seat["seat"], "free"), seat["status"])
    return None

invariant("MONEY-CONSERVED", "the balances add up to what they did after the reset", money_is_conserved)
invariant("AUDIT-REPLAY", "a replay of the audit log gives the present balances and seats", audit_replays)

# No walk of the planner writes enough to fill a page of the log.
scenario("the audit log has a second page", [
    one
    for n in range(1, 103, 2)
    for one in [step(hold, who = "c1", seat = "A1"), step(release, who = "c1", hold_id = made("hold", n))]
] + [step(get_audit, who = "organizer"), step(get_audit, who = "organizer", after = made("seq", 100))])

relation(
    "REFUND-EXACT",
    "a purchase and its refund leave seats and balances as a released hold does",
    [
        step(hold, who = "c1", seat = "A1"),
        step(purchase, who = "c1", hold_id = made("hold", 1), idempotency_key = "k"),
        step(refund, who = "c1", ticket_id = made("ticket", 2)),
    ],
    [step(hold, who = "c1", seat = "A1"), step(release, who = "c1", hold_id = made("hold", 1))],
    reads = [list_seats, get_account],
)
