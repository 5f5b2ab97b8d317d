"""Runs all that docs/performance.md reports of octitui itself: python -m benchmarks [NAME ...]

The large home and the knowledge benchmarks need Debian's python3.11-doc. Their first run is slow.
"""

import subprocess
import sys

from tests.helpers import MODEL, OCTITUI

APP = ["--", *OCTITUI, "-m", MODEL]
RUNS = [
    ["terminal_probe", *APP],
    ["terminal_probe", "--history", "100", *APP],
    ["terminal_probe", "--flood", *APP],
    *(
        [name]
        for name in (
            "engine",
            "debugger",
            "interfaces",
            "chats",
            "workspace",
            "protocols",
            "server",
        )
    ),
    *([name] for name in ("skills", "hooks", "knowledge", "retrieval")),
]

for name, *arguments in RUNS:
    if name in (sys.argv[1:] or [name]):
        print(f"\n== {name} {' '.join(arguments).partition('-- ')[0]}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
