"""Times the skill library at 5,000 skills: python -m benchmarks.skills [COUNT]

The skills are made up, with descriptions of about 35 words drawn from 3,000 by Zipf's law.
"""

import asyncio
import os
import random
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from octitui import Engine
from octitui.models.embedded.encoder import TOKENIZER, cached_folder
from octitui.skills.cases import Request
from octitui.skills.diagnosis import placings, too_alike
from octitui.skills.reader import parse_skill
from tests.helpers import octitui

chance = random.Random(1)


def report(label, seconds):
    print(f"{label:58}{seconds * 1000:10,.1f} ms", flush=True)


def sentence(words, length):
    return " ".join(chance.choices(words, [1 / (n + 20) for n in range(len(words))], k=length))


def skill_text(name, description):
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{'Do the job well. ' * 200}\n"


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def vocabulary():
    async with Engine.open() as engine:
        await engine.embedder.fetch()
        folder = cached_folder(engine.embedder.repository, engine.config.secrets)
    known = Tokenizer.from_file(str(folder / TOKENIZER)).get_vocab()
    return [w for w in sorted(known, key=known.get) if w.isascii() and w.isalpha() and w[3:]][:3000]


async def in_process(words, file):
    async with Engine.open() as engine:
        report("First index, embedding every skill", await timed(engine.route("warm up")))
        times = [await timed(engine.route(sentence(words, 12))) for _ in range(200)]
        report("A warm query, with its embedding (median of 200)", median(times))
        times = [await timed(engine.embedder.embed([sentence(words, 12)])) for _ in range(200)]
        report("  of which the embedding model", median(times))

        texts, embed = [], engine.embedder.embed
        engine.embedder.embed = lambda new: texts.extend(new) or embed(new)
        file.write_text(skill_text(file.parent.name, sentence(words, 35)))
        engine.config.reload()
        report("From saving one skill to the next ranking", await timed(engine.route("warm up")))
        print(f"  texts embedded for it: {len(texts)}")

        router = await engine.skills.router()
        requests = [Request(sentence(words, 10)) for _ in range(10)]

        async def type_a_word():
            draft = parse_skill(file, skill_text(file.parent.name, sentence(words, 35)))
            index = await router.with_draft(await router.index(), draft)
            await placings(router, index, draft.name, requests)
            too_alike(index, draft.name)

        times = [await timed(type_a_word()) for _ in range(30)]
        report("Ranking 10 requests after an edit (median of 30)", median(times))


def main(count):
    with TemporaryDirectory() as scratch:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        os.environ |= {"OCTITUI_HOME": f"{scratch}/home", "HOME": scratch}
        os.chdir(scratch)
        words = asyncio.run(vocabulary())
        for number in range(count):
            (folder := Path(scratch, "home/skills", f"{chance.choice(words)}-{number}")).mkdir()
            (folder / "SKILL.md").write_text(skill_text(folder.name, sentence(words, 35)))
        began = time.perf_counter()
        octitui("list", check=True)
        report("octitui list, the first time", time.perf_counter() - began)
        asyncio.run(in_process(words, folder / "SKILL.md"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
