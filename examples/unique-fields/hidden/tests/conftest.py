import os
import random
import sys

import pytest
from tinydb.storages import MemoryStorage

# Last on the path, so that no file of the candidate's can stand in for a library.
sys.path.append(os.environ["APP"])


@pytest.fixture(params=["memory", "file"])
def db(request, tmp_path):
    from unique_fields import UniqueDB

    in_memory = request.param == "memory"
    with UniqueDB(storage=MemoryStorage) if in_memory else UniqueDB(tmp_path / "db.json") as opened:
        yield opened


@pytest.fixture
def values():
    """Four different values, which each seed draws anew."""
    return [f"v{number}" for number in random.Random(os.environ["SEED"]).sample(range(10**6), 4)]


@pytest.fixture
def table(db, values):
    """Two documents of one team, with the first two values."""
    users = db.table("users", unique=["email", "name"])
    users.insert_multiple({"email": value, "team": 1} for value in values[:2])
    return users
