"""Settings, from the environment."""

import os

from sqlalchemy import URL, make_url

_POSTGRESQL = URL.create(
    "postgresql+psycopg",
    username="expenses",
    password=os.environ.get("DB_PASSWORD"),
    host=os.environ.get("DB_HOST", "127.0.0.1"),
    port=int(os.environ.get("DB_PORT", "5432")),
    database="expenses",
)

# PostgreSQL, MySQL, MariaDB or SQLite.
DATABASE_URL = make_url(os.environ.get("DATABASE_URL") or _POSTGRESQL)

# The default suits development. A public deployment needs several hundred thousand.
PASSWORD_ITERATIONS = int(os.environ.get("PASSWORD_ITERATIONS", "1000"))

# The name of one planted defect, if any.
BROKEN = os.environ.get("BROKEN", "")
