"""GitHub Apps: their registration from a manifest, and the calls that they sign themselves."""

import base64
import json
import secrets
import subprocess
import tempfile
import time
from urllib.parse import parse_qs

import github_shapes as shapes
from github_state import App, Refusal, Reply, Request, Token, World, covers, new_token, reply


def create(world: World, app: App) -> str:
    """Returns its private key."""
    world.apps[app.id] = app
    key = world.key(app)
    if not key.exists():
        # PKCS #1, which is the form that GitHub hands out.
        command = ["openssl", "genrsa", "-traditional", "-out", str(key), "2048"]
        subprocess.run(command, check=True, capture_output=True)
    return key.read_text()


def register(world: World, request: Request, _: str) -> Reply:
    """Answers the form as if a person had confirmed it at once."""
    manifest = json.loads(parse_qs(request.body.decode())["manifest"][0])
    if "url" not in manifest or len(manifest.get("name", "")) > 34:
        raise Refusal(422, "url is required, and a name has at most 34 characters")
    code = secrets.token_hex(20)
    world.manifests[code] = manifest
    return Reply(302, b"", {"Location": f"{manifest['redirect_url']}?code={code}"})


def convert(world: World, _: Request, code: str) -> Reply:
    if (manifest := world.manifests.pop(code, None)) is None:
        raise Refusal(404, "Not Found")
    app = App(
        len(world.apps) + 7, manifest["name"], {}, permissions=manifest["default_permissions"]
    )
    keys = {
        "pem": create(world, app),
        "client_id": "Iv1",
        "client_secret": "s",
        "webhook_secret": None,
    }
    page = {"html_url": f"{world.url}/apps/{app.slug}"}
    return reply(201, shapes.app(world, app.id, app.slug) | keys | page)


def installation_page(world: World, _: Request, slug: str) -> Reply:
    return Reply(200, f"<h1>Install {slug}</h1>".encode(), {"Content-Type": "text/html"})


def decoded(part: str) -> bytes:
    return base64.urlsafe_b64decode(part + "=" * (-len(part) % 4))


def signer(world: World, request: Request) -> App:
    try:
        head, payload, signature = request.credential().split(".")
        claims = json.loads(decoded(payload))
        algorithm, app = json.loads(decoded(head))["alg"], world.apps[int(claims["iss"])]
        now = time.time()
        timely = claims["iat"] <= now < claims["exp"] <= now + 600
        with tempfile.NamedTemporaryFile(dir=world.folder, buffering=0) as file:
            file.write(decoded(signature))
            key = str(world.key(app))
            verified = subprocess.run(
                ["openssl", "dgst", "-sha256", "-prverify", key, "-signature", file.name],
                input=f"{head}.{payload}".encode(),
                capture_output=True,
                check=False,
            )
        if algorithm == "RS256" and timely and verified.returncode == 0:
            return app
    except (KeyError, TypeError, ValueError):
        pass
    raise Refusal(401, "A JSON web token could not be decoded")


def installation(world: World, request: Request, repository: str) -> Reply:
    app = signer(world, request)
    if repository not in app.repositories:
        raise Refusal(404, "Not Found")
    return reply(200, shapes.installation(world, app, app.repositories[repository]))


def mint(world: World, request: Request, installation: str) -> Reply:
    app, body = signer(world, request), request.json()
    if int(installation) != app.installation:
        raise Refusal(404, "Not Found")
    names, wanted = body.get("repositories", []), body.get("permissions", {})
    ids = body.get("repository_ids", [])
    if not (isinstance(names, list) and isinstance(ids, list) and isinstance(wanted, dict)):
        raise Refusal(422, "repositories are lists, and permissions is an object")
    grants = {
        name: held
        for name, held in app.repositories.items()
        if not (names or ids) or name.partition("/")[2] in names or shapes.id_of(name) in ids
    }
    if len(grants) < len(names) + len(ids):
        raise Refusal(422, "a repository is not accessible to the installation")
    for name, held in grants.items():
        held = {"metadata": "read"} | held
        for key, level in wanted.items():
            if level not in ("read", "write") or not covers(held.get(key), level):
                raise Refusal(422, "the permissions requested are not granted to this installation")
        grants[name] = wanted or held
    expires = time.time() + app.lifetime
    token = Token(new_token(app.id), f"{app.slug}[bot]", grants, app.id, True, expires)
    world.tokens[token.token] = token
    minted = {
        "token": token.token,
        "expires_at": shapes.moment(expires),
        "permissions": {key: level for held in grants.values() for key, level in held.items()},
        "repository_selection": "selected",
        "repositories": [shapes.repository(world, name) for name in grants],
    }
    return reply(201, minted)
