"""The list of a group's expenses, with its filters and pages."""

import base64
from datetime import date
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy import ColumnElement, String, and_, func, or_, select

from .access import membership
from .auth import Caller
from .database import reading
from .errors import Refusal, refusals
from .schemas import DIGITS, MAX_ID, NO_NUL, Category, Day, ExpenseOut, ExpensePage, PathId
from .settings import BROKEN
from .tables import Expense, Share

router = APIRouter(tags=["expenses"])

MemberFilter = Annotated[int, Field(ge=1, le=MAX_ID), DIGITS]

# In a search only A to Z have a case, whatever the database's own `lower` does.
LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
LOWERED: ColumnElement[str] = Expense.description.expression
for letter in ascii_uppercase:
    LOWERED = func.replace(LOWERED, letter, letter.lower(), type_=String)


def cursor_at(day: date, expense_id: int) -> str:
    return base64.urlsafe_b64encode(f"{day}:{expense_id}".encode()).decode().rstrip("=")


def after(cursor: str) -> ColumnElement[bool]:
    """The condition for what comes later in the list than the cursor."""
    invalid = Refusal(400, "invalid_cursor", "This is not a cursor.")
    try:
        day_text, id_text = base64.urlsafe_b64decode(cursor + "==").decode().split(":")
        day, expense_id = date.fromisoformat(day_text), int(id_text)
    except ValueError:
        raise invalid from None
    if not 1 <= expense_id <= MAX_ID or cursor != cursor_at(day, expense_id):
        raise invalid
    if BROKEN == "cursor_skips_ties":
        return Expense.spent_on < day
    if BROKEN == "cursor_by_id":
        return Expense.id < expense_id
    older = Expense.id <= expense_id if BROKEN == "cursor_repeats" else Expense.id < expense_id
    return or_(Expense.spent_on < day, and_(Expense.spent_on == day, older))


@router.get("/groups/{group_id}/expenses", responses=refusals(400, 401, 404, 422))
def list_expenses(
    group_id: PathId,
    caller: Caller,
    q: Annotated[str | None, Query(min_length=1, max_length=200, pattern=NO_NUL)] = None,
    category: Category | None = None,
    payer_id: MemberFilter | None = None,
    participant_id: MemberFilter | None = None,
    since: Day | None = None,
    until: Day | None = None,
    limit: Annotated[int, Query(ge=1, le=100), DIGITS] = 20,
    cursor: Annotated[str | None, Query(min_length=1, max_length=100)] = None,
) -> ExpensePage:
    live = select(Expense).where(Expense.group_id == group_id, Expense.deleted_at.is_(None))
    query = live
    if q:
        query = query.where(
            LOWERED.contains(q.translate(LOWER), autoescape=BROKEN != "search_has_wildcards")
        )
    if category:
        query = query.where(Expense.category == category)
    if payer_id:
        base = live if BROKEN == "payer_drops_filters" else query
        query = base.where(Expense.payer_id == payer_id)
    if participant_id:
        query = query.where(Expense.shares.any(Share.member_id == participant_id))
    if since:
        query = query.where(Expense.spent_on >= since)
    if until and not (since and BROKEN == "since_hides_until"):
        query = query.where(
            Expense.spent_on < until if BROKEN == "until_exclusive" else Expense.spent_on <= until
        )

    with reading() as db:
        membership(db, group_id, caller)
        if cursor:
            query = query.where(after(cursor))
        query = query.order_by(Expense.spent_on.desc(), Expense.id.desc())
        # The extra row tells whether there is another page.
        rows = db.scalars(query.limit(limit + 1)).all()
        page = rows[:limit]
        more = len(page) == limit if BROKEN == "cursor_after_last_page" else len(rows) > limit
        return ExpensePage(
            items=[ExpenseOut.model_validate(expense) for expense in page],
            next_cursor=cursor_at(page[-1].spent_on, page[-1].id) if more else None,
        )
