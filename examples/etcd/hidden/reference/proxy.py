"""Runs the real server. With BROKEN set, it stands in front of it and plants that defect."""

import json
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import defects


def command(port: int) -> list[str]:
    return [word.replace("{port}", str(port)) for word in sys.argv[1:]]


class Handler(BaseHTTPRequestHandler):
    upstream = 0

    def forward(self, method: str, path: str, headers: dict[str, str], body: Any) -> defects.Answer:
        connection = HTTPConnection("127.0.0.1", self.upstream)
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        answer = connection.getresponse()
        return answer.status, dict(answer.getheaders()), json.loads(answer.read() or "{}")

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.title(): value for name, value in self.headers.items()}
        headers.pop("Content-Length", None)
        try:
            sent = json.loads(body) if body.startswith(b'{"') else body
        except ValueError:
            sent = body
        try:
            status, headers, value = defects.answer(
                self.forward, self.command, self.path, headers, sent
            )
        except ConnectionError:
            status, headers, value = 503, {}, {}
        body = json.dumps(value).encode()
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        for name, text in (
            headers | {"Content-Length": str(len(body)), "Connection": "close"}
        ).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = relay


if __name__ == "__main__":
    port = int(os.environ["PORT"])
    if not defects.BROKEN:
        os.execvp(sys.argv[1], command(port))
    with socket.create_server(("127.0.0.1", 0)) as free:
        Handler.upstream = free.getsockname()[1]
    defects.before_start()
    subprocess.Popen(command(Handler.upstream))
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
