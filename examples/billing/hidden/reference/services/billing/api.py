"""The shop's invoices, and the provider's webhook, which leaves the charge to the worker."""

import hmac
import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from store import BROKEN, redis

Answer = tuple[int, dict[str, object]]

# Moves an invoice on if its status is one of these, and queues a job if one is given, in one step.
MOVE = """
local status = redis.call('HGET', KEYS[1], 'status')
if status and string.find(ARGV[1], status) then
  redis.call('HSET', KEYS[1], 'status', ARGV[2])
  if ARGV[3] then redis.call('RPUSH', 'jobs', ARGV[3]) end
end
return status
"""


def error(status: int, code: str) -> Answer:
    return status, {"error": code}


def get_invoice(invoice_id: str) -> Answer:
    fields = redis("HMGET", f"invoice:{invoice_id}", "amount_cents", "status")
    if not fields:
        return error(404, "unknown_invoice")
    return 200, {"invoice_id": invoice_id, "amount_cents": int(fields[0]), "status": fields[1]}


def create_invoice(amount: object) -> Answer:
    if type(amount) is not int or not (1 <= amount <= 1_000_000 or BROKEN == "any_amount"):
        return error(400, "bad_request")
    invoice_id = f"in_{secrets.token_hex(8)}"
    redis("HSET", f"invoice:{invoice_id}", "amount_cents", amount, "status", "open")
    return 201, {"invoice_id": invoice_id, "amount_cents": amount, "status": "open"}


def void_invoice(invoice_id: str) -> Answer:
    voidable = "open void paid" if BROKEN == "voids_paid" else "open void"
    before = redis("EVAL", MOVE, 1, f"invoice:{invoice_id}", voidable, "void")
    if before and before[0] not in voidable:
        return error(409, "authorized")
    return get_invoice(invoice_id)


def payment_authorized(invoice_id: object) -> Answer:
    if not isinstance(invoice_id, str):
        return error(400, "bad_request")
    key, chargeable = f"invoice:{invoice_id}", "open"
    if BROKEN == "charges_each_webhook":
        chargeable = "open authorized paid"
    if BROKEN == "checks_then_queues" and redis("HGET", key, "status") == ["open"]:
        chargeable = "open authorized paid void"
    job = f"{secrets.token_hex(8)} {invoice_id}"
    found = redis("EVAL", MOVE, 1, key, chargeable, "authorized", job)
    return (200, {}) if found else error(404, "unknown_invoice")


def is_signed(header: str, body: bytes) -> bool:
    time, _, code = header.removeprefix("t=").partition(",v1=")
    due = hmac.new(os.environ["WEBHOOK_SECRET"].encode(), f"{time}.".encode() + body, "sha256")
    return hmac.compare_digest(code.encode(), due.hexdigest().encode()) or (
        BROKEN == "any_signature" and bool(code)
    )


def field(body: bytes, name: str) -> object:
    try:
        return json.loads(body)[name]
    except (ValueError, TypeError, KeyError):
        return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def route(self, body: bytes) -> Answer:
        token = self.headers.get("Authorization", "").encode()
        match self.command, self.path.split("/")[1:]:
            case "GET", ["health"]:
                return 200, {"redis": redis("PING")[0]}
            case "POST", ["webhooks", "authorized"]:
                if not is_signed(self.headers.get("Payments-Signature", ""), body):
                    return error(401, "unsigned")
                return payment_authorized(field(body, "invoice_id"))
            case _ if not hmac.compare_digest(token, f"Bearer {os.environ['SHOP_TOKEN']}".encode()):
                return error(401, "unauthorized")
            case "POST", ["reset"]:
                redis("FLUSHALL")
                return 200, {}
            case "POST", ["invoices"]:
                return create_invoice(field(body, "amount_cents"))
            case "GET", ["invoices", invoice_id]:
                return get_invoice(invoice_id)
            case "DELETE", ["invoices", invoice_id]:
                return void_invoice(invoice_id)
        return error(404, "unknown_route")

    def answer(self) -> None:
        try:
            status, fields = self.route(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except OSError:
            status, fields = error(503, "unavailable")
        body = json.dumps(fields).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 64


address = os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "8080"))
Server(address, Handler).serve_forever()
