"""An OpenAI-compatible endpoint on loopback that answers from a script.

DIR/script.json is a list of replies, of which the last repeats. Each may have `status`, `headers`,
`hang`, and either `content`, the model's message, or `body`. Every request is added to
DIR/requests.jsonl. It prints one line of JSON when it is ready, and serves until its standard input
closes.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
USAGE = {"prompt_tokens": 2000, "completion_tokens": 100}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = {
            "path": self.path,
            "authorization": self.headers["Authorization"],
            "body": json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
        }
        with (FOLDER / "requests.jsonl").open("a") as log:
            print(json.dumps(request), file=log)
        reply, *rest = json.loads((FOLDER / "script.json").read_text())
        (FOLDER / "script.json").write_text(json.dumps(rest or [reply]))
        if reply.get("hang"):
            self.rfile.read(1)
            return
        message = {"role": "assistant", "content": reply.get("content")}
        completion = {"choices": [{"index": 0, "message": message}], "usage": USAGE}
        body = reply.get("body", json.dumps(completion)).encode()
        self.send_response(reply.get("status", 200))
        for name, value in {"Content-Length": len(body), **reply.get("headers", {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps({"url": f"http://127.0.0.1:{server.server_port}/v1"}), flush=True)
    sys.stdin.buffer.read()
