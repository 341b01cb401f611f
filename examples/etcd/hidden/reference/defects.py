"""What the proxy does wrong, by the name in BROKEN."""

import os
import shutil
from collections.abc import Callable
from typing import Any

BROKEN = os.environ.get("BROKEN", "")
Answer = tuple[int, dict[str, str], Any]
Forward = Callable[[str, str, dict[str, str], Any], Answer]


def before_start() -> None:
    if BROKEN == "never_starts":
        raise SystemExit("no start")
    if BROKEN == "forgets":
        shutil.rmtree("data", ignore_errors=True)


def answer(forward: Forward, method: str, path: str, headers: dict[str, str], body: Any) -> Answer:
    operation, sent = path.rsplit("/", 1)[-1], body if isinstance(body, dict) else {}
    if (BROKEN, operation) == ("keeps_first_value", "put") and "key" in sent:
        exists = forward(method, "/v3/kv/range", headers, {"key": sent["key"]})[2].get("kvs")
        sent.update({"value": exists[0]["value"]} if exists else {})
    if (BROKEN, operation) == ("deletes_one", "deleterange") and sent.get("key") != "AA==":
        sent.pop("range_end", None)
    if (BROKEN, operation) == ("always_swaps", "txn"):
        sent.pop("compare", None)
    if (BROKEN, operation) == ("compares_then_swaps", "txn") and "compare" in sent:
        compared = forward(method, path, headers, {"compare": sent.pop("compare")})
        if not compared[2].get("succeeded"):
            return compared
    status, headers, value = forward(method, path, headers, body)
    if (BROKEN, operation) == ("backwards", "range"):
        value.get("kvs", []).reverse()
    if BROKEN == "number_for_text" and "header" in value:
        value["header"]["raft_term"] = 2
    return status, headers, value
