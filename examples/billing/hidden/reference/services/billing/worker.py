"""Charges the provider for each queued job. A job leaves the queue only once it is done."""

import http.client
import json
import os
import secrets
import time
from contextlib import closing

from store import BROKEN, redis

HOST = os.environ.get("PAYMENTS_HOST", "127.0.0.1")
PORT = int(os.environ.get("PAYMENTS_PORT", "9000"))

FINISH = """
redis.call('LREM', 'jobs', 1, ARGV[1])
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], 'status', 'paid') end
"""


def charge(key: str, invoice_id: str, cents: int) -> None:
    """The provider charges once for each key, so a job may be tried again after any crash."""
    if BROKEN == "key_per_attempt":
        key = secrets.token_hex(8)
    if BROKEN == "whole_euros":
        cents = cents // 100 * 100 + 100
    body = json.dumps({"invoice_id": invoice_id, "amount_cents": cents})
    with closing(http.client.HTTPConnection(HOST, PORT, timeout=10)) as provider:
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        provider.request("POST", "/v1/charges", body, headers)
        if provider.getresponse().status != 201:
            raise ConnectionError("the provider refused")


def work() -> None:
    # Moving the first job to where it is waits for one, and leaves it queued.
    for job in redis("BLMOVE", "jobs", "jobs", "LEFT", "LEFT", 1):
        if BROKEN == "pops_first":
            redis("LREM", "jobs", 1, job)
        key, invoice_id = job.split(" ", 1)
        for cents in redis("HGET", f"invoice:{invoice_id}", "amount_cents"):
            charge(key, invoice_id, int(cents))
        redis("EVAL", FINISH, 1, f"invoice:{invoice_id}", job)


if BROKEN == "worker_crashes":
    raise SystemExit("the worker lacks a setting")
while True:
    try:
        work()
    except (OSError, http.client.HTTPException):
        time.sleep(0.05)
