"""An image registry on loopback that treats callers as Docker Hub does.

Every tag of `open/NAME` and `private/NAME` is an image with the one file /stamp. Only the login
runner:sesame may see the second kind. Without it, a manifest's HEAD is free and its GET is over the
rate limit. Each pull with the login is added to DIR/pulled. It prints one line of JSON when it is
ready, and serves until its standard input closes.
"""

import base64
import gzip
import hashlib
import io
import json
import platform
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LOGIN = "Basic " + base64.b64encode(b"runner:sesame").decode()
KIND = "application/vnd.docker."
MANIFEST = KIND + "distribution.manifest.v2+json"


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def image() -> tuple[bytes, dict[str, bytes]]:
    """The manifest, and its blobs by their digests."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("stamp"))
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    root = {"type": "layers", "diff_ids": [digest(archive.getvalue())]}
    config = json.dumps({"architecture": architecture, "os": "linux", "rootfs": root}).encode()
    blobs = {
        "container.image.v1+json": config,
        "image.rootfs.diff.tar.gzip": gzip.compress(archive.getvalue()),
    }
    first, *layers = (
        {"mediaType": KIND + kind, "size": len(it), "digest": digest(it)}
        for kind, it in blobs.items()
    )
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": first, "layers": layers}
    return json.dumps(manifest).encode(), {digest(it): it for it in blobs.values()}


IMAGE, BLOBS = image()


def error(code: str, message: str) -> bytes:
    return json.dumps({"errors": [{"code": code, "message": message}]}).encode()


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> tuple[int, bytes]:
        caller = self.headers.get("Authorization")
        if self.path.startswith("/token"):
            return 200, json.dumps({"token": "runner" if caller == LOGIN else "anyone"}).encode()
        if caller is None or (self.path.startswith("/v2/private/") and caller != "Bearer runner"):
            return 401, error("UNAUTHORIZED", "authentication required")
        if "/blobs/" in self.path:
            return 200, BLOBS[self.path.rpartition("/")[2]]
        if self.command == "GET" and caller != "Bearer runner":
            return 429, error("TOOMANYREQUESTS", "You have reached your pull rate limit.")
        if caller == "Bearer runner":
            with Path(sys.argv[1], "pulled").open("a") as log:
                print(self.path, file=log)
        return 200, IMAGE

    def do_GET(self) -> None:
        status, body = self.answer()
        self.send_response(status)
        if status == 401:
            realm = f"http://{self.headers['Host']}/token"
            self.send_header("WWW-Authenticate", f'Bearer realm="{realm}",service="test"')
        self.send_header("Content-Type", MANIFEST if body == IMAGE else "application/json")
        self.send_header("Docker-Content-Digest", digest(body))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps({"host": f"127.0.0.1:{server.server_port}"}), flush=True)
    sys.stdin.buffer.read()
