"""From a save to the reload, and what the sandbox adds to a call.

python -m benchmarks.protocols
"""

import asyncio
import os
import statistics
import time
from pathlib import Path

from benchmarks.homes import new_home
from octitui import Engine
from tests.docker_image import usable_image
from tests.helpers import MODEL, call
from tests.protocol_kit import ANSWER, ASK, write_protocol

RUNS = 9
SKILL = "---\nname: kit\ndescription: Runs code.\n---\nRun code.\n"


def report(what, seconds):
    middle, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"{what}: {middle:.0f} ms (worst {worst:.0f})")


async def reload_times(engine, folder):
    entry = await engine.protocols.find(folder)
    saves, times = engine.config.watch(), []
    await anext(saves)
    for number in range(RUNS):
        before, waiting = entry.protocol, asyncio.ensure_future(anext(saves))
        await asyncio.sleep(0.4)
        began = time.perf_counter()
        (folder / "draft").write_text(f"Version {number}")
        (folder / "draft").replace(folder / "prompts/system.md")
        await waiting
        while entry.protocol is before:
            await anext(saves)
        times.append(time.perf_counter() - began)
    await saves.aclose()
    return times


async def main(scratch, model):
    async with Engine.open(MODEL) as engine:
        report("Save to reload", await reload_times(engine, write_protocol(scratch / "small")))
        prompts = {f"prompts/p{n}.md": "Some words. {{USER_MESSAGE}}\n" * 100 for n in range(200)}
        blocks = {f"Add {n}": ASK | {"prompt": f"p{n}"} for n in range(200)}
        large = write_protocol(
            scratch / "large", blocks=blocks | {"Ask": ASK, "Answer": ANSWER}, files=prompts
        )
        report("The same with 200 blocks and 200 prompts", await reload_times(engine, large))

        files = {"skills/kit/SKILL.md": SKILL}
        folder = write_protocol(
            scratch / "kit", skills={"kit": None}, agent={"skills": ["kit"]}, files=files
        )
        calls = [
            call("octavus_code_run", language=kind, code=code)
            for kind, code in (("bash", "true"), ("bash", "true"), ("python", "pass"))
        ]
        model.rules.append({"role": "user", "calls": calls})
        session = await engine.open_protocol(folder)
        for _ in range(RUNS):
            await engine.send(session, "go")
        times = []
        for turn in session.state.turns:
            reply, *steps = turn.children[-1].steps[:4]
            assert all(step.status == "ok" for step in steps), steps[0].output
            ends = [each.ended_at for each in (reply, *steps)]
            times.append([end - start for start, end in zip(ends, ends[1:], strict=False)])  # noqa: RUF007
        names = "First sandbox call", "Second sandbox call", "A later one that starts Python"
        for name, each in zip(names, zip(*times, strict=True), strict=True):
            report(name, each)


if __name__ == "__main__":
    os.environ["OCTITUI_SANDBOX_IMAGE"] = usable_image()
    with new_home() as server:
        asyncio.run(main(Path.cwd(), server))
