"""Prints cosmic-ray's mutants of the named files, in the JSON form of `cargo mutants --list`.

The files are parsed, and never run.
"""

# mypy: disable-error-code="import-not-found, import-untyped"
import json
import sys
from collections.abc import Iterator
from os.path import commonprefix
from pathlib import Path

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names


def position(text: str, offset: int) -> dict[str, int]:
    return {"line": text.count("\n", 0, offset) + 1, "column": offset - text.rfind("\n", 0, offset)}


def describe(file: str, old: str, new: str) -> dict[str, object]:
    start = len(commonprefix([old, new]))
    kept = len(commonprefix([old[start:][::-1], new[start:][::-1]]))
    place = position(old, start)
    line = (new.split("\n") + [""])[place["line"] - 1].strip()
    return {
        "name": f"{file}:{place['line']}: {line}",
        "file": file,
        "span": {"start": place, "end": position(old, len(old) - kept)},
        "replacement": new[start : len(new) - kept],
    }


def mutants(file: str, lines: set[int]) -> Iterator[dict[str, object]]:
    text = Path(file).read_bytes().decode()
    nodes = list(ast_nodes(get_ast(text)))
    for kind in map(get_operator, operator_names()):
        if kind.arguments():
            continue
        starts = (start for node in nodes for start, _ in kind().mutation_positions(node))
        for occurrence, (line, _) in enumerate(starts):
            mutated = mutate_code(text, kind(), occurrence) if line in lines else None
            if mutated not in (None, text):
                yield describe(file, text, mutated)


# Each file's name is followed by its changed lines, as in `db/table.py 3,4,17`.
changed = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
found = [it for file, lines in changed for it in mutants(file, set(map(int, lines.split(","))))]
json.dump(found, sys.stdout)
