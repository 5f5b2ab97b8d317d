"""Time the knowledge base at 100,000 passages, and the app while it indexes.

    apt install python3.11-doc
    python -m benchmarks.knowledge

The passages are paragraphs of Python's documentation, drawn at random into 5,000 files. Their
vectors are generated, in clusters: embedding so many would take an hour of one core. Queries are
those of questions.tsv, embedded by the real model. The library is kept in the temporary folder,
so only the first run builds it, and a run that is cut off resumes.
"""

import asyncio
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.debugger import app
from benchmarks.retrieval import MODES, SOURCES
from octitui import Engine
from octitui.knowledge.indexing import Report
from octitui.models.embedded.encoder import unit
from octitui.models.embedded.server import ignore_progress
from tests.helpers import OCTITUI
from tests.scripted_model import ScriptedModel

FILES, SECTIONS, KEYS = 5000, 20, 100
SCRATCH = Path(tempfile.gettempdir()) / "octitui-knowledge"
QUERIES = [
    row.split("\t")[1] for row in Path(__file__).with_name("questions.tsv").read_text().splitlines()
]


def write_files() -> None:
    texts = (path.read_text() for path in sorted(SOURCES.rglob("*.txt")))
    prose = [
        p for text in texts for p in text.split("\n\n") if 200 < len(p) < 480 and "==" not in p
    ]
    dice = random.Random(0)
    for number in range(FILES):
        sections = (
            f"# Part {n}\n\n" + " ".join(" ".join(dice.sample(prose, 2)).split())
            for n in range(SECTIONS)
        )
        (path := SCRATCH / f"docs/{number // 100}/{number}.md").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text("\n\n".join(sections))


async def timed(label: str, work) -> None:
    began = time.perf_counter()
    await work
    print(f"{label}: {time.perf_counter() - began:.2f} s", flush=True)


async def build(library) -> None:
    docs, model = SCRATCH / "docs", library.embedder.name
    if not await library.store.sources():
        write_files()
        await library.store.add_source(str(docs))
    await timed(
        "Reading what is new", library.indexer.update(docs, Report(), ignore_progress, bool)
    )
    if await library.vectors.waiting():
        dice = np.random.default_rng(0)
        centres = np.repeat(await library.embedder.embed(QUERIES), 5, axis=0)
        centres += dice.normal(0, 0.05, centres.shape)
        ids = [row[0] for row in await library.store.database.read("SELECT id FROM passages")]
        spread = dice.normal(0, 0.04, (len(ids), centres.shape[1]))
        await library.vectors.save(model, ids, unit(dice.choice(centres, len(ids)) + spread))
    await timed("Giving Chroma what it lacks", library.vectors.update_chroma(ignore_progress))
    print(*await library.sources())


async def in_python() -> None:
    async with Engine.open(home=SCRATCH / "home", workspace=SCRATCH) as engine:
        await engine.embedder.fetch()
        await build(library := await engine.knowledge.open())
        await library.search("warm up")
        for mode in MODES:
            times = []
            for query in QUERIES:
                began = time.perf_counter()
                hits, note = await library.search(query, 5, mode)
                times.append(1000 * (time.perf_counter() - began))
                assert not note and (hits or mode == "keyword")
            p95 = statistics.quantiles(times, n=20)[18]
            print(f"Warm {mode} search: median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms")
        await timed("Checking the unchanged folder", library.index(["docs"]))


def on_the_command_line() -> None:
    environment = os.environ | {"OCTITUI_HOME": str(SCRATCH / "home")}
    for arguments in (
        ["index", "docs"],
        ["search", QUERIES[0]],
        ["search", "--mode=keyword", QUERIES[0]],
    ):
        began, command = time.perf_counter(), [*OCTITUI, "knowledge", *arguments]
        subprocess.run(command, cwd=SCRATCH, env=environment, check=True, capture_output=True)
        print(f"octitui knowledge {' '.join(arguments)}: {time.perf_counter() - began:.2f} s")


def key_echo(label: str, command: str) -> None:
    with app() as terminal:
        terminal.send(command)
        dice, sent = random.Random(0), {}
        for _ in range(KEYS // 50):
            time.sleep(0.2)
            terminal.send("\x15" + (word := "QZ"))
            for _ in range(50):
                time.sleep(dice.uniform(0.03, 0.09))
                word += dice.choice("BCDFHJKVWXZ")
                sent[terminal.send(word[-1])] = word
        time.sleep(0.5)
        delays = [1000 * (terminal.wait_for(word, 10, at) - at) for at, word in sent.items()]
        if command:
            terminal.wait_for("Embedding passages", 10)
    p95 = statistics.quantiles(delays, n=20)[18]
    print(f"Key echo {label}: median {statistics.median(delays):.1f} ms, p95 {p95:.1f} ms")


if __name__ == "__main__":
    asyncio.run(in_python())
    on_the_command_line()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel([]) as model:
        os.chdir(folder)
        os.environ |= {
            "OCTITUI_HOME": f"{folder}/home",
            "OPENAI_API_BASE": f"{model.url}/v1",
            "OPENAI_API_KEY": "x",
        }
        key_echo("at rest", "")
        key_echo("while indexing with the real model", f"/index {SOURCES / 'howto'}\r")
