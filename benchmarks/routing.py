"""How often the router finds the right skill: python -m benchmarks.routing FOLDER

FOLDER holds labelled requests as JSON lines: catalog.jsonl ({name, description}), and dev.jsonl and
history.jsonl ({query, skill}). The ToolE data of the MetaTool benchmark fits this layout.
"""

import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from octitui import Engine
from octitui.skills.reader import slug
from tests.helpers import OCTITUI


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def measure(label, labelled):
    queries = "\n".join(" ".join(row["query"].split()) for row in labelled)
    search = [*OCTITUI, "search", "-", "--json"]
    lines = subprocess.run(search, input=queries, stdout=subprocess.PIPE, text=True, check=True)
    found = [[each["name"] for each in json.loads(line)] for line in lines.stdout.splitlines()]
    pairs = list(zip(labelled, found, strict=True))
    hits = {k: sum(slug(row["skill"]) in names[:k] for row, names in pairs) for k in (1, 5, 10)}
    print(f"{label:32}", *(f"top-{k} {n / len(pairs):.1%} " for k, n in hits.items()), flush=True)


async def confirm(history, each):
    seen = Counter()
    async with Engine.open() as engine:
        for row in history:
            seen[row["skill"]] += 1
            if seen[row["skill"]] <= each:
                await engine.skills.rate(slug(row["skill"]), True, query=row["query"])


def main(data):
    labelled = [row for row in rows(data / "dev.jsonl") if row["skill"]]
    with TemporaryDirectory() as scratch:
        os.environ["OCTITUI_HOME"] = scratch
        os.chdir(scratch)
        Path("config.yaml").write_text("skills: {load: {otherTools: false}}")
        for row in rows(data / "catalog.jsonl"):
            (folder := Path("skills", slug(row["name"]))).mkdir(parents=True)
            description = json.dumps(row["description"], ensure_ascii=False)
            text = f"---\nname: {folder.name}\ndescription: {description}\n---\n"
            (folder / "SKILL.md").write_text(text)
        measure("Descriptions only", labelled)
        asyncio.run(confirm(rows(data / "history.jsonl"), 3))
        measure("With 3 confirmed requests each", labelled)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
