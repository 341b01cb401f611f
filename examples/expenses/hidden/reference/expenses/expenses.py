"""Recording, reading, changing and deleting one expense."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Header
from sqlalchemy import select
from sqlalchemy.orm import Session

from . import idempotency
from .access import in_group, membership
from .auth import Caller
from .balances import forget_report
from .database import reading, writing
from .errors import Refusal, forbidden, not_found, refusals
from .money import split
from .schemas import ExpenseCreate, ExpenseOut, ExpenseUpdate, PathId, ShareIn
from .settings import BROKEN
from .tables import Expense, Member, Share, now

router = APIRouter(prefix="/groups/{group_id}/expenses", tags=["expenses"])

Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", min_length=1, max_length=64, pattern=r"^[A-Za-z0-9_-]+$"),
]


def find_expense(db: Session, group_id: int, expense_id: int, *, deleted: bool = False) -> Expense:
    query = select(Expense).where(Expense.id == expense_id)
    if BROKEN != "expense_of_any_group":
        query = query.where(Expense.group_id == group_id)
    if not deleted:
        query = query.where(Expense.deleted_at.is_(None))
    expense = db.scalar(query)
    if expense is None:
        raise not_found("expense")
    return expense


def check_may_edit(me: Member, expense: Expense) -> None:
    author = expense.payer_id if BROKEN == "payer_taken_for_author" else expense.created_by
    if me.role == "member" and me.id != author:
        raise forbidden()


def check_members(db: Session, group_id: int, payer_id: int | None, shares: list[ShareIn]) -> None:
    named = [share.member_id for share in shares]
    if len(set(named)) < len(named) and BROKEN != "member_twice_in_shares":
        raise Refusal(400, "duplicate_member", "A member may have only one share.")
    if BROKEN == "checks_first_share":
        named = named[:1]
    if payer_id is not None:
        named.append(payer_id)
    present = Member.group_id == group_id if BROKEN == "share_for_removed" else in_group(group_id)
    if not set(named) <= set(db.scalars(select(Member.id).where(present))):
        raise Refusal(400, "unknown_member", "The payer and all who share must be in the group.")


def divide(amount: int, shares: Sequence[ShareIn | Share]) -> list[Share]:
    parts = split(amount, [share.weight for share in shares])
    return [
        Share(position=position, member_id=share.member_id, weight=share.weight, amount_cents=part)
        for position, (share, part) in enumerate(zip(shares, parts, strict=True))
    ]


@router.post("", status_code=201, responses=refusals(400, 401, 404, 409, 422))
def create_expense(
    group_id: PathId, body: ExpenseCreate, caller: Caller, key: Key = None
) -> ExpenseOut:
    with writing() as db:
        me = membership(db, group_id, caller, lock=BROKEN != "idempotency_race")
        if key and (first := idempotency.recall(db, me, key, body)):
            return first
        check_members(db, group_id, body.payer_id, body.shares)
        expense = Expense(
            group_id=group_id, created_by=me.id, shares=[], **body.model_dump(exclude={"shares"})
        )
        db.add(expense)
        if BROKEN == "shares_in_second_commit":
            db.commit()
        expense.shares = divide(body.amount_cents, body.shares)
        db.flush()
        answer = ExpenseOut.model_validate(expense)
        if key:
            if BROKEN == "key_in_second_commit":
                db.commit()
            idempotency.remember(db, me, key, body, answer)
        db.commit()
        forget_report(group_id)
        return answer


@router.get(
    "/{expense_id}",
    responses=refusals(401, 404, 422),
    response_model_exclude_none=BROKEN == "omits_nulls",
)
def get_expense(group_id: PathId, expense_id: PathId, caller: Caller) -> ExpenseOut:
    with reading() as db:
        membership(db, group_id, caller)
        expense = find_expense(db, group_id, expense_id, deleted=BROKEN == "deleted_can_be_read")
        return ExpenseOut.model_validate(expense)


@router.patch("/{expense_id}", responses=refusals(400, 401, 403, 404, 422))
def update_expense(
    group_id: PathId, expense_id: PathId, body: ExpenseUpdate, caller: Caller
) -> ExpenseOut:
    changes = body.model_dump(
        exclude={"shares"}, exclude_unset=True, exclude_none=BROKEN == "patch_ignores_null"
    )
    if BROKEN == "patch_clears_omitted":
        changes |= {"category": body.category, "note": body.note}
    with writing() as db:
        me = membership(db, group_id, caller, lock=BROKEN != "update_race")
        expense = find_expense(db, group_id, expense_id, deleted=BROKEN == "deleted_can_be_edited")
        check_may_edit(me, expense)
        payer_id = None if BROKEN == "patch_trusts_payer" else body.payer_id
        check_members(db, group_id, payer_id, body.shares or [])
        for field, value in changes.items():
            setattr(expense, field, value)
        if body.shares or (body.amount_cents and BROKEN != "patch_keeps_old_split"):
            shares = divide(expense.amount_cents, body.shares or expense.shares)
            if BROKEN == "patch_in_two_commits":
                expense.shares = []
                db.commit()
            expense.shares = shares
        db.commit()
        return ExpenseOut.model_validate(expense)


@router.delete("/{expense_id}", status_code=204, responses=refusals(401, 403, 404, 422))
def delete_expense(group_id: PathId, expense_id: PathId, caller: Caller) -> None:
    with writing() as db:
        me = membership(db, group_id, caller, lock=True)
        expense = find_expense(db, group_id, expense_id)
        if BROKEN != "anyone_deletes":
            check_may_edit(me, expense)
        expense.deleted_at = now()
        db.commit()
        forget_report(group_id)
