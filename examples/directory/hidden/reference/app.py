"""The directory's reference app: the HTTP side of what public/openapi.yaml describes."""

import json
import os
import re
import sys
import traceback
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import NoReturn
from urllib.parse import parse_qsl, unquote

from store import Defect, RefusedError, Store

ORG = re.compile(r"[a-z0-9-]{1,64}")
TEAM = re.compile(r"[a-z]{1,32}")
EMAIL = re.compile(r"(?=.{3,64}\Z)[A-Za-z0-9._-]+@[A-Za-z0-9.-]+")
NUMBER = re.compile(r"[0-9]{1,16}")
MAX_ID = 2**53 - 1
MAX_BODY = 4 << 20

Fields = Mapping[str, object]
Answer = tuple[int, Fields | None]


def malformed(*_: object) -> NoReturn:
    raise RefusedError(400, "bad_request")


def checked(value: object, form: re.Pattern[str]) -> str:
    return value if isinstance(value, str) and form.fullmatch(value) else malformed()


def optional(fields: Fields, name: str, form: re.Pattern[str]) -> str | None:
    return checked(fields[name], form) if name in fields else None


def user_id(text: str) -> int:
    number = int(checked(text, NUMBER))
    return number if 1 <= number <= MAX_ID else malformed()


def parse_body(store: Store, body: bytes) -> Fields:
    try:
        # No field is a number, and int() refuses very long ones, even in a field that is ignored.
        fields = json.loads(body.decode(), parse_int=float, parse_constant=malformed)
    except (ValueError, RecursionError):
        malformed()
    if not isinstance(fields, dict):
        malformed()
    if store.defect is Defect.NULL_CRASHES and fields.get("email", "") is None:
        fields["email"] = fields["email"].lower()
    return fields


def route(store: Store, method: str, target: str, body: bytes) -> Answer:
    path, _, query = target.partition("?")
    match [unquote(segment) for segment in path.split("/")]:
        case ["", "health"] if method == "GET":
            return 200, {"status": "ok"}
        case ["", "orgs", org, *rest]:
            return route_in_org(store, checked(org, ORG), [method, *rest], query, body)
    raise RefusedError(404, "unknown_route")


def route_in_org(store: Store, org: str, request: list[str], query: str, body: bytes) -> Answer:
    match request:
        case ["POST", "users"]:
            fields = parse_body(store, body)
            return 201, store.create_user(
                org, checked(fields.get("email"), EMAIL), checked(fields.get("team"), TEAM)
            )
        case ["GET", "users"]:
            fields = dict(parse_qsl(query, keep_blank_values=True))
            return 200, {"users": store.list_users(org, optional(fields, "team", TEAM))}
        case ["GET", "users", number]:
            user = store.get_user(org, user_id(number))
            return 200, {**user, "id": number} if store.defect is Defect.ID_AS_STRING else user
        case ["PATCH", "users", number]:
            fields = parse_body(store, body)
            email, team = optional(fields, "email", EMAIL), optional(fields, "team", TEAM)
            return 200, store.update_user(org, user_id(number), email, team)
        case ["PATCH", "teams", name]:
            fields = parse_body(store, body)
            email, team = optional(fields, "email", EMAIL), optional(fields, "new_team", TEAM)
            return 200, {"updated": store.update_team(org, checked(name, TEAM), email, team)}
        case ["DELETE", "users", number]:
            store.delete_user(org, user_id(number))
            return 204, None
    raise RefusedError(404, "unknown_route")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def serve(self) -> None:
        try:
            self.answer(*route(self.server.store, self.command, self.path, self.read_body()))
        except RefusedError as refusal:
            self.answer(refusal.status, {"error": refusal.code})
        except ConnectionError:
            self.close_connection = True
        except Exception:  # noqa: BLE001 - whatever went wrong, the caller gets an answer
            traceback.print_exc()
            self.answer(500, {"error": "internal"})

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if (
            "Transfer-Encoding" in self.headers
            or not NUMBER.fullmatch(length)
            or int(length) > MAX_BODY
        ):
            # The body stays unread, and must not be taken for the next request.
            self.close_connection = True
            malformed()
        return self.rfile.read(int(length))

    def answer(self, status: int, fields: Fields | None) -> None:
        """Sends head and body in one write, so that they travel in one packet."""
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
        body = "" if fields is None else json.dumps(fields)
        if body:
            head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        if self.close_connection:
            head += "Connection: close\r\n"
        self.wfile.write(f"{head}\r\n{body if self.command != 'HEAD' else ''}".encode())

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """What the base class refuses, such as an unknown method, is malformed and not a 501."""
        self.close_connection = True
        self.answer(400, {"error": "bad_request"})


class Server(ThreadingTCPServer):
    """Not an HTTPServer, which looks up its own name: that takes seconds where there is no DNS."""

    allow_reuse_address = True
    daemon_threads = True
    # With the default of 5, part of a crowd would wait a second to be let in.
    request_queue_size = 1024

    def __init__(self, address: tuple[str, int], store: Store) -> None:
        super().__init__(address, Handler)
        self.store = store


def main() -> None:
    flag = os.environ.get("BROKEN")
    try:
        defect = Defect(flag) if flag else None
    except ValueError:
        sys.exit(f"BROKEN names no known defect: {flag}")
    store = Store(Path(os.environ["DATA_DIR"]), defect)
    address = os.environ.get("HOST", "127.0.0.1"), int(os.environ["PORT"])
    Server(address, store).serve_forever()


if __name__ == "__main__":
    main()
