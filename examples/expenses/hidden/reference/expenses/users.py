"""Signing up and logging in."""

from fastapi import APIRouter
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from .auth import hash_password, issue_token, password_matches
from .database import writing
from .errors import Refusal, refusals
from .schemas import Account, Credentials, UserCreate
from .settings import BROKEN
from .tables import User

router = APIRouter(tags=["users"])


def normalized(email: str) -> str:
    return email if BROKEN == "email_keeps_case" else email.lower()


@router.post("/users", status_code=201, responses=refusals(409, 422))
def sign_up(body: UserCreate) -> Account:
    taken = Refusal(409, "email_taken", "This address has an account already.")
    email = normalized(body.email)
    with writing() as db:
        if db.scalar(select(User.id).where(User.email == email)):
            raise taken
        user = User(email=email, name=body.name, password_hash=hash_password(body.password))
        db.add(user)
        try:
            db.flush()
        except IntegrityError:
            raise taken from None
        token = issue_token(db, user.id)
        db.commit()
        return Account(id=user.id, email=user.email, name=user.name, token=token)


@router.post("/sessions", status_code=201, responses=refusals(401, 422))
def log_in(body: Credentials) -> Account:
    with writing() as db:
        user = db.scalar(select(User).where(User.email == normalized(body.email)))
        if user is None or not password_matches(body.password, user.password_hash):
            raise Refusal(401, "bad_credentials", "The address or the password is wrong.")
        token = issue_token(db, user.id)
        db.commit()
        return Account(id=user.id, email=user.email, name=user.name, token=token)
