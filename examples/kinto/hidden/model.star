"""Records in one Kinto collection, in which anyone who logs in may create one."""

USERS = ["ann", "bob"]
IDS = ["x", "y", "z"]
SHARED = {"read": ["system.Authenticated"]}
REFUSED = one_of(403, 404)

def start():
    return {}

def guard(name, who):
    if who == None:
        return expect("LOGIN", 401)
    return None

def may_read(it, who):
    return it.owner == who or it.shared

def shown(s, id):
    return {"id": id, "n": s[id].n}

def put_record(s, who, id, data, permissions, if_match, if_none_match):
    old = s.get(id)
    if old and if_none_match:
        if may_read(old, who):
            return expect("ETAGS", 412)
        return expect("NO-LEAK", one_of(403, 412), {"details": absent()})
    if old and old.owner != who:
        return expect("PERMISSIONS", 403)
    if if_match and not (old and old.etag == if_match):
        return expect("ETAGS", 412)
    shared = permissions == SHARED if permissions else bool(old and old.shared)
    s[id] = record(n = data["n"], owner = who, shared = shared, etag = fresh("etag"))
    return expect("RECORDS", 200 if old else 201, {"data": shown(s, id)}, headers = {"ETag": s[id].etag})

def delete_record(s, who, id, if_match):
    if id not in s or s[id].owner != who:
        return expect("PERMISSIONS", REFUSED)
    if if_match and s[id].etag != if_match:
        return expect("ETAGS", 412)
    s.pop(id)
    return expect("RECORDS", 200, {"data": {"id": id, "deleted": True}})

def get_record(s, who, id):
    if id not in s or not may_read(s[id], who):
        return expect("PERMISSIONS", REFUSED)
    return expect("RECORDS", 200, {"data": shown(s, id)}, headers = {"ETag": s[id].etag})

def list_records(s, who):
    return expect("RECORDS", 200, {"data": unordered([shown(s, id) for id in s if may_read(s[id], who)])})

ETAG = [None, ref("etag", unknown = False)]

operation(put_record, who = USERS, id = IDS, data = [{"n": 1}, {"n": 2}], permissions = [None, SHARED, {"read": []}], if_match = ETAG, if_none_match = [None])
operation(delete_record, who = USERS, id = IDS, if_match = ETAG)
operation(get_record, who = USERS, id = IDS)
operation(list_records, who = USERS)

[
    scenario("%s creates a record that is there" % who, [
        step(put_record, who = "ann", id = "x", data = {"n": 1}, if_none_match = "*"),
        step(put_record, who = who, id = "x", data = {"n": 2}, if_none_match = "*"),
    ])
    for who in USERS
]
