"""Git over SSH, for deploy keys. This needs AsyncSSH."""

import asyncio
import re
import threading
import time
from asyncio.subprocess import PIPE

import asyncssh
from github_git import environment
from github_state import REPOSITORY, World


class Server(asyncssh.SSHServer):
    """Admits any key. Which repository it opens is decided for each command."""

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self.connection = conn

    def public_key_auth_supported(self) -> bool:
        return True

    def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        self.connection.set_extra_info(key=key.export_public_key().decode().split()[:2])
        return username == "git"


async def forward(
    world: World, client: "asyncssh.SSHReader[bytes]", git: asyncio.StreamWriter
) -> None:
    """Passes on what the client sends, and logs which objects it wants."""
    while chunk := await client.read(1 << 16):
        if wanted := re.findall(r"want \w+", chunk.decode(errors="replace")):
            world.requests.append(
                {"git": "fetch", "lines": wanted, "at": time.time_ns() // 1_000_000}
            )
        git.write(chunk)
    git.close()


async def run_git(world: World, session: "asyncssh.SSHServerProcess[bytes]") -> None:
    asked = re.fullmatch(
        rf"git-(upload|receive)-pack '/?({REPOSITORY})\.git'", session.command or ""
    )
    keys = world.settings(asked[2]).keys if asked else []
    held = [it for it in keys if it["key"].split()[:2] == session.get_extra_info("key")]
    if not asked or not held or (asked[1] == "receive" and held[0]["read_only"]):
        session.stderr.write(b"ERROR: Repository not found.\n")
        session.exit(1)
        return
    variables = environment() | {"GIT_PROTOCOL": session.env.get("GIT_PROTOCOL", "")}
    git = await asyncio.create_subprocess_exec(
        "git", f"{asked[1]}-pack", world.bare(asked[2]), env=variables, stdin=PIPE, stdout=PIPE
    )
    assert git.stdin is not None and git.stdout is not None
    forwarding = asyncio.create_task(forward(world, session.stdin, git.stdin))
    while chunk := await git.stdout.read(1 << 16):
        session.stdout.write(chunk)
    forwarding.cancel()
    session.exit(await git.wait())


def start(world: World) -> int:
    """Returns the port. GET /meta lists the host key from now on."""
    key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
    world.ssh_keys = [key.export_public_key().decode().strip()]

    async def listen() -> int:
        server = await asyncssh.listen(
            "127.0.0.1",
            server_factory=Server,
            server_host_keys=[key],
            process_factory=lambda session: run_git(world, session),
            encoding=None,
            gss_host=None,
            port=0,
        )
        return server.get_port()

    threading.Thread(target=loop.run_forever, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(listen(), loop).result()
