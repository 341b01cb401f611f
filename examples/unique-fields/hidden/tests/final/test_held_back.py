import pytest
from tinydb import where
from tinydb.operations import set as set_field
from unique_fields import DuplicateKeyError


def test_every_way_to_update_many(table, values):
    same = {"name": values[3]}
    for write in (
        lambda: table.update(same),
        lambda: table.update(set_field("name", values[3]), doc_ids=[1, 2]),
        lambda: table.upsert(same, where("team") == 1),
        lambda: table.update_multiple([(same, where("email") == it) for it in values[:2]]),
    ):
        with pytest.raises(DuplicateKeyError):
            write()


def test_swap(table, values):
    other = {values[0]: values[1], values[1]: values[0]}
    table.update(lambda document: document.update(email=other[document["email"]]))
    assert [document["email"] for document in table] == [values[1], values[0]]


def test_nested_change_is_undone(table, values):
    def spoil(document):
        document["tags"].append("spoilt")
        document["email"] = values[0]

    added = table.insert({"email": values[2], "tags": []})
    with pytest.raises(DuplicateKeyError):
        table.update(spoil, doc_ids=[added])
    assert table.get(doc_id=added) == {"email": values[2], "tags": []}
