import pytest
from tinydb import TinyDB, where
from unique_fields import DuplicateKeyError, UniqueDB


def test_exports():
    assert issubclass(UniqueDB, TinyDB)
    assert issubclass(DuplicateKeyError, Exception)


def test_insert_taken(table, values):
    with pytest.raises(DuplicateKeyError):
        table.insert({"email": values[0], "name": values[2]})


def test_insert_twins(table, values):
    with pytest.raises(DuplicateKeyError):
        table.insert_multiple([{"name": values[2]}, {"name": values[2]}])


def test_insert_free(table, values):
    table.remove(where("email") == values[0])
    table.insert_multiple([{"email": values[0], "name": values[1]}, {"email": values[0].upper()}])
    assert len(table) == 3


def test_update_taken(table, values):
    for write in table.update, table.upsert:
        with pytest.raises(DuplicateKeyError):
            write({"email": values[0]}, where("email") == values[1])


def test_update_many(table, values):
    with pytest.raises(DuplicateKeyError):
        table.update({"email": values[2]}, where("team") == 1)


def test_update_own(table, values):
    table.update({"email": values[0], "team": 2}, where("email") == values[0])
    assert table.get(where("email") == values[0])["team"] == 2


def test_refusal_changes_nothing(table, values):
    before = [dict(document) for document in table]
    with pytest.raises(DuplicateKeyError):
        table.insert_multiple([{"email": values[2]}, {"email": values[0]}])
    with pytest.raises(DuplicateKeyError):
        table.update({"email": values[0], "team": 2}, doc_ids=[2])
    assert table.all() == before


def test_missing(table):
    table.insert_multiple([{}, {}, {"email": None}, {"email": None}])
    assert len(table) == 6


def test_empty_is_a_value(table):
    for empty in 0, "", []:
        table.insert({"email": empty})
        with pytest.raises(DuplicateKeyError):
            table.insert({"email": empty})


def test_stored_duplicates(db, values):
    db.table("old").insert_multiple([{"email": values[0]}, {"email": values[0]}])
    with pytest.raises(DuplicateKeyError):
        db.table("old", unique=["email"])


def test_stored_values(tmp_path, values):
    with TinyDB(tmp_path / "db.json") as plain:
        plain.table("old").insert({"email": values[0]})
    with UniqueDB(tmp_path / "db.json") as db:
        db.table("old", unique=["email"])
        with pytest.raises(DuplicateKeyError):
            db.table("old").insert({"email": values[0]})
