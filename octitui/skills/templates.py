"""What a new skill starts as."""

from typing import NamedTuple


class Template(NamedTuple):
    about: str
    body: str
    files: dict[str, str] = {}
    metadata: str = ""


_SCRIPT = '''\
"""Runs in the sandbox. Files that it saves in OUTPUT_DIR go to the user."""

import os
import sys
from pathlib import Path

text = " ".join(sys.argv[1:])
Path(os.environ.get("OUTPUT_DIR", "/output"), "result.txt").write_text(text)
print(f"Saved {len(text.split())} words in result.txt")
'''

_PROGRAM = '''\
"""Gets {"query": ...} on stdin. What it prints is the answer, and a non-zero exit fails."""

import json
import sys

query = json.load(sys.stdin)["query"]
print(json.dumps({"result": f"You asked: {query}"}))
'''

TEMPLATES = {
    "instructions": Template(
        "steps for the agent to follow",
        "1. Say what to look at first.\n2. Say what to do with it.\n3. Say what the answer holds.",
    ),
    "script": Template(
        "steps, and a script that runs in the sandbox",
        "1. Run `scripts/run.py` with the user's text as its arguments.\n"
        "2. Tell the user what it printed.",
        {"scripts/run.py": _SCRIPT},
    ),
    "program": Template(
        "a script that answers the request by itself, on this machine",
        "`scripts/invoke.py` gets the request, and prints the answer.",
        {"scripts/invoke.py": _PROGRAM},
    ),
    "http": Template(
        "a web service that answers the request",
        'The request is posted to the endpoint as `{"query": "..."}`.',
        metadata="metadata:\n  endpoint: http://127.0.0.1:8000/answer\n",
    ),
}
