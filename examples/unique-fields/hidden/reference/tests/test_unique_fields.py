import pytest
from tinydb import where
from tinydb.storages import MemoryStorage
from unique_fields import DuplicateKeyError, UniqueDB


@pytest.fixture
def users():
    table = UniqueDB(storage=MemoryStorage).table("users", unique=["email"])
    table.insert_multiple([{"email": "a"}, {"email": "b"}])
    return table


def test_a_taken_value_cannot_be_inserted(users):
    with pytest.raises(DuplicateKeyError):
        users.insert({"email": "a"})
    assert len(users) == 2


def test_an_update_cannot_take_a_taken_value(users):
    with pytest.raises(DuplicateKeyError):
        users.update({"email": "a"}, where("email") == "b")


def test_the_field_may_be_left_out(users):
    users.insert_multiple([{}, {}])
    assert len(users) == 4
