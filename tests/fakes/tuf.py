"""A TUF repository on loopback, whose one target is the file DIR/targets/trusted_root.json.

It writes its root of trust to DIR/1.root.json, prints its address on one line, and serves DIR until
its standard input closes.
"""

import functools
import hashlib
import json
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
Json = dict[str, object]


def openssl(words: str) -> bytes:
    return subprocess.check_output(["openssl", *words.split()], cwd=FOLDER)


def canonical(value: Json) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def main() -> None:
    openssl("genpkey -algorithm ed25519 -out key")
    public = openssl("pkey -in key -pubout -outform DER")[-32:].hex()
    key: Json = {"keytype": "ed25519", "scheme": "ed25519", "keyval": {"public": public}}
    key_id = hashlib.sha256(canonical(key)).hexdigest()
    target = (FOLDER / "targets/trusted_root.json").read_bytes()
    listed = {"length": len(target), "hashes": {"sha256": hashlib.sha256(target).hexdigest()}}
    roles: dict[str, Json] = {
        "targets": {"targets": {"trusted_root.json": listed}},
        "snapshot": {"meta": {"targets.json": {"version": 1}}},
        "timestamp": {"meta": {"snapshot.json": {"version": 1}}},
    }
    signers = {role: {"keyids": [key_id], "threshold": 1} for role in [*roles, "root"]}
    roles["root"] = {"consistent_snapshot": False, "keys": {key_id: key}, "roles": signers}
    for role, fields in roles.items():
        signed = fields | {
            "_type": role,
            "spec_version": "1.0.31",
            "version": 1,
            "expires": "2999-01-01T00:00:00Z",
        }
        (FOLDER / "signed").write_bytes(canonical(signed))
        signature = {
            "keyid": key_id,
            "sig": openssl("pkeyutl -sign -rawin -inkey key -in signed").hex(),
        }
        name = "1.root.json" if role == "root" else f"{role}.json"
        (FOLDER / name).write_text(json.dumps({"signed": signed, "signatures": [signature]}))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=str(FOLDER))
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
