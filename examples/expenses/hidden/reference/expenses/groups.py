"""Groups and their members."""

from fastapi import APIRouter
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from .access import in_group, membership
from .auth import Caller
from .balances import forget_report
from .database import reading, writing
from .errors import Refusal, forbidden, not_found, refusals
from .schemas import (
    GroupCreate,
    GroupList,
    GroupOut,
    MemberCreate,
    MemberList,
    MemberOut,
    PathId,
    RoleChange,
)
from .settings import BROKEN
from .tables import Expense, Group, Member, Share, User, now

router = APIRouter(prefix="/groups", tags=["groups"])


def as_seen_by(group: Group, member: Member) -> GroupOut:
    return GroupOut.model_validate(
        {
            "id": group.id,
            "name": group.name,
            "currency": group.currency,
            "member_id": member.id,
            "role": member.role,
        }
    )


def may_manage(me: Member, role: str) -> bool:
    """Whether the caller may add or remove somebody with this role."""
    return me.role == "owner" or (me.role == "admin" and role == "member")


def find_member(db: Session, group_id: int, member_id: int) -> Member:
    present = Member.removed_at.is_(None) if BROKEN == "member_of_any_group" else in_group(group_id)
    member = db.scalar(select(Member).where(present, Member.id == member_id))
    if member is None:
        raise not_found("member")
    return member


def keep_an_owner(db: Session, leaving: Member) -> None:
    if leaving.role != "owner":
        return
    present = in_group(leaving.group_id)
    if BROKEN == "counts_removed_owners":
        present = Member.group_id == leaving.group_id
    if db.scalar(select(func.count(Member.id)).where(present, Member.role == "owner")) == 1:
        raise Refusal(409, "last_owner", "A group must keep an owner.")


def has_expenses(db: Session, member: Member) -> bool:
    named = Expense.shares.any(Share.member_id == member.id)
    if BROKEN != "payer_can_be_removed":
        named = or_(named, Expense.payer_id == member.id)
    query = select(Expense.id).where(Expense.group_id == member.group_id, named)
    if BROKEN != "deleted_blocks_removal":
        query = query.where(Expense.deleted_at.is_(None))
    return db.scalar(query.limit(1)) is not None


@router.post("", status_code=201, responses=refusals(401, 422))
def create_group(body: GroupCreate, caller: Caller) -> GroupOut:
    with writing() as db:
        group = Group(name=body.name, currency=body.currency)
        db.add(group)
        db.flush()
        owner = Member(group_id=group.id, user_id=caller, role="owner")
        db.add(owner)
        db.commit()
        return as_seen_by(group, owner)


@router.get("", responses=refusals(401))
def list_groups(caller: Caller) -> GroupList:
    query = select(Group, Member).join(Member).where(Member.user_id == caller).order_by(Group.id)
    if BROKEN != "lists_left_groups":
        query = query.where(Member.removed_at.is_(None))
    with reading() as db:
        return GroupList(items=[as_seen_by(group, member) for group, member in db.execute(query)])


@router.post(
    "/{group_id}/members", status_code=201, responses=refusals(400, 401, 403, 404, 409, 422)
)
def add_member(group_id: PathId, body: MemberCreate, caller: Caller) -> MemberOut:
    with writing() as db:
        me = membership(db, group_id, caller, lock=BROKEN != "add_member_race")
        if not may_manage(me, "member" if BROKEN == "admin_adds_owner" else body.role):
            raise forbidden()
        user = db.get(User, body.user_id)
        if user is None:
            raise Refusal(400, "unknown_user", "There is no such user.")
        if db.scalar(select(Member.id).where(in_group(group_id), Member.user_id == user.id)):
            raise Refusal(409, "already_member", "This user is in the group already.")
        member = Member(group_id=group_id, user=user, role=body.role)
        db.add(member)
        db.commit()
        forget_report(group_id)
        return MemberOut.model_validate(member)


@router.get("/{group_id}/members", responses=refusals(401, 404, 422))
def list_members(group_id: PathId, caller: Caller) -> MemberList:
    with reading() as db:
        membership(db, group_id, caller)
        members = db.scalars(select(Member).where(in_group(group_id)).order_by(Member.id))
        return MemberList(items=[MemberOut.model_validate(member) for member in members])


@router.patch("/{group_id}/members/{member_id}", responses=refusals(401, 403, 404, 409, 422))
def change_role(group_id: PathId, member_id: PathId, body: RoleChange, caller: Caller) -> MemberOut:
    with writing() as db:
        me = membership(db, group_id, caller, lock=BROKEN != "last_owner_race")
        member = find_member(db, group_id, member_id)
        if me.role != "owner" and not (BROKEN == "admin_changes_roles" and me.role == "admin"):
            raise forbidden()
        if body.role != "owner" and BROKEN != "last_owner_steps_down":
            keep_an_owner(db, member)
        member.role = body.role
        db.commit()
        return MemberOut.model_validate(member)


@router.delete(
    "/{group_id}/members/{member_id}", status_code=204, responses=refusals(401, 403, 404, 409, 422)
)
def remove_member(group_id: PathId, member_id: PathId, caller: Caller) -> None:
    with writing() as db:
        me = membership(db, group_id, caller, lock=BROKEN != "remove_member_race")
        member = find_member(db, group_id, member_id)
        role = (
            "member" if (BROKEN, member.role) == ("admin_removes_admin", "admin") else member.role
        )
        if member.id != me.id and not may_manage(me, role):
            raise forbidden()
        keep_an_owner(db, member)
        if has_expenses(db, member):
            raise Refusal(409, "member_in_use", "This member pays or shares an expense.")
        member.removed_at = now()
        db.commit()
        forget_report(group_id)
