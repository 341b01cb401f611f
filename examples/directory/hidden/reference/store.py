"""The directory's rules, and its SQLite database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum, auto
from pathlib import Path
from typing import TypedDict


class Defect(StrEnum):
    """The faults that BROKEN switches on, one at a time."""

    NEVER_READY = auto()  # the schema has a typo, so the process exits at start-up
    BULK_SAME_EMAIL = auto()  # update_team gives several users one address
    CASE_SENSITIVE_EMAIL = auto()  # an address is looked up before it is put in lower case
    CREATE_DROPS_TEAM = auto()  # a new user is stored in a default team
    UPDATE_IGNORES_TEAM = auto()  # update_user leaves the team as it was
    DELETE_KEEPS_EMAIL = auto()  # a deleted user's address stays taken
    LIST_IGNORES_FILTER = auto()  # list_users returns every team
    CREATE_RACE = auto()  # the address is checked before the transaction that inserts it
    LOST_ON_RESTART = auto()  # the data lasts only as long as the process
    NULL_CRASHES = auto()  # a null address gives 500
    ID_AS_STRING = auto()  # get_user returns the id as a string


class RefusedError(Exception):
    """Ends a request with a 4xx, and rolls its transaction back."""

    def __init__(self, status: int, code: str) -> None:
        super().__init__(code)
        self.status = status
        self.code = code


class User(TypedDict):
    id: int
    email: str
    team: str


# No index enforces that addresses are unique: it would hide the defects. A deleted user keeps its
# row, so that its id is never given out again.
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS users (
    id INTEGER PRIMARY KEY,
    org TEXT NOT NULL,
    email TEXT NOT NULL,
    team TEXT NOT NULL,
    deleted INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS users_by_email ON users (org, email);
"""


class Store:
    """Safe to share between threads. Addresses may come in any case."""

    def __init__(self, folder: Path, defect: Defect | None) -> None:
        self.defect = defect
        path = ":memory:" if defect is Defect.LOST_ON_RESTART else folder / "directory.sqlite"
        self._path = path
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.executescript(SCHEMA)
        # A commit has reached the kernel when it returns, and that is enough to survive SIGKILL.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if defect is Defect.NEVER_READY:
            self._db.execute("CREATE INDEX users_by_team ON user (org, team)")

    def create_user(self, org: str, email: str, team: str) -> User:
        if self.defect is Defect.CREATE_RACE:
            with closing(sqlite3.connect(self._path)) as reader:
                self._require_free(reader, org, email, None)
        with self._transaction():
            if self.defect is not Defect.CREATE_RACE:
                self._require_free(self._db, org, email, None)
            stored_team = "general" if self.defect is Defect.CREATE_DROPS_TEAM else team
            [(user_id,)] = self._db.execute(
                "INSERT INTO users (org, email, team) VALUES (?, ?, ?) RETURNING id",
                (org, email.lower(), stored_team),
            )
            return User(id=user_id, email=email.lower(), team=team)

    def get_user(self, org: str, user_id: int) -> User:
        with self._transaction():
            return self._user(org, user_id)

    def list_users(self, org: str, team: str | None) -> list[User]:
        with self._transaction():
            return self._users(org, None if self.defect is Defect.LIST_IGNORES_FILTER else team)

    def update_user(self, org: str, user_id: int, email: str | None, team: str | None) -> User:
        with self._transaction():
            self._user(org, user_id)
            if email is not None:
                self._require_free(self._db, org, email, user_id)
            self._update(
                user_id, email, None if self.defect is Defect.UPDATE_IGNORES_TEAM else team
            )
            return self._user(org, user_id)

    def update_team(self, org: str, team: str, email: str | None, new_team: str | None) -> int:
        with self._transaction():
            members = self._users(org, team)
            if email is not None:
                if len(members) > 1 and self.defect is not Defect.BULK_SAME_EMAIL:
                    raise RefusedError(409, "email_taken")
                for member in members:
                    self._require_free(self._db, org, email, member["id"])
            for member in members:
                self._update(member["id"], email, new_team)
            return len(members)

    def delete_user(self, org: str, user_id: int) -> None:
        with self._transaction():
            self._user(org, user_id)
            self._db.execute("UPDATE users SET deleted = 1 WHERE id = ?", (user_id,))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        # SQLite has one writer at a time anyway, and waits for its own lock by sleeping.
        with self._lock, self._db:
            self._db.execute("BEGIN")
            yield

    def _user(self, org: str, user_id: int) -> User:
        row = self._db.execute(
            "SELECT email, team FROM users WHERE id = ? AND org = ? AND NOT deleted", (user_id, org)
        ).fetchone()
        if row is None:
            raise RefusedError(404, "unknown_user")
        return User(id=user_id, email=row[0], team=row[1])

    def _users(self, org: str, team: str | None) -> list[User]:
        rows = self._db.execute(
            "SELECT id, email, team FROM users"
            " WHERE org = ? AND team = coalesce(?, team) AND NOT deleted",
            (org, team),
        )
        return [User(id=row[0], email=row[1], team=row[2]) for row in rows]

    def _require_free(
        self, db: sqlite3.Connection, org: str, email: str, claimant: int | None
    ) -> None:
        wanted = email if self.defect is Defect.CASE_SENSITIVE_EMAIL else email.lower()
        rows = db.execute(
            "SELECT deleted FROM users WHERE org = ? AND email = ? AND id IS NOT ?",
            (org, wanted, claimant),
        ).fetchall()
        if any(not deleted or self.defect is Defect.DELETE_KEEPS_EMAIL for (deleted,) in rows):
            raise RefusedError(409, "email_taken")

    def _update(self, user_id: int, email: str | None, team: str | None) -> None:
        self._db.execute(
            "UPDATE users SET email = coalesce(lower(?), email), team = coalesce(?, team)"
            " WHERE id = ?",
            (email, team, user_id),
        )
