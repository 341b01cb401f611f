"""Connections and sessions.

A handler opens and closes its session itself. A session in a dependency would keep its connection
while it waits for a thread, and under load all threads could be waiting for connections.
"""

import logging
import sqlite3
import time

from sqlalchemy import Connection, create_engine, event, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import sessionmaker

from .settings import BROKEN, DATABASE_URL
from .tables import Base

log = logging.getLogger(__name__)

CONNECT_ARGS: dict[str, dict[str, object]] = {
    "postgresql": {"connect_timeout": 3, "options": "-c timezone=UTC", "client_encoding": "utf8"},
    "mysql": {"connect_timeout": 3, "charset": "utf8mb4"},
    # The driver begins no transaction of its own, so that `begin` below can.
    "sqlite": {"timeout": 8, "isolation_level": None},
}
backend = DATABASE_URL.get_backend_name()

engine = create_engine(
    DATABASE_URL,
    pool_pre_ping=True,
    pool_size=10,
    max_overflow=30,
    connect_args=CONNECT_ARGS[backend],
    isolation_level=None if backend == "sqlite" else "READ COMMITTED",
)

if backend == "sqlite":
    reader = engine.execution_options(only_reads=True)

    @event.listens_for(engine, "first_connect")
    def use_a_log(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        """SQLite locks no rows, so a write takes the whole file before it reads."""
        only_reads = connection.get_execution_options().get("only_reads")
        connection.exec_driver_sql("BEGIN" if only_reads else "BEGIN IMMEDIATE")
else:
    reader = engine.execution_options(isolation_level="REPEATABLE READ")

# A write commits once, before it answers. To leave the session without a commit rolls back.
writing = sessionmaker(engine, expire_on_commit=False)

# All the queries of one read see the same state.
reading = sessionmaker(reader)


def create_tables() -> None:
    """Waits for the database, and creates the tables that it lacks."""
    while True:
        try:
            with engine.begin() as connection:
                if BROKEN == "needs_superuser":
                    connection.execute(text("ALTER ROLE expenses SET log_statement = 'ddl'"))
                if BROKEN == "start_drops_tables":
                    Base.metadata.drop_all(connection)
                Base.metadata.create_all(connection)
            return
        except OperationalError as error:
            log.info("Waiting for the database: %s", error.orig)
            time.sleep(0.1)
