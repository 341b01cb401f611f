"""What most models need. A row is a record or a dict. docs/model.md describes each function."""

def _field(row, name):
    return row[name] if type(row) == "dict" else getattr(row, name)

def _set(row, name, value):
    if type(row) == "dict":
        row[name] = value
    else:
        _assign(row, name, value)

def _rows(rows):
    return rows.values() if type(rows) == "dict" else rows

def sum(items, of = None):
    total = 0
    for item in _rows(items):
        total += _field(item, of) if of else item
    return total

def sort_by(rows, *keys):
    rows = list(_rows(rows))
    for key in reversed(keys):
        # Turning the list round twice keeps equal rows in their order.
        name, turn = key.lstrip("-"), reversed if key.startswith("-") else list
        rows = turn(sorted(turn(rows), key = lambda row: _field(row, name)))
    return rows

def where(rows, **fields):
    rows = list(_rows(rows))
    for name, value in fields.items():
        if value != None:
            rows = [row for row in rows if _field(row, name) == (None if value == null() else value)]
    return rows

def page(rows, offset, limit):
    start = min(offset or 0, len(rows))
    return rows[start:min(start + limit, len(rows))]

def copy(value):
    if type(value) in ["list", "tuple"]:
        items = [copy(item) for item in value]
        return items if type(value) == "list" else tuple(items)
    if type(value) == "dict":
        return {key: copy(item) for key, item in value.items()}
    if type(value) == "record":
        return record(**{name: copy(getattr(value, name)) for name in dir(value)})
    return value

def pick(row, *names):
    return {name: copy(_field(row, name)) for name in names}

def patch(row, **fields):
    for name, value in fields.items():
        if value != None:
            _set(row, name, None if value == null() else copy(value))

def merge_patch(target, changes):
    if type(changes) != "dict":
        return copy(changes)
    merged = copy(target) if type(target) == "dict" else {}
    for name, value in changes.items():
        if value in [None, null()]:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged

def remember(keys, key, request, answer):
    keys[key] = record(request = copy(request), answer = copy(answer))
    return answer

def recall(keys, key, request):
    if key not in keys:
        return None
    return record(same = keys[key].request == request, answer = copy(keys[key].answer))

def owned(rows, id, who, by = "owner"):
    if id not in rows:
        return None
    return rows[id] if _field(rows[id], by) == who else None
