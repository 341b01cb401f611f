"""Who is in a group."""

from uuid import UUID

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from .errors import not_found
from .settings import BROKEN
from .tables import Group, Member


def in_group(group_id: int) -> ColumnElement[bool]:
    """The condition for the present members of a group."""
    return and_(Member.group_id == group_id, Member.removed_at.is_(None))


def membership(db: Session, group_id: int, user_id: UUID, *, lock: bool = False) -> Member:
    """The caller as a member. To anyone else the group does not exist.

    Every write in a group takes the lock, so they run one at a time. The member is read after it,
    because the write before may have changed the caller's role.
    """
    if lock:
        db.execute(select(Group.id).where(Group.id == group_id).with_for_update(key_share=True))
    present = (
        Member.group_id == group_id if BROKEN == "removed_keeps_access" else in_group(group_id)
    )
    member = db.scalar(select(Member).where(present, Member.user_id == user_id))
    if member is None:
        raise not_found("group")
    return member
