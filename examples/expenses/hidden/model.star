# The model of expenses: the rules of public/README.md, as functions of a state.
# Each operation tries its refusals in the contract's order, and changes the state only after the last.

load("blindgate", "patch", "pick", "recall", "remember", "sort_by", "sum", "where")

def start():
    # The first four map ids to rows, oldest first. A removed member and a deleted expense leave their tables.
    return record(users = {}, groups = {}, members = {}, expenses = {}, keys = {}, recorded = 0)

def guard(name, who):
    if name not in ["sign_up", "log_in"] and who in [None, "<stranger>"]:
        return expect("ACCOUNTS", 401, {"error": "unauthorized"})

def not_found():
    return expect("GROUP-PRIVATE", 404, {"error": "not_found"})

def forbidden():
    return expect("ROLES", 403, {"error": "forbidden"})

def find(rows, **fields):
    found = where(rows, **fields)
    return found[0] if found else None

def membership(s, user_id, group_id):
    return find(s.members, user_id = user_id, group_id = group_id)

# Users

def account(user):
    return {"id": user.id, "email": user.email, "name": user.name, "token": token_of(user.id)}

def sign_up(s, email, password, name):
    if find(s.users, email = email.lower()):
        return expect("ACCOUNTS", 409, {"error": "email_taken"})
    id = fresh("user")
    s.users[id] = record(id = id, email = email.lower(), password = password, name = name)
    return expect("ACCOUNTS", 201, account(s.users[id]))

def log_in(s, email, password):
    user = find(s.users, email = email.lower())
    if not user or user.password != password:
        return expect("ACCOUNTS", 401, {"error": "bad_credentials"})
    return expect("ACCOUNTS", 201, account(user))

# Groups and members

def join(s, user_id, group_id, role):
    id = fresh("member")
    s.members[id] = record(id = id, user_id = user_id, group_id = group_id, role = role)
    return s.members[id]

def show_group(group, me):
    return {"id": group.id, "name": group.name, "currency": group.currency, "member_id": me.id, "role": me.role}

def show_member(s, member):
    return {"id": member.id, "user_id": member.user_id, "name": s.users[member.user_id].name, "role": member.role}

def manages(me, role):
    """Whether `me` may add or remove someone with this role."""
    return me.role == "owner" or (me.role == "admin" and role == "member")

def is_last_owner(s, member):
    return member.role == "owner" and len(where(s.members, group_id = member.group_id, role = "owner")) == 1

def create_group(s, who, name, currency):
    id = fresh("group")
    s.groups[id] = record(id = id, name = name, currency = currency or "EUR")
    return expect("MEMBERS", 201, show_group(s.groups[id], join(s, who, id, "owner")))

def list_groups(s, who):
    mine = {me.group_id: me for me in where(s.members, user_id = who)}
    return expect("MEMBERS", 200, {"items": [show_group(s.groups[id], mine[id]) for id in s.groups if id in mine]})

def add_member(s, who, group_id, user_id, role):
    me = membership(s, who, group_id)
    role = role or "member"
    if not me:
        return not_found()
    if not manages(me, role):
        return forbidden()
    if user_id not in s.users:
        return expect("MEMBERS", 400, {"error": "unknown_user"})
    if membership(s, user_id, group_id):
        return expect("MEMBERS", 409, {"error": "already_member"})
    return expect("MEMBERS", 201, show_member(s, join(s, user_id, group_id, role)))

def list_members(s, who, group_id):
    if not membership(s, who, group_id):
        return not_found()
    return expect("MEMBERS", 200, {"items": [show_member(s, it) for it in where(s.members, group_id = group_id)]})

def change_role(s, who, group_id, member_id, role):
    me = membership(s, who, group_id)
    member = find(s.members, id = member_id, group_id = group_id)
    if not me or not member:
        return not_found()
    if me.role != "owner":
        return forbidden()
    if role != "owner" and is_last_owner(s, member):
        return expect("MEMBERS", 409, {"error": "last_owner"})
    member.role = role
    return expect("MEMBERS", 200, show_member(s, member))

def remove_member(s, who, group_id, member_id):
    me = membership(s, who, group_id)
    member = find(s.members, id = member_id, group_id = group_id)
    if not me or not member:
        return not_found()
    if member.id != me.id and not manages(me, member.role):
        return forbidden()
    if is_last_owner(s, member):
        return expect("MEMBERS", 409, {"error": "last_owner"})
    if any([it.payer_id == member_id or has_share(it, member_id) for it in s.expenses.values()]):
        return expect("MEMBERS", 409, {"error": "member_in_use"})
    s.members.pop(member_id)
    return expect("MEMBERS", 204)

# Expenses

def split(expense):
    """The shares with their cents: each is rounded down, and the largest remainders get what is left."""
    total = sum(expense.shares, "weight")
    exact = [expense.amount_cents * share["weight"] for share in expense.shares]
    cents = [it // total for it in exact]
    by_remainder = sorted(range(len(exact)), key = lambda i: -(exact[i] % total))  # ties keep their order
    for i in by_remainder[:expense.amount_cents - sum(cents)]:
        cents[i] += 1
    return [dict(share, amount_cents = it) for share, it in zip(expense.shares, cents)]

def show_expense(expense):
    body = pick(expense, "id", "group_id", "description", "amount_cents", "spent_on", "payer_id", "category", "note",
                "created_by", "created_at")
    return dict(body, shares = split(expense))

def has_share(expense, member_id):
    return member_id in [share["member_id"] for share in expense.shares]

def has_duplicate(shares):
    return len({share["member_id"]: True for share in shares}) != len(shares)

def names_outsider(s, group_id, payer_id, shares):
    named = [payer_id] + [share["member_id"] for share in shares]
    return not all([find(s.members, id = id, group_id = group_id) for id in named])

def may_edit(me, expense):
    return me.role != "member" or expense.created_by == me.id

def create_expense(s, who, group_id, idempotency_key, description, amount_cents, spent_on, payer_id, shares, category,
                   note):
    me = membership(s, who, group_id)
    if not me:
        return not_found()
    request = dict(description = description, amount_cents = amount_cents, spent_on = spent_on, payer_id = payer_id,
                   shares = shares, category = category or None, note = None if note == null() else note)
    key = (who, group_id, idempotency_key)  # the user's, so it outlasts a membership
    earlier = recall(s.keys, key, request)
    if earlier and earlier.same:
        return expect("IDEMPOTENT", 201, earlier.answer)
    if earlier:
        return expect("IDEMPOTENT", 409, {"error": "key_reused"})
    if has_duplicate(shares):
        return expect("EXPENSES", 400, {"error": "duplicate_member"})
    if names_outsider(s, group_id, payer_id, shares):
        return expect("EXPENSES", 400, {"error": "unknown_member"})
    id = fresh("expense")
    s.recorded += 1
    s.expenses[id] = record(id = id, group_id = group_id, number = s.recorded, created_by = me.id,
                            created_at = fresh("time", unique = False), **request)
    answer = show_expense(s.expenses[id])
    if idempotency_key:
        remember(s.keys, key, request, answer)
    return expect("EXPENSES", 201, answer)

def get_expense(s, who, group_id, expense_id):
    expense = find(s.expenses, id = expense_id, group_id = group_id)
    if not membership(s, who, group_id) or not expense:
        return not_found()
    return expect("READS-CURRENT", 200, show_expense(expense))

def update_expense(s, who, group_id, expense_id, description, amount_cents, spent_on, payer_id, shares, category, note):
    me = membership(s, who, group_id)
    expense = find(s.expenses, id = expense_id, group_id = group_id)
    if not me or not expense:
        return not_found()
    if not may_edit(me, expense):
        return forbidden()
    if shares and has_duplicate(shares):
        return expect("EDITS", 400, {"error": "duplicate_member"})
    if names_outsider(s, group_id, payer_id or expense.payer_id, shares or expense.shares):
        return expect("EDITS", 400, {"error": "unknown_member"})
    patch(expense, description = description, amount_cents = amount_cents, spent_on = spent_on, payer_id = payer_id,
          shares = shares, category = category, note = note)
    return expect("EDITS", 200, show_expense(expense))

def delete_expense(s, who, group_id, expense_id):
    me = membership(s, who, group_id)
    expense = find(s.expenses, id = expense_id, group_id = group_id)
    if not me or not expense:
        return not_found()
    if not may_edit(me, expense):
        return forbidden()
    s.expenses.pop(expense_id)
    return expect("EDITS", 204)

# The list and the balances

BAD_CURSOR = "not a cursor!"

def fold(words):
    """Lower case for A to Z, and for no other letter."""
    return "".join([c.lower() if c in "ABCDEFGHIJKLMNOPQRSTUVWXYZ" else c for c in words.elems()])

def place(expense):
    """What a cursor stands for. The list runs from the greatest place to the least."""
    return [expense.spent_on, expense.number]

def list_expenses(s, who, group_id, q, category, payer_id, participant_id, since, until, limit, cursor):
    if not membership(s, who, group_id):
        return not_found()
    if cursor == BAD_CURSOR:
        return expect("LISTING", 400, {"error": "invalid_cursor"})
    rows = where(s.expenses, group_id = group_id, category = category, payer_id = payer_id)
    rest = [
        it for it in sort_by(rows, "-spent_on", "-number")
        if not q or fold(q) in fold(it.description)
        if not participant_id or has_share(it, participant_id)
        if not since or it.spent_on >= since
        if not until or it.spent_on <= until
        if not cursor or place(it) < cursor
    ]
    items = rest[:limit or 20]
    more = cursor_at(place(items[-1])) if len(rest) > len(items) else None
    return expect("LISTING", 200, {"items": [show_expense(it) for it in items], "next_cursor": more})

def get_balances(s, who, group_id):
    if not membership(s, who, group_id):
        return not_found()
    expenses = where(s.expenses, group_id = group_id)
    shares = [share for it in expenses for share in split(it)]
    rows = []
    for member in where(s.members, group_id = group_id):
        paid = sum(where(expenses, payer_id = member.id), "amount_cents")
        owed = sum(where(shares, member_id = member.id), "amount_cents")
        rows.append({"member_id": member.id, "paid_cents": paid, "owed_cents": owed, "balance_cents": paid - owed})
    total = sum(expenses, "amount_cents")
    return expect("BALANCES", 200, {"currency": s.groups[group_id].currency, "total_cents": total, "balances": rows})

# What the planner may send. An argument that is not named here takes its values from openapi.yaml.

USER, GROUP, MEMBER, EXPENSE = ref("user"), ref("group"), ref("member"), ref("expense")
SHARES = list_of({"member_id": MEMBER, "weight": from_schema()})

# Letter case is ignored in an address, and counts in a password and a key. A search ignores it only from A to Z.
EMAILS = [from_schema(), "ada@example.org", "Ada@Example.ORG"]
PASSWORDS = [from_schema(), "open sesame", "Open Sesame"]
KEYS = [None, "key", "KEY"]
DESCRIPTIONS = [from_schema(), " Café ", "CAFÉ 50%"]
SEARCHES = [from_schema(), "aF", "é", "%", "_"]
NOTES = [from_schema(), ""]  # an empty note is not null
DAYS = [from_schema(), "0001-01-01", "9999-12-31"]

operation(sign_up, email = EMAILS, password = PASSWORDS)
operation(log_in, email = EMAILS, password = PASSWORDS)
operation(create_group, who = USER)
operation(list_groups, who = USER)
operation(add_member, who = USER, group_id = GROUP, user_id = USER)
operation(list_members, who = USER, group_id = GROUP)
operation(change_role, who = USER, group_id = GROUP, member_id = MEMBER)
operation(remove_member, who = USER, group_id = GROUP, member_id = MEMBER)
operation(create_expense, who = USER, group_id = GROUP, idempotency_key = KEYS, description = DESCRIPTIONS,
          spent_on = DAYS, payer_id = MEMBER, shares = SHARES, note = NOTES)
operation(get_expense, who = USER, group_id = GROUP, expense_id = EXPENSE)
operation(update_expense, who = USER, group_id = GROUP, expense_id = EXPENSE, payer_id = [None, MEMBER],
          shares = [None, SHARES], note = NOTES)
operation(delete_expense, who = USER, group_id = GROUP, expense_id = EXPENSE)
operation(list_expenses, who = USER, group_id = GROUP, q = SEARCHES, payer_id = [None, MEMBER],
          participant_id = [None, MEMBER], cursor = [cursors(), BAD_CURSOR])
operation(get_balances, who = USER, group_id = GROUP)

ADA, BOB, TRIP = made("user", 1), made("user", 2), made("group", 3)
ADD_BOB = step(add_member, who = ADA, group_id = TRIP, user_id = BOB)
LUNCH = step(create_expense, who = BOB, group_id = TRIP, idempotency_key = "key", description = "Lunch",
             amount_cents = 100, spent_on = "2030-01-02", payer_id = made("member", 3),
             shares = [{"member_id": made("member", 3), "weight": 1}])

scenario("a user who leaves and comes back keeps their keys, but may not edit what they recorded", [
    step(sign_up, email = "ada@example.org"),
    step(sign_up, email = "bob@example.org"),
    step(create_group, who = ADA),
    ADD_BOB, LUNCH,
    step(remove_member, who = BOB, group_id = TRIP, member_id = made("member", 4)),
    ADD_BOB, LUNCH,
    step(delete_expense, who = BOB, group_id = TRIP, expense_id = made("expense", 5)),
])
