"""A small home and a large one, for the other benchmarks.

The large one has 1,000 sessions, 5,000 skills, 1,000 hooks and 100,000 passages. Those are
paragraphs of Python's documentation (apt install python3.11-doc), drawn at random into 5,000
files. Their vectors are generated, in clusters: embedding so many would take an hour of one core.
It is built once, in the temporary folder, and each run gets a copy.
"""

import asyncio
import os
import random
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.retrieval import SOURCES
from benchmarks.skills import sentence, skill_text, vocabulary
from benchmarks.terminal_probe import markdown
from octitui import Engine
from octitui.config.paths import Paths
from octitui.knowledge.indexing import Report
from octitui.models.embedded.encoder import unit
from octitui.models.embedded.server import ignore_progress
from tests.helpers import MODEL
from tests.hook_helpers import WEBHOOK, when, write_hook
from tests.scripted_model import ScriptedModel

SESSIONS, SKILLS, HOOKS, FILES, SECTIONS = 1000, 5000, 1000, 5000, 20
LARGE = Path(tempfile.gettempdir()) / "octitui-large"
QUERIES = [
    row.split("\t")[1] for row in Path(__file__).with_name("questions.tsv").read_text().splitlines()
]


@contextmanager
def new_home(large: bool = False) -> Iterator[ScriptedModel]:
    """Sets the environment and the working folder, and yields the model that they point to."""
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel([]) as model:
        os.environ |= {"OPENAI_API_BASE": f"{model.url}/v1", "ANTHROPIC_API_BASE": model.url}
        os.environ |= {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
        os.environ |= {"OCTITUI_HOME": f"{scratch}/home", "OCTITUI_MODEL": MODEL}
        workspace = (LARGE if large else Path(scratch)) / "work"
        workspace.mkdir(parents=True, exist_ok=True)
        with chdir(workspace):
            if large and not (LARGE / "home").exists():
                asyncio.run(_fill(model, asyncio.run(vocabulary())))
                shutil.move(f"{scratch}/home", LARGE / "home")
            if large:
                shutil.copytree(LARGE / "home", f"{scratch}/home")
            Paths.find().config.write_text("hooks: {port: 0}\n")
            yield model


async def add_turns(model: ScriptedModel, sessions: int, turns: int) -> None:
    """Each has an answer of 2 KB."""
    model.rules[:] = [{"text": markdown(2000), "chunk": 2000, "user": "Question"}]
    async with Engine.open() as engine:
        for _ in range(sessions):
            session = engine.new_session()
            for number in range(turns):
                await engine.send(session, f"Question {number}")


def write_many(home: Path, one_tool: bool = False) -> None:
    on_shell = {"type": "tool_executed", "tools": ["shell"]}
    for number in range(HOOKS):
        daily = {"type": "schedule", "cron": f"{number % 60} {number % 24} 29 2 *"}
        mixed = on_shell, daily, {**WEBHOOK, "path": f"p{number}"}, "agent_failed"
        operator = ("equals", "contains", "in")[number % 3]
        condition = when("tool.args.command", operator, f"make target{number}x")
        trigger = on_shell if one_tool else mixed[number % 4]
        write_hook(home, f"h{number}", trigger, conditions=[condition] * (trigger is on_shell))


async def _fill(model: ScriptedModel, words: list[str]) -> None:
    print("Building the large home, which takes some minutes", flush=True)
    await add_turns(model, SESSIONS, 2)
    write_many(home := Paths.find().home)
    for number in range(SKILLS):
        (folder := home / "skills" / f"skill-{number}").mkdir()
        (folder / "SKILL.md").write_text(skill_text(folder.name, sentence(words, 35)))
    _write_documents(documents := Path.cwd() / "docs")
    async with Engine.open() as engine:
        await engine.route("embeds the skills")
        library, dice = await engine.knowledge.open(), np.random.default_rng(0)
        await library.store.add_source(str(documents))
        await library.indexer.update(documents, Report(), ignore_progress, bool)
        centres = np.repeat(await library.embedder.embed(QUERIES), 5, axis=0)
        centres += dice.normal(0, 0.05, centres.shape)
        ids = [row[0] for row in await library.store.database.read("SELECT id FROM passages")]
        vectors = dice.choice(centres, len(ids)) + dice.normal(0, 0.04, (len(ids), len(centres[0])))
        await library.vectors.save(library.embedder.name, ids, unit(vectors))
        await library.vectors.update_chroma(ignore_progress)


def _write_documents(folder: Path) -> None:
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
        (path := folder / f"{number // 100}/{number}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join(sections))
