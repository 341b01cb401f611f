"""The application that uvicorn serves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from sqlalchemy import select

from . import balances, expenses, groups, listing, users
from .database import create_tables, engine, reading
from .errors import add_handlers


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    create_tables()
    yield
    engine.dispose()


app = FastAPI(
    title="Expenses",
    summary="Groups that share costs.",
    version="1.0.0",
    lifespan=lifespan,
    redirect_slashes=False,
    generate_unique_id_function=lambda route: route.name,
)
add_handlers(app)
for router in (users.router, groups.router, expenses.router, listing.router, balances.router):
    app.include_router(router)


@app.get("/health", include_in_schema=False)
def health() -> dict[str, str]:
    with reading() as db:
        db.execute(select(1))
    return {"status": "ok"}
