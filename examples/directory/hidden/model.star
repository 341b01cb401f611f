"""A directory of users with unique e-mail addresses, as its contract states it."""

EMAILS = ["ada@example.org", "Ada@Example.org", "bob@example.org", "cy@example.org", "a@b"]
TEAMS = ["red", "blue", "green"]

def start():
    return record(users = {}, freed = [])

def error(code):
    return {"error": code}

def is_taken(s, email, own = None):
    return any([user.email == email.lower() for user in s.users.values() if user != own])

def change(user, email, team):
    user.email = (email or user.email).lower()
    user.team = team or user.team

def health(s):
    return expect("BOOT", 200, {"status": "ok"})

def create_user(s, email, team):
    if is_taken(s, email):
        return expect("UNIQUE-EMAIL", 409, error("email_taken"))
    user = record(id = fresh("user"), email = email.lower(), team = team)
    s.users[user.id] = user
    # equivalent(in to not in): both branches answer alike; this one only names another claim
    # equivalent(condition to True): the same
    # equivalent(condition to False): the same
    if user.email in s.freed:
        return expect("DELETE", 201, user)
    return expect("CREATE", 201, user)

def update_user(s, user_id, email, team):
    user = s.users.get(user_id)
    if not user:
        return expect("UPDATE", 404, error("unknown_user"))
    if email and is_taken(s, email, user):
        return expect("UNIQUE-EMAIL", 409, error("email_taken"))
    change(user, email, team)
    return expect("UPDATE", 200, user)

def update_team(s, team, email, new_team):
    members = [user for user in s.users.values() if user.team == team]
    if email and len(members) > 1:
        return expect("UNIQUE-EMAIL", 409, error("email_taken"))
    for user in members:
        if email and is_taken(s, email, user):
            return expect("UNIQUE-EMAIL", 409, error("email_taken"))
        change(user, email, new_team)
    return expect("UPDATE", 200, {"updated": len(members)})

def delete_user(s, user_id):
    if user_id not in s.users:
        return expect("DELETE", 404, error("unknown_user"))
    s.freed.append(s.users.pop(user_id).email)
    return expect("DELETE", 204)

def get_user(s, user_id):
    if user_id not in s.users:
        return expect("READS-CURRENT", 404, error("unknown_user"))
    return expect("READS-CURRENT", 200, s.users[user_id])

def list_users(s, team):
    users = [user for user in s.users.values() if team in [None, user.team]]
    return expect("READS-CURRENT", 200, {"users": unordered(users)})

operation(health)
operation(create_user, email = EMAILS, team = TEAMS)
operation(update_user, user_id = ref("user"), email = [None] + EMAILS, team = [None] + TEAMS)
operation(update_team, team = TEAMS, email = [None] + EMAILS, new_team = [None] + TEAMS)
operation(delete_user, user_id = ref("user"))
operation(get_user, user_id = ref("user"))
operation(list_users, team = [None] + TEAMS)

def addresses_are_unique(seen):
    emails = [user["email"].lower() for user in seen["list_users"][0]["users"]]
    for index, email in enumerate(emails):
        if email in emails[:index]:
            return "several users have %s" % email
    return None

invariant("UNIQUE-EMAIL", "no two users have the same address", addresses_are_unique)
