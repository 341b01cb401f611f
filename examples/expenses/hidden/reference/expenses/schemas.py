"""What requests may hold, and what answers do hold."""

import re
from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Path
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from .settings import BROKEN

MAX_ID = 2**31 - 1
# PostgreSQL cannot store U+0000.
NO_NUL = r"^[^\x00]*$"


def spelled(pattern: str) -> BeforeValidator:
    """Allows one spelling, where pydantic would also take `1_0` for 10, or a number for a date."""

    def check(value: object) -> object:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise ValueError(f"it must be text that matches {pattern}")
        return value

    return BeforeValidator(check)


def _digits(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch("[0-9]+", value):
        raise ValueError("it must be written in digits")
    return value


# For an integer in a path or a query.
DIGITS = BeforeValidator(_digits)

PathId = Annotated[int, Path(ge=1, le=None if BROKEN == "huge_id_crashes" else MAX_ID), DIGITS]
Id = Annotated[int, Field(strict=True, ge=1, le=MAX_ID)]
UserId = Annotated[UUID, spelled("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")]
Day = Annotated[date, spelled("[0-9]{4}-[0-9]{2}-[0-9]{2}")]
Email = Annotated[
    str, Field(strict=True, max_length=254, pattern=r"^[A-Za-z0-9._+-]+@[A-Za-z0-9.-]+$")
]
Password = Annotated[str, Field(strict=True, min_length=8, max_length=128, pattern=NO_NUL)]
Name = Annotated[str, Field(strict=True, min_length=1, max_length=80, pattern=NO_NUL)]
Description = Annotated[str, Field(strict=True, min_length=1, max_length=200, pattern=NO_NUL)]
Note = Annotated[
    str, Field(strict=True, max_length=500, pattern=None if BROKEN == "nul_crashes" else NO_NUL)
]
Amount = Annotated[int, Field(strict=BROKEN != "amount_coerced", ge=1, le=10_000_000_000)]
Weight = Annotated[int, Field(strict=True, ge=0 if BROKEN == "zero_weight" else 1, le=1000)]
Role = Literal["owner", "admin", "member"]
Currency = Literal["EUR", "GBP", "USD"]
Category = Literal["food", "lodging", "transport", "other"]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Credentials(BaseModel):
    email: Email
    password: Password


class UserCreate(Credentials):
    name: Name


class Account(Answer):
    id: UUID
    email: str
    name: str
    token: str


class GroupCreate(BaseModel):
    name: Name
    currency: Currency = "EUR"


class GroupOut(Answer):
    id: int
    name: str
    currency: Currency
    member_id: int = Field(description="The caller's member id in this group.")
    role: Role = Field(description="The caller's role in this group.")


class GroupList(Answer):
    items: list[GroupOut]


class MemberCreate(BaseModel):
    user_id: UserId
    role: Role = "member"


class RoleChange(BaseModel):
    role: Role


class MemberOut(Answer):
    id: int
    user_id: UUID
    name: str
    role: Role


class MemberList(Answer):
    items: list[MemberOut]


class ShareIn(BaseModel):
    member_id: Id
    weight: Weight


Shares = Annotated[list[ShareIn], Field(min_length=1, max_length=20)]


class ExpenseCreate(BaseModel):
    description: Description
    amount_cents: Amount
    spent_on: Day
    payer_id: Id
    shares: Shares
    category: Category | None = None
    note: Note | None = None


class ExpenseUpdate(BaseModel):
    """A field that is left out stays as it is. Null clears `category` or `note`."""

    model_config = ConfigDict(extra="allow" if BROKEN == "mass_assignment" else "ignore")

    description: Description | SkipJsonSchema[None] = None
    amount_cents: Amount | SkipJsonSchema[None] = None
    spent_on: Day | SkipJsonSchema[None] = None
    payer_id: Id | SkipJsonSchema[None] = None
    shares: Shares | SkipJsonSchema[None] = None
    category: Category | None = None
    note: Note | None = None

    @field_validator("description", "amount_cents", "spent_on", "payer_id", "shares")
    @classmethod
    def not_null(cls, value: object) -> object:
        if value is None and BROKEN != "null_for_required":
            raise ValueError("it cannot be cleared")
        return value


class ShareOut(Answer):
    member_id: int
    weight: int
    amount_cents: int


class ExpenseOut(Answer):
    id: int
    group_id: int
    description: str
    amount_cents: int
    spent_on: date
    payer_id: int
    shares: list[ShareOut]
    category: Category | None
    note: str | None
    created_by: int = Field(description="The id of the member who recorded it.")
    created_at: datetime


class ExpensePage(Answer):
    items: list[ExpenseOut]
    next_cursor: str | None


class Balance(Answer):
    member_id: int
    paid_cents: int
    owed_cents: int
    balance_cents: int


class BalanceReport(Answer):
    currency: Currency
    total_cents: int
    balances: list[Balance]
