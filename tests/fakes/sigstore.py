"""A Sigstore instance on loopback: the Actions ID-token endpoint, Fulcio and a timestamp authority.

Like GitHub's own instance it keeps no log. It writes trusted-root.json, signing-config.json,
tsa-root.pem, tsa.pem and requests.log into DIR, prints one line of JSON when it is ready, and
serves until its standard input closes.
"""

import argparse
import base64
import json
import secrets
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

ISSUER = "https://token.actions.githubusercontent.com"
TOKEN_PATH = "/token"
FULCIO_PATH = "/api/v2/signingCert"
TIMESTAMP_PATH = "/api/v1/timestamp"
DAY = 24 * 60 * 60

BOOLEAN, INTEGER, BITS, OCTETS, OID, UTF8, TIME, SEQUENCE, SET = 1, 2, 3, 4, 6, 12, 23, 48, 49
VERSION, EXTENSIONS, URI = 0xA0, 0xA3, 0x86
# Object identifiers, as DER holds them.
ORGANIZATION_NAME, COMMON_NAME = bytes.fromhex("55040a"), bytes.fromhex("550403")
KEY_USAGE, ALT_NAME, EXTENDED_KEY_USAGE = (bytes([0x55, 0x1D, arc]) for arc in (15, 17, 37))
CODE_SIGNING = bytes.fromhex("2b06010505070303")
ECDSA_WITH_SHA256 = bytes.fromhex("2a8648ce3d040302")
FULCIO_CLAIMS = bytes.fromhex("2b0601040183bf3001")  # 1.3.6.1.4.1.57264.1

# gh chooses its policy by the one Organization of the issuer, so it must not be sigstore.dev.
ORGANIZATION = "blindgate tests"

OPENSSL_CONFIG = """
[req]
string_mask = utf8only
distinguished_name = empty
[empty]
[tsa]
default_tsa = authority
[authority]
serial = tsa.serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.3.6.1.4.1.57264.2
digests = sha256, sha384, sha512
ess_cert_id_alg = sha256
[root]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[stamping]
keyUsage = critical, digitalSignature
extendedKeyUsage = critical, timeStamping
"""


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def utc(pattern: str, offset: int) -> str:
    return time.strftime(pattern, time.gmtime(time.time() + offset))


def base64url(value: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def der(tag: int, *parts: bytes) -> bytes:
    size = sum(map(len, parts))
    digits = size.to_bytes(max(1, (size.bit_length() + 7) // 8))
    length = digits if size < 0x80 else bytes([0x80 + len(digits)]) + digits
    return bytes([tag]) + length + b"".join(parts)


def extension(oid: bytes, value: bytes, *, critical: bool = False) -> bytes:
    flag = der(BOOLEAN, b"\xff") if critical else b""
    return der(SEQUENCE, der(OID, oid), flag, der(OCTETS, value))


class Instance:
    """The keys and the three services. The caller sends one request at a time."""

    def __init__(self, work: Path, repository: str, workflow: str) -> None:
        self.work = work
        self.repository = repository
        self.identity = f"https://github.com/{workflow}"
        self.subject = f"repo:{repository}:ref:refs/heads/main"
        self.request_token = secrets.token_hex(16)
        self.tokens: set[str] = set()
        (work / "openssl.cnf").write_text(OPENSSL_CONFIG)
        (work / "tsa.serial").write_text("01\n")
        self.create("fulcio", "-extensions root")
        self.create("tsa-root", "-extensions root")
        self.create("tsa", "-extensions stamping -CA tsa-root.pem -CAkey tsa-root.key")

    def openssl(self, words: str, *more: str) -> bytes:
        command = ["openssl", *words.split(), *more]
        return subprocess.run(
            command, cwd=self.work, stdin=subprocess.DEVNULL, capture_output=True, check=True
        ).stdout

    def create(self, name: str, options: str) -> None:
        self.openssl(
            "req -config openssl.cnf -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
            f" -days 365 {options} -keyout {name}.key -out {name}.pem -subj",
            f"/O={ORGANIZATION}/CN={name}",
        )

    def pem(self, name: str) -> str:
        return (self.work / f"{name}.pem").read_text()

    def authority(self, url: str, *chain: str) -> dict[str, object]:
        chain_der = [ssl.PEM_cert_to_DER_cert(self.pem(name)) for name in chain]
        return {
            "subject": {"organization": ORGANIZATION, "commonName": chain[-1]},
            "uri": url,
            "certChain": {
                "certificates": [{"rawBytes": base64.b64encode(one).decode()} for one in chain_der]
            },
            "validFor": {"start": utc("%Y-%m-%dT%H:%M:%SZ", -DAY)},
        }

    def publish(self, directory: Path, url: str) -> None:
        def endpoint(address: str) -> dict[str, object]:
            valid = {"start": "2020-01-01T00:00:00Z"}
            return {"url": address, "majorApiVersion": 1, "validFor": valid, "operator": "tests"}

        root = {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [self.authority(url, "fulcio")],
            "timestampAuthorities": [self.authority(url + TIMESTAMP_PATH, "tsa", "tsa-root")],
        }
        config = {
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": [endpoint(url)],
            "tsaUrls": [endpoint(url + TIMESTAMP_PATH)],
            "tsaConfig": {"selector": "ANY"},
        }
        # gh reads a root only if it is one line that ends in a newline.
        (directory / "trusted-root.json").write_text(json.dumps(root) + "\n")
        (directory / "signing-config.json").write_text(json.dumps(config) + "\n")
        for name in ("tsa", "tsa-root"):
            (directory / f"{name}.pem").write_text(self.pem(name))

    def token(self, authorization: str, query: str) -> bytes:
        if authorization.lower() != f"bearer {self.request_token}":
            raise RefusedError(401, "wrong request token")
        parameters = parse_qs(query)
        if "api-version" not in parameters:
            raise RefusedError(400, "the query of the token URL was dropped")
        audience = parameters.get("audience", ["https://github.com"])[0]
        now = int(time.time())
        claims = {"iss": ISSUER, "sub": self.subject, "aud": audience, "iat": now, "exp": now + 300}
        token = f"{base64url({'alg': 'RS256'})}.{base64url(claims)}.{secrets.token_urlsafe(32)}"
        if audience == "sigstore":
            self.tokens.add(token)
        return json.dumps({"value": token}).encode()

    def certificate(self, body: bytes) -> bytes:
        request = json.loads(body)
        token = request["credentials"]["oidcIdentityToken"]
        if token not in self.tokens:
            # Quoting the token lets a test see whether a client repeats it.
            raise RefusedError(401, f"{token} was not issued here for the audience sigstore")
        key = request["publicKeyRequest"]
        (self.work / "leaf.pub").write_text(key["publicKey"]["content"])
        (self.work / "proof").write_bytes(base64.b64decode(key["proofOfPossession"]))
        (self.work / "subject").write_text(self.subject)
        self.openssl("dgst -sha256 -verify leaf.pub -signature proof subject")

        leaf = self.leaf(self.openssl("pkey -pubin -in leaf.pub -outform DER"))
        chain = {"certificates": [ssl.DER_cert_to_PEM_cert(leaf), self.pem("fulcio")]}
        return json.dumps({"signedCertificateEmbeddedSct": {"chain": chain}}).encode()

    def leaf(self, public_key: bytes) -> bytes:
        """Put together here, for OpenSSL 3.0 cannot certify a bare key for only ten minutes."""
        owner = self.repository.split("/")[0]
        claims = {
            8: ISSUER,
            9: self.identity,
            11: "github-hosted",
            12: f"https://github.com/{self.repository}",
            14: "refs/heads/main",
            16: f"https://github.com/{owner}",
            18: self.identity,
        }
        extensions = [
            extension(KEY_USAGE, der(BITS, b"\x07\x80"), critical=True),  # digitalSignature
            extension(EXTENDED_KEY_USAGE, der(SEQUENCE, der(OID, CODE_SIGNING))),
            extension(ALT_NAME, der(SEQUENCE, der(URI, self.identity.encode())), critical=True),
        ]
        for arc, value in claims.items():
            extensions.append(extension(FULCIO_CLAIMS + bytes([arc]), der(UTF8, value.encode())))
        issuer = [
            der(SET, der(SEQUENCE, der(OID, oid), der(UTF8, value.encode())))
            for oid, value in ((ORGANIZATION_NAME, ORGANIZATION), (COMMON_NAME, "fulcio"))
        ]
        validity = [der(TIME, utc("%y%m%d%H%M%SZ", offset).encode()) for offset in (0, 600)]
        algorithm = der(SEQUENCE, der(OID, ECDSA_WITH_SHA256))
        body = der(
            SEQUENCE,
            der(VERSION, der(INTEGER, b"\x02")),
            der(INTEGER, b"\x01" + secrets.token_bytes(16)),
            algorithm,
            der(SEQUENCE, *issuer),
            der(SEQUENCE, *validity),
            der(SEQUENCE),
            public_key,
            der(EXTENSIONS, der(SEQUENCE, *extensions)),
        )
        (self.work / "body").write_bytes(body)
        signature = self.openssl("dgst -sha256 -sign fulcio.key body")
        return der(SEQUENCE, body, algorithm, der(BITS, b"\x00", signature))

    def timestamp(self, body: bytes) -> bytes:
        (self.work / "query.tsq").write_bytes(body)
        return self.openssl("ts -reply -config openssl.cnf -queryfile query.tsq")


def handler(instance: Instance, log: Path, outages: int) -> type[BaseHTTPRequestHandler]:
    lock = threading.Lock()
    seen: dict[str, int] = {}

    class Handler(BaseHTTPRequestHandler):
        def route(self, body: bytes) -> tuple[int, str, bytes]:
            url = urlsplit(self.path)
            seen[url.path] = seen.get(url.path, 0) + 1
            if seen[url.path] <= outages:
                raise RefusedError(503, "try again")
            if (self.command, url.path) == ("GET", TOKEN_PATH):
                authorization = self.headers.get("Authorization", "")
                return 200, "application/json", instance.token(authorization, url.query)
            if (self.command, url.path) == ("POST", FULCIO_PATH):
                return 201, "application/json", instance.certificate(body)
            if (self.command, url.path) == ("POST", TIMESTAMP_PATH):
                return 201, "application/timestamp-reply", instance.timestamp(body)
            raise RefusedError(404, "no such service")

        def serve(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
            with lock:
                try:
                    status, kind, reply = self.route(body)
                except RefusedError as refusal:
                    status, kind, reply = refusal.status, "text/plain", str(refusal).encode()
                except subprocess.CalledProcessError as error:
                    status, kind, reply = 400, "text/plain", error.stderr
                except (KeyError, TypeError, ValueError) as error:
                    status, kind, reply = 400, "text/plain", repr(error).encode()
                with log.open("a") as lines:
                    lines.write(f"{self.command} {urlsplit(self.path).path} {status}\n")
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def do_GET(self) -> None:
            self.serve()

        def do_POST(self) -> None:
            self.serve()

        def log_message(self, format: str, *args: object) -> None:
            """Requests go to requests.log, not to standard error."""

    return Handler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--repository", default="acme/app", help="the repository that signs")
    parser.add_argument("--workflow", help="OWNER/NAME/PATH@REF of a reusable workflow that signs")
    parser.add_argument(
        "--outages", type=int, default=0, help="how often each service answers 503 at first"
    )
    options = parser.parse_args()
    own_workflow = f"{options.repository}/.github/workflows/blindgate.yml@refs/heads/main"
    options.directory.mkdir(parents=True, exist_ok=True)
    log = options.directory / "requests.log"
    log.write_text("")

    with tempfile.TemporaryDirectory(dir=options.directory) as work:
        instance = Instance(Path(work), options.repository, options.workflow or own_workflow)
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler(instance, log, options.outages))
        url = f"http://127.0.0.1:{server.server_port}"
        instance.publish(options.directory, url)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ready = {
            "url": url,
            "timestamp_url": url + TIMESTAMP_PATH,
            "token_url": f"{url}{TOKEN_PATH}?api-version=2.0",
            "request_token": instance.request_token,
            "identity": instance.identity,
            "issuer": ISSUER,
        }
        print(json.dumps(ready), flush=True)
        sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
