"""Just enough of Redis's protocol, so that the example needs no package."""

import os
import socket
from io import BufferedReader

ADDRESS = os.environ.get("REDIS_HOST", "127.0.0.1"), int(os.environ.get("REDIS_PORT", "6379"))
# The name of one planted defect, if any.
BROKEN = os.environ.get("BROKEN", "")


def reply(lines: BufferedReader) -> list[str]:
    line = lines.readline().decode().strip()
    kind, rest = line[:1], line[1:]
    if kind in ("", "-"):
        raise ConnectionError(rest)
    if kind == "*":
        return [word for _ in range(int(rest)) for word in reply(lines)]
    if kind == "$":
        return [] if rest == "-1" else [lines.read(int(rest) + 2)[:-2].decode()]
    return [rest]


def redis(*words: object) -> list[str]:
    """The answer as a flat list, without what is nil."""
    parts = [str(word).encode(errors="replace") for word in words]
    request = b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)
    with socket.create_connection(ADDRESS, 5) as server, server.makefile("rb") as lines:
        server.sendall(b"*%d\r\n%s" % (len(parts), request))
        return reply(lines)
