"""Passwords and bearer tokens."""

import hashlib
import hmac
import secrets
from functools import cache
from threading import Lock
from typing import Annotated
from uuid import UUID

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import Connection, select
from sqlalchemy.orm import Session

from .database import engine, reading
from .errors import Refusal
from .settings import BROKEN, PASSWORD_ITERATIONS
from .tables import Token

bearer = HTTPBearer(scheme_name="bearer", auto_error=False)

_tokens: dict[str, UUID] = {}
_connection_lock = Lock()


def _stretch(password: str, salt: str, iterations: int) -> str:
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt.encode(), iterations).hex()


def hash_password(password: str) -> str:
    salt = secrets.token_hex(16)
    return f"{PASSWORD_ITERATIONS}${salt}${_stretch(password, salt, PASSWORD_ITERATIONS)}"


def password_matches(password: str, stored: str) -> bool:
    iterations, salt, expected = stored.split("$")
    return hmac.compare_digest(_stretch(password, salt, int(iterations)), expected)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def issue_token(db: Session, user_id: UUID) -> str:
    token = secrets.token_urlsafe(32)
    if BROKEN == "tokens_in_memory":
        _tokens[token] = user_id
    else:
        db.add(Token(digest=_digest(token), user_id=user_id))
    return token


@cache
def _shared_connection() -> Connection:
    return engine.connect().execution_options(isolation_level="AUTOCOMMIT")


def _holder(token: str) -> UUID | None:
    query = select(Token.user_id).where(Token.digest == _digest(token))
    if BROKEN == "tokens_in_memory":
        return _tokens.get(token)
    if BROKEN == "never_reconnects":
        with _connection_lock:
            return _shared_connection().scalar(query)
    with reading() as db:
        return db.scalar(query)


def current_user(
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
) -> UUID:
    user_id = _holder(credentials.credentials) if credentials else None
    if user_id is None:
        raise Refusal(401, "unauthorized", "A valid bearer token is required.")
    return user_id


Caller = Annotated[UUID, Depends(current_user)]
