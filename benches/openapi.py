#!/usr/bin/env python3
"""Times `init` and `check` on a large OpenAPI description in JSON, such as GitHub's.

A smaller one is grown to --megabytes, by copies of its paths and components under new names.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

from lab import RELEASE


def grown(text: str, copies: int) -> str:
    whole = json.loads(text)
    for number in range(1, copies):
        mark = f"copy{number}-"
        renamed = text.replace('"operationId": "', f'"operationId": "{mark}')
        for kind in whole["components"]:
            renamed = renamed.replace(f"#/components/{kind}/", f"#/components/{kind}/{mark}")
        copy = json.loads(renamed)
        whole["paths"] |= {f"/{mark}{path}": item for path, item in copy["paths"].items()}
        for kind, named in copy["components"].items():
            whole["components"][kind] |= {mark + name: item for name, item in named.items()}
    return json.dumps(whole, indent=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--megabytes", type=float, default=10)
    options = parser.parse_args()
    text = options.description.read_text()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "api.json")
        file.write_text(grown(text, math.ceil(options.megabytes * 1e6 / len(text))))
        print(f"{file.stat().st_size / 1e6:.1f} MB")
        for words in [["init", "--openapi", str(file)], ["check"]]:
            command, began = [options.binary, *words, "--verifier", f"{folder}/v"], time.monotonic()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                raise SystemExit(f"{words[0]} failed")
            print(f"{words[0]:6}{time.monotonic() - began:5.1f} s {usage.ru_maxrss / 1000:4.0f} MB")


if __name__ == "__main__":
    main()
