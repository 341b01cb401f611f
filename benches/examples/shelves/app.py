"""Any number of shelves, each a set of names, for measuring how the gate scales."""

import json
import os
import socket
import threading
from collections import defaultdict
from contextlib import suppress

shelves: defaultdict[str, set[str]] = defaultdict(set)
lock = threading.Lock()


def answer(method: str, shelf: str, name: str = "") -> tuple[int, object]:
    if shelf == "reset":
        shelves.clear()
    names = shelves[shelf]
    if not name:
        return 200, {"names": sorted(names)}
    if method == "PUT":
        status = 409 if name in names else 201
        names.add(name)
        return status, {}
    status = 200 if name in names else 404
    if method == "DELETE":
        names.discard(name)
    return status, {}


def serve(peer: socket.socket) -> None:
    with peer, peer.makefile("rb") as lines, suppress(ConnectionError):
        while request := lines.readline().decode().split():
            while lines.readline().strip():
                pass
            with lock:
                status, fields = answer(request[0], *request[1].split("/")[1:])
            body = json.dumps(fields)
            head = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
            peer.sendall(f"HTTP/1.1 {status} Answer\r\n{head}\r\n\r\n{body}".encode())


with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as server:
    while True:
        threading.Thread(target=serve, args=server.accept()[:1], daemon=True).start()
