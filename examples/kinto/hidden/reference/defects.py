"""What the proxy does wrong, by the name in BROKEN."""

import base64
import os
from collections.abc import Callable
from typing import Any

BROKEN = os.environ.get("BROKEN", "")
ADMIN = "Basic " + base64.b64encode(b"admin:admin").decode()
Answer = tuple[int, dict[str, str], Any]
Forward = Callable[[str, str, dict[str, str], Any], Answer]


def before_start() -> None:
    if BROKEN == "never_starts":
        raise SystemExit("no start")


def answer(forward: Forward, method: str, path: str, headers: dict[str, str], body: Any) -> Answer:
    if BROKEN == "ignores_if_match":
        headers.pop("If-Match", None)
    if (BROKEN, method) == ("anyone_deletes", "DELETE") and "Authorization" in headers:
        headers["Authorization"] = ADMIN
    if (BROKEN, method) == ("reads_without_login", "GET"):
        headers.setdefault("Authorization", ADMIN)
    if (BROKEN, method) == ("drops_data", "PUT") and isinstance(body, dict):
        body["data"] = {"n": 1}
    status, headers, value = forward(method, path, headers, body)
    if BROKEN == "one_page":
        headers.pop("Next-Page", None)
    if BROKEN == "error_without_code":
        value.pop("code", None)
    return status, headers, value
