"""The time that it takes to restore a snapshot, on each kind of database and with more seeded rows."""

from functools import partial
from pathlib import Path

from expenses import DATABASES, on_database
from gate import ROOT, Gate, Result
from part import Cases, Part, Results, Row

ROWS = [0, 1000, 10_000]
KINDS = [*DATABASES, "sqlite and redis"]

# It adds users, whom no read of the API shows.
SEED = """
import sys, time
from sqlalchemy import exc, insert
from expenses.database import engine
from expenses.tables import User

row = {"name": "Seeded", "password_hash": "x" * 100}
rows = [{"email": f"{n}@seeded.example", **row} for n in range(int(sys.argv[1]))]
while rows:
    try:
        with engine.begin() as connection:
            connection.execute(insert(User), rows)
        break
    except (exc.OperationalError, exc.ProgrammingError):
        time.sleep(0.2)
"""
KEYS = "for n = 1, {rows} do redis.call('set', 'key' .. n, string.rep('x', 100)) end"


def add_redis(verifier: Path, app: Path, rows: int) -> None:
    with (app / "Procfile").open("a") as procfile:
        procfile.write("cache: exec redis-server --bind 127.0.0.1 --port $PORT --dir $DATA_DIR\n")
        fill = f'redis-cli -p $CACHE_PORT eval "{KEYS.format(rows=rows)}" 0'
        procfile.write(f"fill: until {fill}; do sleep 0.1; done\n")
    contract = verifier / "public/deployment.yaml"
    both = "database: [{service: cache, port: 6379}, {service: app, file: $DATA_DIR/expenses.db}]"
    text = contract.read_text().replace("[seed]", "[seed, fill]")
    contract.write_text(
        "\n".join(both if it.startswith("database:") else it for it in text.split("\n"))
    )


def restore(gate: Gate, kind: str, rows: int) -> Result:
    with on_database(kind.removesuffix(" and redis")) as (verifier, app, words):
        (app / "seed.py").write_text(SEED)
        start = (app / "Procfile").read_text().splitlines()[-1].partition(" uvicorn")[0]
        # SQLite's file lies in the folder of the service `app`, beside the job's own.
        start = start.replace("app:", "seed:").replace("$DATA_DIR", "$DATA_DIR/../app")
        with (app / "Procfile").open("a") as procfile:
            procfile.write(f"{start} {ROOT}/.tools/python/bin/python seed.py {rows}\n")
        with (verifier / "public/deployment.yaml").open("a") as contract:
            contract.write("setup: [seed]\n")
        if "redis" in kind:
            add_redis(verifier, app, rows)
        return gate.run(verifier, app, "--stage", "fast", *words)


def cases(gate: Gate) -> Cases:
    return ((f"{kind}/{n}", partial(restore, gate, kind, n)) for kind in KINDS for n in ROWS)


def figures(results: Results) -> list[Row]:
    rows = []
    for kind in KINDS:
        runs = [results[f"{kind}/{n}"] for n in ROWS]
        bare, once, tenfold = (1000 * run.get("restore_seconds", float("inf")) for run in runs)
        holds = all(run["exit"] == 0 for run in runs) and bare < 20 and tenfold <= 12 * once
        figure = (
            f"{once:.1f} to {tenfold:.1f} ms: {tenfold / once:.1f} times; {bare:.1f} ms unseeded"
        )
        rows.append(Row(f"ten times the rows, on {kind}", figure, holds, is_headline=True))
    return rows


PART = Part(cases, figures)
