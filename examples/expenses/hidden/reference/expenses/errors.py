"""Refusals, and the one JSON shape that all of them have."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from .database import engine
from .settings import BROKEN

log = logging.getLogger(__name__)

MEANINGS = {
    400: "The request is well formed, but a value in it cannot be used.",
    401: "The credentials are missing or wrong.",
    403: "The caller's role does not allow this.",
    404: "It does not exist, or the caller is not in its group.",
    409: "The request conflicts with the present state.",
    422: "The request does not fit this description.",
    503: "The database cannot be reached.",
}


class Problem(BaseModel):
    error: str
    message: str


class Refusal(Exception):
    def __init__(self, status: int, error: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.error = error


def not_found(what: str) -> Refusal:
    return Refusal(404, "not_found", f"There is no such {what}.")


def forbidden() -> Refusal:
    return Refusal(403, "forbidden", "Your role does not allow this.")


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`: these statuses, and 503, which any route can give."""
    return {
        status: {"model": Problem, "description": MEANINGS[status]} for status in (*statuses, 503)
    }


def problem(status: int, error: str, message: str) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": error, "message": message}, status, headers)


def add_handlers(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> JSONResponse:
        return problem(refusal.status, refusal.error, str(refusal))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # The input is not echoed, for it may hold what JSON cannot, such as NaN.
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return problem(422, "invalid_request", f"{place}: {first['msg']}")

    @app.exception_handler(HTTPException)
    async def refused_by_framework(_: Request, error: HTTPException) -> JSONResponse:
        # FastAPI's own 400 is for a body that it cannot decode.
        if error.status_code == 400:
            return problem(422, "invalid_request", "The body is not JSON.")
        answer = problem(
            error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail
        )
        answer.headers.update(error.headers or {})
        return answer

    async def unavailable(_: Request, error: Exception) -> JSONResponse:
        if isinstance(error, exc.DBAPIError):
            if not (error.connection_invalidated or isinstance(error, exc.OperationalError)):
                raise error
            log.warning("The database is unavailable: %s", error.orig)
        return problem(503, "unavailable", "The database cannot be reached. Try again.")

    if BROKEN != "outage_is_500":
        app.add_exception_handler(exc.DBAPIError, unavailable)
        app.add_exception_handler(exc.TimeoutError, unavailable)
        # SQLAlchemy does not wrap an error that comes while it sets MySQL's isolation level.
        app.add_exception_handler(engine.dialect.loaded_dbapi.OperationalError, unavailable)

    if BROKEN == "breaker_never_closes":
        app.state.is_down = False

        @app.middleware("http")
        async def breaker(
            request: Request, serve: Callable[[Request], Awaitable[Response]]
        ) -> Response:
            if app.state.is_down:
                return problem(503, "unavailable", "The database cannot be reached. Try again.")
            response = await serve(request)
            app.state.is_down |= response.status_code == 503
            return response
