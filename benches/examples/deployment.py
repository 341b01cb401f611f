"""Starts an app's Procfile as the `process` launcher does, but with no relay."""

import http.client
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

START_SECONDS = 60
STOP_SECONDS = 10

# Below the kernel's own range, where an outgoing connection could take a port before its service.
PORTS = range(10000, 32768)
reserved: set[int] = set()
reserving = threading.Lock()


class NeverHealthy(Exception):
    """A service exited, or the time to start ran out."""


@dataclass(frozen=True)
class Deployment:
    app_ports: list[int]
    db_port: int
    lab_token: str
    db_password: str


@contextmanager
def launch(app: Path, variables: dict[str, str]) -> Iterator[Deployment]:
    commands = read_procfile(app)
    with ExitStack() as stack:
        ports = {name: stack.enter_context(free_port()) for name in commands}
        apps = [port for name, port in ports.items() if name.startswith("app")]
        deployment = Deployment(apps, ports["db"], secrets.token_hex(), secrets.token_hex())
        shared = {
            "PATH": os.environ["PATH"],
            "HOME": str(Path.home()),
            "MODE": "lab",
            "LAB_TOKEN": deployment.lab_token,
            "VERIFIER_DB_PASSWORD": deployment.db_password,
            **{f"{name.upper()}_PORT": str(port) for name, port in ports.items()},
            **variables,
        }
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="seatrace-")))
        folder.chmod(0o711)  # PostgreSQL may run as another user.
        services: dict[str, subprocess.Popen[bytes]] = {}
        stack.callback(stop, services, folder)
        for name, command in commands.items():
            (folder / name).mkdir()
            with (folder / f"{name}.log").open("wb") as log:
                services[name] = subprocess.Popen(
                    ["sh", "-c", command],
                    cwd=app,
                    env=shared | {"PORT": str(ports[name]), "DATA_DIR": str(folder / name)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=0,
                )

        def ready() -> bool:
            for name, service in services.items():
                if has_exited(service):
                    said = (folder / f"{name}.log").read_text(errors="replace")
                    raise NeverHealthy(f"{name} exited: {said[-300:].strip()}")
            return all(map(is_healthy, deployment.app_ports))

        if not wait_until(ready, START_SECONDS):
            raise NeverHealthy(f"not healthy after {START_SECONDS} s")
        yield deployment


def read_procfile(app: Path) -> dict[str, str]:
    lines = [line.strip() for line in (app / "Procfile").read_text().splitlines()]
    pairs = [line.split(":", 1) for line in lines if line and not line.startswith("#")]
    return {name.strip(): command.strip() for name, command in pairs}


@contextmanager
def free_port() -> Iterator[int]:
    with reserving:
        port = secrets.choice(PORTS)
        while port in reserved or not can_bind(port):
            port = secrets.choice(PORTS)
        reserved.add(port)
    try:
        yield port
    finally:
        reserved.discard(port)


def can_bind(port: int) -> bool:
    with socket.socket() as trial, suppress(OSError):
        trial.bind(("127.0.0.1", port))
        return True
    return False


def is_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def has_exited(service: subprocess.Popen[bytes]) -> bool:
    """Leaves it unreaped, so that its group's id cannot pass to a stranger before `stop`."""
    return os.waitid(os.P_PID, service.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def stop(services: dict[str, subprocess.Popen[bytes]], folder: Path) -> None:
    # SIGTERM first, or PostgreSQL leaves a shared memory segment behind.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for service in services.values():
            with suppress(ProcessLookupError):
                os.killpg(service.pid, ending)
        wait_until(lambda: all(map(has_exited, services.values())), STOP_SECONDS)
    for service in services.values():
        service.wait()
    # PostgreSQL's children leave its group, but they work in its folder and end soon after it.
    if not wait_until(lambda: not is_in_use(folder.resolve()), STOP_SECONDS):
        raise RuntimeError(f"a process still works in {folder}")


def is_in_use(folder: Path) -> bool:
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if Path(os.readlink(f"/proc/{process}/cwd")).is_relative_to(folder):
                return True
    return False
