"""etcd's keys and values. Both travel in base64, and a field that is zero or empty is left out."""

KEYS = ["YQ==", "Yg==", "Yw=="]  # a, b and c, in order
VALUES = ["MQ==", "Mg=="]
ALL_AFTER = "AA=="

def start():
    return {}

def within(s, key, range_end):
    if not range_end:
        return [key] if key in s else []
    end = len(KEYS) if range_end == ALL_AFTER else KEYS.index(range_end)
    return [it for it in KEYS[KEYS.index(key):end] if it in s]

def shown(s, key):
    it = s[key]
    return {"key": key, "value": it.value, "version": str(it.version), "create_revision": it.created, "mod_revision": it.modified}

def count(keys):
    return str(len(keys)) if keys else absent()

def store(s, key, value):
    revision = fresh("revision")
    old = s.get(key, record(version = 0, created = revision))
    s[key] = record(value = value, version = old.version + 1, created = old.created, modified = revision)
    return {"revision": revision}

def put(s, key, value, prev_kv):
    before = shown(s, key) if prev_kv and key in s else absent()
    return expect("PUT", 200, {"header": store(s, key, value), "prev_kv": before})

def get_range(s, key, range_end):
    keys = within(s, key, range_end)
    return expect("RANGE", 200, {"kvs": [shown(s, it) for it in keys] or absent(), "count": count(keys)})

def delete_range(s, key, range_end):
    keys = within(s, key, range_end)
    for it in keys:
        s.pop(it)
    return expect("DELETE", 200, {"deleted": count(keys)})

def holds(s, test):
    if test["target"] == "VERSION":
        return test["key"] not in s
    return test["key"] in s and s[test["key"]].value == test["value"]

def txn(s, compare, success):
    [test], [write] = compare, success
    if not holds(s, test):
        return expect("SWAP", 200, {"succeeded": absent()})
    new = write["request_put"]
    return expect("SWAP", 200, {"succeeded": True, "header": store(s, new["key"], new["value"])})

ENDS = [None, KEYS[2], ALL_AFTER]
IS_NEW = [[{"key": key, "target": "VERSION", "result": "EQUAL", "version": "0"}] for key in KEYS[:2]]
HAS = [[{"key": key, "target": "VALUE", "result": "EQUAL", "value": value}] for key in KEYS[:2] for value in VALUES]
PUTS = [[{"request_put": {"key": key, "value": value}}] for key in KEYS[:2] for value in VALUES]

operation(put, key = KEYS, value = VALUES, prev_kv = [None, True])
operation(get_range, key = KEYS, range_end = ENDS)
operation(delete_range, key = KEYS, range_end = ENDS)
operation(txn, compare = IS_NEW + HAS, success = PUTS)
