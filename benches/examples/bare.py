"""The limit of speed: a loop that sends the gate's recorded requests and queries, and judges nothing.

The gate plays `behavioral` once through a tap. The loop then sends the same bytes to the same
deployment: each write alone, and what comes between two writes on as many connections as the gate
uses, with no pause between them.
"""

import re
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from deployment import Deployment, launch
from gate import ROOT, Gate, Result, copies, settings
from part import Cases, Part, Results, Row, median

LANES = 3
DATABASE = -1
# What the reference app chooses anew on every run. The length stays, and so every Content-Length.
CHOSEN = re.compile(rb"((?:h|t|tok)_[0-9a-f]{32})")
LENGTH = re.compile(rb"\r\ncontent-length: (\d+)")
READY = b"Z\0\0\0\5I"
# Logs in as the gate does, and hands the socket over, since SCRAM is no part of the loop.
LOG_IN = """import psycopg, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as pipe:
    session = psycopg.connect(sys.stdin.read())
    socket.send_fds(pipe, [b"."], [session.fileno()])
    __import__("os")._exit(0)
"""


@dataclass
class Trip:
    # The index of a process of the app, or DATABASE.
    to: int
    request: bytes = b""
    answer: bytes = b""
    # The request, split so that every second piece is a name that the app chose.
    pieces: list[bytes] = field(default_factory=list)


def carry(near: socket.socket, port: int, to: int, trips: list[Trip]) -> None:
    with near, socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        trip = Trip(to, answer=b"none yet")
        while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 20):
            if source is far:
                trip.answer += data
                near.sendall(data)
                continue
            if trip.answer:
                trips.append(trip := Trip(to))
            trip.request += data
            far.sendall(data)


@contextmanager
def tap(port: int, to: int, trips: list[Trip]) -> Iterator[int]:
    def accept(server: socket.socket) -> None:
        with suppress(OSError):
            while near := server.accept()[0]:
                threading.Thread(target=carry, args=(near, port, to, trips), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, args=(server,), daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


def log_in(at: Deployment) -> socket.socket:
    address = (
        f"host=127.0.0.1 port={at.db_port} dbname=seatrace user=verifier password={at.db_password} "
        "sslmode=disable options='-c jit=off -c plan_cache_mode=force_generic_plan'"
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [str(ROOT / ".tools/python/bin/python"), "-c", LOG_IN, str(theirs.fileno())]
        subprocess.run(command, input=address, text=True, pass_fds=[theirs.fileno()], check=True)
        session = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
    session.setblocking(True)
    return session


def is_whole(answer: bytes, to: int) -> bool:
    if to == DATABASE:
        return answer.endswith(READY)
    head = answer.find(b"\r\n\r\n")
    length = LENGTH.search(answer, 0, head + 2)
    return head >= 0 and len(answer) >= head + 4 + (int(length[1]) if length else 0)


class Loop:
    def __init__(self, at: Deployment) -> None:
        self.at = at
        self.idle = {
            to: [self.connect(to) for _ in range(LANES)] for to in range(len(at.app_ports))
        }
        self.idle[DATABASE] = [log_in(at)]
        self.busy: dict[int, tuple[socket.socket, Trip, bytes]] = {}
        self.names: dict[bytes, bytes] = {}
        self.poll = select.epoll()
        self.different = 0

    def connect(self, to: int) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.at.app_ports[to]))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def send(self, trip: Trip) -> None:
        while not self.idle[trip.to]:
            self.receive()
        connection = self.idle[trip.to].pop()
        connection.sendall(b"".join([self.names.get(piece, piece) for piece in trip.pieces]))
        self.busy[connection.fileno()] = (connection, trip, b"")
        self.poll.register(connection, select.EPOLLIN)

    def receive(self) -> None:
        for number, _ in self.poll.poll(10) or give_up("the app gave no answer"):
            connection, trip, answer = self.busy.pop(number)
            answer += connection.recv(1 << 18) or give_up("the app hung up")
            if not is_whole(answer, trip.to):
                self.busy[number] = (connection, trip, answer)
                continue
            self.poll.unregister(number)
            if trip.request.startswith(b"POST"):
                self.names.update(zip(CHOSEN.findall(trip.answer), CHOSEN.findall(answer)))
            # Only to show that the loop made the app do the same work.
            self.different += len(answer) != len(trip.answer) and trip.to != DATABASE
            self.idle[trip.to].append(connection)

    def drain(self) -> None:
        while self.busy:
            self.receive()

    def play(self, trips: list[Trip]) -> None:
        for trip in trips:
            is_write = trip.to != DATABASE and not trip.request.startswith(b"GET")
            if is_write:
                self.drain()
            self.send(trip)
            if is_write:
                self.drain()
        self.drain()


def give_up(why: str) -> NoReturn:
    raise RuntimeError(why)


def compare(gate: Gate, salt: str) -> Result:
    with copies(salt) as (verifier, app):
        launched = gate.run(verifier, app, "--stage=behavioral")
        with launch(app, {}) as at, ExitStack() as taps:

            def against(ports: list[int], database: int) -> Result:
                secrets = {"LAB_TOKEN": at.lab_token, "VERIFIER_DB_PASSWORD": at.db_password}
                words = [f"--url=http://127.0.0.1:{port}" for port in ports] + settings(secrets)
                words += [f"--database=127.0.0.1:{database}", "--trial", "--stage=behavioral"]
                return gate.command("run", verifier, *words)

            direct = against(at.app_ports, at.db_port)
            trips: list[Trip] = []
            ports = [
                taps.enter_context(tap(port, to, trips)) for to, port in enumerate(at.app_ports)
            ]
            tapped = against(ports, taps.enter_context(tap(at.db_port, DATABASE, trips)))
            if any(run["exit"] for run in (launched, direct, tapped)):
                raise RuntimeError("the reference did not pass")
            # Of the database's, what prepares and executes, and not the login.
            trips = [it for it in trips if it.to != DATABASE or it.request[:1] in (b"P", b"B")]
            for trip in trips:
                trip.pieces = CHOSEN.split(trip.request)
            loop = Loop(at)
            began, busy = time.monotonic(), time.thread_time()
            loop.play(trips)
            seconds, busy = time.monotonic() - began, time.thread_time() - busy
    return {
        "bare": sum(trip.to != DATABASE for trip in trips) / seconds,
        "direct": direct["requests"] / direct["seconds"],
        "launched": launched["requests"] / launched["seconds"],
        "share": busy / seconds,
        "different": loop.different,
    }


def cases(gate: Gate) -> Cases:
    return ((salt, partial(compare, gate, salt)) for salt in "123")


def rows(results: Results) -> list[Row]:
    bare, share = (median(results.values(), name) for name in ["bare", "share"])
    different = sum(run["different"] for run in results.values())

    def ours(measure: str, name: str, *, is_headline: bool = False) -> Row:
        rate = median(results.values(), name)
        figure = f"{rate:.0f} a second against {bare:.0f}: {rate / bare:.2f}"
        return Row(measure, figure, rate >= 0.8 * bare, is_headline)

    return [
        Row("the bare loop", f"{bare:.0f} a second, on {share:.0%} of a core"),
        Row("its answers of another length", str(different), not different),
        ours("the gate, on the same deployment", "direct"),
        ours("requests with the relay, over a bare loop's", "launched", is_headline=True),
    ]


PART = Part(cases, rows)
