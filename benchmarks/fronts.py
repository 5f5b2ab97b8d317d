"""Every command and pane on a small home and a large one, odd answers, and the litellm route.

    python -m benchmarks.fronts [homes] [answers] [long] [litellm] [tokens]

The large home has 1,000 sessions, 5,000 skills and 1,000 hooks.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from benchmarks.hooks import write_many
from benchmarks.skills import skill_text
from benchmarks.terminal_probe import Chat, Terminal, markdown
from octitui import Engine
from octitui.config.paths import Paths, bundled
from tests.helpers import MODEL, OCTITUI
from tests.scripted_model import ScriptedModel

CLAUDE = "anthropic/claude-sonnet-4-5"
COMMANDS = (
    *("--help", "sessions", "sessions needle", "trace", "list", "search tea", "hooks list"),
    *("hooks log", "keys list", "doctor", f"validate {bundled('protocols')}", "run hello"),
    "replay --check",
)
# Each pane, and text that shows once it is drawn.
PANES = {
    "swarm": "Agents",
    "skills": " runs",
    "hooks": "Recurring tasks",
    "protocols": "triggers:",
    "knowledge": "Sources",
    "sessions": "Search what was said",
}


def words(count, dice):
    return " ".join(
        "".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(count)
    )


def best_seconds(command, runs=3):
    def once():
        began = time.perf_counter()
        subprocess.run(command, capture_output=True, input=b"", check=True)
        return time.perf_counter() - began

    return min(once() for _ in range(runs))


async def add_turns(sessions, turns):
    async with Engine.open(MODEL) as engine:
        for _ in range(sessions):
            session = engine.new_session()
            for number in range(turns):
                await engine.send(session, f"Question {number}")


def time_home(model):
    for command in COMMANDS:
        print(
            f"  octitui {command.split('/')[0]}: {best_seconds([*OCTITUI, *command.split()]):.2f} s"
        )
    with Terminal(OCTITUI) as terminal:
        chat = Chat(terminal, model, "\r", 60)
        print(f"  launch to typing: {chat.ready() - terminal.started:.2f} s")
        time.sleep(3)
        entered, shown = chat.turn()
        print(f"  first turn: {(shown - entered) * 1000:.0f} ms")
        for pane, sign in PANES.items():
            terminal.send(f"\x1bOR/{pane}")  # F3 leads to the prompt
            time.sleep(0.5)
            sent = terminal.send("\r")
            time.sleep(1)
            print(f"  /{pane}: {(terminal.wait_for(sign, 30, sent) - sent) * 1000:.0f} ms")


def homes(model):
    print("Small home")
    asyncio.run(add_turns(1, 1))
    time_home(model)
    print("Large home")
    model.rules[:] = [{"text": markdown(2000), "chunk": 2000, "user": "Question"}]
    asyncio.run(add_turns(1000, 2))
    home, dice = Paths.find().home, random.Random(0)
    write_many(home)
    for number in range(5000):
        (folder := home / "skills" / f"skill-{number}").mkdir()
        (folder / "SKILL.md").write_text(skill_text(folder.name, words(4, dice)))
    subprocess.run([*OCTITUI, "search", "tea"], capture_output=True, check=True)  # embeds them
    time_home(model)


def answers(model):
    dice = random.Random(0)
    texts = {
        "Prose": "\n\n".join(words(120, dice) for _ in range(260)),
        "CJK": "\n\n".join(
            "".join(chr(dice.randint(0x4E00, 0x62FF)) for _ in range(300)) for _ in range(220)
        ),
        "One line": words(31_000, dice),
        "5,000 lines of code": "```python\n"
        + "".join(f"x{n} = f({n}, 'text')  # a note\n" for n in range(5000))
        + "```",
        "A table of 4,000 rows": "| a | b | c |\n|---|---|---|\n"
        + "".join(f"| {n} | {words(4, dice)} | **x** |\n" for n in range(4000)),
    }
    for name, text in texts.items():
        with Terminal(OCTITUI) as terminal:
            (chat := Chat(terminal, model, "\r", 60)).ready()
            chat.turn()
            cpu = terminal.usage()[0]
            entered, end, _ = chat.ask(f"{text}\n\n", chunk=40, rate=1000)
            took = terminal.wait_for(end, 60, entered) - entered
            paced, used = len(text) / 40_000, terminal.usage()[0] - cpu
            print(
                f"{name}, sent in {paced:.1f} s: shown after {took:.1f} s, on {used:.1f} s of CPU"
            )


def long(model):
    answer = markdown(2000)
    model.rules[:] = [{"text": answer, "chunk": 2000, "user": "Question"}]
    Paths.find().config.write_text(f"models: {{{MODEL}: {{context: 10000000}}}}")
    asyncio.run(add_turns(1, 1000))
    said = 1000 * len(f"{answer}Question 500")
    print(
        "After 1,000 turns, the journal is "
        f"{Paths.find().database.stat().st_size / said:.1f} times what was said"
    )
    for name, options in (("A fresh chat", []), ("After 1,000 turns", ["--continue"]))[::-1]:
        with Terminal([*OCTITUI, *options]) as terminal:
            (chat := Chat(terminal, model, "\r", 60)).ready()
            chat.turn()
            chat.steady(figures := {})
            chat.stream(figures, 20_000, rate=500)
            print(f"{name}: {json.dumps(figures)}")


def litellm(model):
    bare = (
        f"import litellm; list(litellm.completion({CLAUDE!r}, "
        f"[{{'role': 'user', 'content': 'go'}}], stream=True))"
    )
    print(
        f"Importing litellm and making one call: {best_seconds([sys.executable, '-c', bare]):.2f} s"
    )
    print(
        f"A cold run through litellm: {best_seconds([*OCTITUI, 'run', '-m', CLAUDE, 'go']):.2f} s"
    )
    for wait in (3, 6):
        with Terminal([*OCTITUI, "-m", CLAUDE]) as terminal:
            (chat := Chat(terminal, model, "\r", 60)).ready()
            time.sleep(wait)
            first, later = (shown - entered for entered, shown in (chat.turn(), chat.turn()))
            print(
                f"After {wait} s of typing: first answer in {first * 1000:.0f} ms, the "
                f"next in {later * 1000:.0f} ms, {terminal.usage()[1]:.0f} MB"
            )


def tokens(model):
    from litellm import token_counter

    for message in ("Thanks!", "Fix the failing test"):
        subprocess.run([*OCTITUI, "run", message], capture_output=True, check=True)
        body = model.requests[-1]["body"]
        texts = (
            body["messages"][0]["content"],
            json.dumps(body.get("tools", []), separators=(",", ":")),
        )
        system, tools = (token_counter("gpt-4", text=text) for text in texts)
        print(
            f'"{message}": {system} tokens of prompt, {tools} of {len(body.get("tools", []))} tools'
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (homes, answers, long, litellm, tokens)}
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), ScriptedModel([]) as server:
            os.environ |= {"OPENAI_API_BASE": f"{server.url}/v1", "ANTHROPIC_API_BASE": server.url}
            os.environ |= {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
            os.environ |= {"OCTITUI_HOME": str(Path(folder, "home")), "OCTITUI_MODEL": MODEL}
            parts[part](server)
