"""The report of who has paid and who owes."""

from uuid import UUID

from fastapi import APIRouter
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from .access import in_group, membership
from .auth import Caller
from .database import reading
from .errors import not_found, refusals
from .schemas import Balance, BalanceReport, PathId
from .settings import BROKEN
from .tables import Expense, Group, Member, Share

router = APIRouter(tags=["balances"])

# Filled only by the defect `stale_balances`: a change to an expense does not empty it.
_reports: dict[int, dict[UUID, BalanceReport]] = {}


def forget_report(group_id: int) -> None:
    _reports.pop(group_id, None)


def report(db: Session, group: Group) -> BalanceReport:
    live = Expense.group_id == group.id, Expense.deleted_at.is_(None)
    amount = Expense.amount_cents
    payments = (
        select(
            Expense.payer_id,
            func.sum(amount.distinct() if BROKEN == "sums_distinct_amounts" else amount),
        )
        .where(*live)
        .group_by(Expense.payer_id)
    )
    debts = (
        select(Share.member_id, func.sum(Share.amount_cents))
        .join(Expense)
        .where(*live[:1] if BROKEN == "deleted_still_owed" else live)
        .group_by(Share.member_id)
    )
    paid = {member_id: int(cents) for member_id, cents in db.execute(payments)}
    owed = {member_id: int(cents) for member_id, cents in db.execute(debts)}
    balances = [
        Balance(
            member_id=member_id,
            paid_cents=paid.get(member_id, 0),
            owed_cents=owed.get(member_id, 0),
            balance_cents=paid.get(member_id, 0) - owed.get(member_id, 0),
        )
        for member_id in db.scalars(select(Member.id).where(in_group(group.id)).order_by(Member.id))
        if BROKEN != "omits_idle_members" or member_id in paid or member_id in owed
    ]
    return BalanceReport.model_validate(
        {"currency": group.currency, "total_cents": sum(paid.values()), "balances": balances}
    )


@router.get("/groups/{group_id}/balances", responses=refusals(401, 404, 422))
def get_balances(group_id: PathId, caller: Caller) -> BalanceReport:
    with reading() as db:
        if BROKEN != "balances_for_anyone":
            membership(db, group_id, caller)
        group = db.get(Group, group_id)
        if group is None:
            raise not_found("group")
        if BROKEN == "stale_balances":
            return _reports.setdefault(group_id, {}).setdefault(caller, report(db, group))
        return report(db, group)
