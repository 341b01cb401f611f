"""Keys that make it safe to send a new expense twice. The caller holds the group's lock."""

import hashlib
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from .errors import Refusal
from .schemas import ExpenseCreate, ExpenseOut
from .settings import BROKEN
from .tables import Expense, IdempotencyKey, Member

_keys: dict[tuple[int, UUID, str], IdempotencyKey] = {}


def _fingerprint(body: ExpenseCreate) -> str:
    left_out = {"shares"} if BROKEN == "key_ignores_shares" else None
    return hashlib.sha256(body.model_dump_json(exclude=left_out).encode()).hexdigest()


def recall(db: Session, me: Member, key: str, body: ExpenseCreate) -> ExpenseOut | None:
    """The first answer to this key, if there was one."""
    query = select(IdempotencyKey).where(IdempotencyKey.key == key)
    if BROKEN != "key_shared_by_groups":
        query = query.where(IdempotencyKey.group_id == me.group_id)
    if BROKEN != "key_shared_by_users":
        query = query.where(IdempotencyKey.user_id == me.user_id)
    used = db.scalar(query)
    if BROKEN == "keys_in_memory":
        used = _keys.get((me.group_id, me.user_id, key))
    if used is None:
        return None
    if used.fingerprint != _fingerprint(body) and BROKEN != "key_not_compared":
        raise Refusal(409, "key_reused", "This key was used for another request.")
    if BROKEN == "replay_reads_again":
        return ExpenseOut.model_validate(db.get_one(Expense, used.answer["id"]))
    return ExpenseOut.model_validate(used.answer)


def remember(db: Session, me: Member, key: str, body: ExpenseCreate, answer: ExpenseOut) -> None:
    used = IdempotencyKey(
        group_id=me.group_id,
        user_id=me.user_id,
        key=key,
        fingerprint=_fingerprint(body),
        answer=answer.model_dump(mode="json"),
    )
    if BROKEN == "keys_in_memory":
        _keys[me.group_id, me.user_id, key] = used
    else:
        db.add(used)
