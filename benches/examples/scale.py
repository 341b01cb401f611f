"""Ten times the seeds, the operations, or the length of a history.

The verifier is generated, and small in all but the one that grows, so that little of its time is
fixed cost.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

from gate import Gate, Result, write_banks
from part import Cases, Part, Results, Row

APP = Path(__file__).with_name("shelves")
SMALL = {"seeds": 2, "shelves": 1, "steps": 2}
# What grows, and from where. Each shelf has four operations.
GROWN = {"seeds": 100, "shelves": 5, "steps": 2000}

SHELF = """
def put_N(s, name):
    if name in s[N]:
        return expect("WRITES", 409)
    s[N][name] = True
    return expect("WRITES", 201)

def take_N(s, name):
    if not s[N].pop(name, False):
        return expect("WRITES", 404)
    return expect("WRITES", 200)

def look_N(s, name):
    if name not in s[N]:
        return expect("READS", 404)
    return expect("READS", 200)

def list_N(s):
    return expect("READS", 200, {"names": sorted(s[N])})

operation(put_N, name = NAMES)
operation(take_N, name = NAMES)
operation(look_N, name = NAMES)
operation(list_N)
"""


def write_verifier(folder: Path, seeds: int, shelves: int, steps: int) -> None:
    def operation(name: str) -> object:
        return {"operationId": name, "responses": {"default": {"description": "Any."}}}

    parameter = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    paths: dict[str, object] = {"/reset": {"post": operation("reset")}}
    model = f'NAMES = ["a", "b", "c"]\ndef start(): return {{n: {{}} for n in range({shelves})}}\n'
    for n in range(shelves):
        verbs = {"put": f"put_{n}", "delete": f"take_{n}", "get": f"look_{n}"}
        item = {verb: operation(name) for verb, name in verbs.items()}
        paths[f"/{n}/{{name}}"] = {"parameters": [parameter], **item}
        paths[f"/{n}"] = {"get": operation(f"list_{n}")}
        model += SHELF.replace("_N", f"_{n}").replace("[N]", f"[{n}]")
    history = f"[step([put_0, take_0][n % 2], name = NAMES[n % 3]) for n in range({steps})]"
    checks = {"BOOT": ["boot"], "WRITES": [], "READS": ["reads"], "RACES": ["races"]}
    files = {
        "openapi": {"openapi": "3.1.0", "paths": paths},
        "claims": {
            "format": 1,
            "claims": [
                {"id": name, "severity": "major", "promise": "It holds.", "checks": served}
                for name, served in checks.items()
            ],
        },
        "deployment": {
            "format": 1,
            "services": {"app": {"port": 80}},
            "health": "/health",
            "reset": {"operation": {"id": "reset"}},
        },
    }
    write_banks(folder, "scale", seeds)
    (folder / "hidden/model.star").write_text(f'{model}\nscenario("a history", {history})\n')
    (folder / "public").mkdir()
    for name, content in files.items():
        (folder / f"public/{name}.yaml").write_text(json.dumps(content))


def play(gate: Gate, sizes: dict[str, int]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        write_verifier(Path(folder), **sizes)
        return gate.run(Path(folder), APP, "--jobs=1")


def cases(gate: Gate) -> Cases:
    for name, size in GROWN.items():
        for times in [1, 10]:
            yield f"{name}/{times}", partial(play, gate, SMALL | {name: size * times})


def rows(results: Results) -> list[Row]:
    table = []
    for name, size in GROWN.items():
        small, large = results[f"{name}/1"], results[f"{name}/10"]
        for field, unit in [("wall", "s"), ("megabytes", "MB")]:
            ratio = large[field] / small[field]
            figure = f"{small[field]:.1f} to {large[field]:.1f} {unit}: {ratio:.1f} times"
            holds = ratio <= 12 and not small["exit"] and not large["exit"]
            table.append(Row(f"{size} to {10 * size} {name}", figure, holds, is_headline=True))
    return table


PART = Part(cases, rows)
