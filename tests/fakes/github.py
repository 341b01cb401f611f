"""GitHub on loopback: the REST calls that blindgate makes, and git over HTTP.

`python3 github.py DIR` prints {"api_url", "server_url"} on one line when it is ready, and exits
when its stdin closes. The API also answers under /api/v3, as on an Enterprise Server. Each bare
repository DIR/repos/OWNER/NAME.git is served at server_url/OWNER/NAME.git, to basic
authentication with a token as the password. Tests may read and write those folders directly.

Tests steer it by POSTing a JSON object to /_fake/NAME. An unknown field is a 400. Below, `=`
gives a default, and GRANTS is {"OWNER/NAME": {PERMISSION: "read" or "write"}}, with the
permissions contents (git), pull_requests and checks.

repos    repository, public=false, default_branch="main" -> {path, url}
         Makes the bare repository unless it is there. Anyone may fetch a public one.
tokens   repositories: GRANTS, login="github-actions[bot]", token=a long ghs_ one -> {token}
         A login without "[bot]" makes it a person's, which cannot write check runs.
         admin_of=null or an account, in whose repositories it may do everything.
accounts name, plan="team", shows_plans=true (to any token): a person or an organisation
install  repository: installs the App that was registered last, as a person would in the browser
settings repository, and any of secrets (names), roles ({LOGIN: "pull", "push" or "admin"}), keys,
         invited (logins), rulesets and runs (of workflows), which replace what it has
protection repository, checks: those that classic branch protection requires
ssh      -> {server}. Serves git over SSH from now on, to deploy keys.
apps     id, slug, repositories: GRANTS, lifetime=3600 -> {private_key}
         Installs an App on those repositories. `lifetime` is that of its tokens, in seconds.
         With selection="all" and `permissions`, the organisation lists it as installed everywhere.
expire   token=every one that an App has minted
pulls    repository, number, head_ref, base_ref="main", author="builder", draft=false, open=true,
         merged=false, fork=null or "OWNER/NAME", fork_deleted=false
         Again with the same number, it changes only the fields given. While the pull request is
         open, its head and refs/pull/N/head follow the branch.
rules    repository, branch, rules: a list in the form that GitHub returns
comments repository, number, body, user="builder" or null, count=1 -> {id}
delete   comment: an id
meta     ssh_keys: the host keys that GET /meta lists
outage   on=true. All but /_fake/ answers 503.
faults   Queues one. A request meets the first that matches it and has `times` left.
         method=any, path="" (a regular expression, searched for in the path)
         git=null, "fetch" or "push": matches once for each of them; null matches only the API
         skip=0 matches go by, then it bites times=1 times (-1 is for ever)
         stored=false: if true, the request takes effect before the fault
         delay=0 seconds pass, and then, by `kind`:
           "status" (the default) answers status=502, with message=a stock one
           "primary" and "secondary" are the rate limits, with status=403. They last `seconds`;
               a secondary one without `seconds` sends no Retry-After
           "drop" closes the connection, and "slow" gives the true answer
clear    Forgets the faults and the request log.

GET /_fake/state gives these lists, each in order:

comments    id, repository, number, user, body, history (every body it has had)
check_runs  id, repository, head_sha, name, app (a slug), status, conclusion, title, summary,
            text, details_url, external_id, history (each "pending" or conclusion it was given)
settings    by repository: its environments with their secrets in the clear, keys, rulesets and more
tokens      token, login, repositories, minted
faults      as queued, with `bites`, which is the receipt
requests    method, path, query, login, status (0 if there is no answer yet, or was none), at (Unix
            milliseconds), encodings (of the body), git (null, "fetch" or "push"), and `lines`:
            what git asked for, as "want SHA", "filter blob:none" or "OLD NEW REF"
"""

import contextlib
import gzip
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import github_control
import github_git
import github_routes
from github_state import Json, Refusal, Reply, Request, World

ENCODINGS = ("transfer-encoding", "content-encoding")


def answer(world: World, request: Request) -> Reply:
    try:
        if request.path.startswith("/_fake/"):
            with world.lock:
                return github_control.serve(world, request)
        if github_git.service(request):
            return github_git.serve(world, request)
        with world.lock:
            return github_routes.serve(world, request)
    except Refusal as refusal:
        return refusal.reply


def answer_with_faults(world: World, request: Request) -> Reply | None:
    git = github_git.service(request)
    with world.lock:
        token = world.tokens.get(request.credential())
        entry: Json = {
            "method": request.method,
            "path": request.path,
            "query": request.query,
            "login": token.login if token else None,
            "status": 0,
            "at": time.time_ns() // 1_000_000,
            "git": git,
            "encodings": [request.headers[name] for name in ENCODINGS if name in request.headers],
            "lines": github_git.lines(request) if git else [],
        }
        world.requests.append(entry)
        outage = world.outage
        fault = None
        if not outage and (git is None or github_git.is_decisive(world, request)):
            fault = next((each for each in world.faults if each.meets(request, git)), None)

    reply: Reply | None
    if outage:
        reply = Reply(503, b"<html>No server is available.</html>", {"Content-Type": "text/html"})
    elif fault is None:
        reply = answer(world, request)
    else:
        stored = answer(world, request) if fault.stored else None
        time.sleep(fault.delay)
        reply = (stored or answer(world, request)) if fault.kind == "slow" else fault.reply()
    with world.lock:
        entry["status"] = reply.status if reply else 0
    return reply


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    world: World

    def server_bind(self) -> None:
        # The inherited one looks up the host's name, which can take seconds without a network.
        self.socket.bind(("127.0.0.1", 0))
        self.server_port = self.socket.getsockname()[1]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            chunks = []
            while size := int(self.rfile.readline().split(b";")[0], 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            while self.rfile.readline().strip():
                pass
            body = b"".join(chunks)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def respond(self) -> None:
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), headers, self.read_body()
        )
        serve = answer if url.path.startswith("/_fake/") else answer_with_faults
        reply = serve(self.server.world, request)
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": str(len(reply.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

    def handle(self) -> None:
        # A client that has timed out is gone by the time its answer is ready.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: github.py DIR")
    server = Server(("127.0.0.1", 0), Handler)
    url = f"http://127.0.0.1:{server.server_port}"
    server.world = World(Path(sys.argv[1]).resolve(), url)
    (server.world.folder / "repos").mkdir(parents=True, exist_ok=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps({"api_url": url, "server_url": url}), flush=True)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
