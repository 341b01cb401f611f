"""Connections and sessions.

A handler opens and closes its session itself. A session in a dependency would keep its connection
while it waits for a thread, and under load all threads could be waiting for connections.
"""

import logging
import time

from sqlalchemy import create_engine, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import sessionmaker

from .settings import BROKEN, DATABASE_URL
from .tables import Base

log = logging.getLogger(__name__)

engine = create_engine(
    DATABASE_URL,
    pool_pre_ping=True,
    pool_size=10,
    max_overflow=30,
    connect_args={"connect_timeout": 3, "options": "-c timezone=UTC", "client_encoding": "utf8"},
)

# A write commits once, before it answers. To leave the session without a commit rolls back.
writing = sessionmaker(engine, expire_on_commit=False)

# All the queries of one read see the same state.
reading = sessionmaker(engine.execution_options(isolation_level="REPEATABLE READ"))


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
