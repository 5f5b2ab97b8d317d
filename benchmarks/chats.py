"""Odd answers, pastes, a long chat, the litellm route, MCP servers and the size of a prompt.

python -m benchmarks.chats [answers] [pastes] [long] [litellm] [mcp] [tokens]
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import tests
from benchmarks.homes import add_turns, new_home
from benchmarks.terminal_probe import Chat, Terminal, markdown
from octitui.config.paths import Paths
from tests.helpers import MODEL, OCTITUI

CLAUDE = "anthropic/claude-sonnet-4-5"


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


def pastes(model):
    dice = random.Random(0)
    texts = {
        "One line of 100 KB": words(15_000, dice),
        "20,000 lines": "\r".join(words(9, dice) for _ in range(20_000)),
    }
    for name, text in texts.items():
        with Terminal(OCTITUI) as terminal:
            (chat := Chat(terminal, model, "\r", 60)).ready()
            chat.turn()
            began = terminal.send(f"\x1b[200~{text}\x1b[201~\nZQ")
            took, echoes = terminal.wait_for("ZQ", 60) - began, []
            for length in range(1, 10):
                time.sleep(0.2)
                typed = terminal.send("X")
                echoes.append(terminal.wait_for("ZQ" + "X" * length) - typed)
            print(f"{name}: pasted in {took:.2f} s, then keys in {median(echoes) * 1000:.1f} ms")


def long(model):
    Paths.find().config.write_text(f"models: {{{MODEL}: {{context: 10000000}}}}")
    asyncio.run(add_turns(model, 1, 1000))
    said = 1000 * len(f"{markdown(2000)}Question 500")
    print(
        "After 1,000 turns, the journal is "
        f"{Paths.find().database.stat().st_size / said:.1f} times what was said"
    )
    with Terminal([*OCTITUI, "--continue"]) as old, Terminal(OCTITUI) as fresh:
        chats = {"A fresh chat": fresh, "After 1,000 turns": old}
        chats = {name: Chat(terminal, model, "\r", 60) for name, terminal in chats.items()}
        runs = {name: [] for name in chats}
        for chat in chats.values():
            chat.ready()
            chat.turn()
        for name, chat in [*chats.items()] * 3:  # by turns, since the machine's speed drifts
            chat.steady(figures := {})
            runs[name].append(figures)
    for name, own in runs.items():
        print(f"{name}:", json.dumps({key: median(run[key] for run in own) for key in own[0]}))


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
    _after_typing(model, "-m", CLAUDE)


def mcp(model):
    server = {
        "command": sys.executable,
        "args": [str(Path(tests.__file__).with_name("mcp_server.py"))],
    }
    Paths.find().config.write_text(json.dumps({"mcpServers": {"sample": server}}))
    print("With an MCP server in Python")
    _after_typing(model)


def _after_typing(model, *options):
    with Terminal([*OCTITUI, *options]) as terminal:
        (chat := Chat(terminal, model, "\r", 60)).ready()
        time.sleep(3)
        first, later = (shown - entered for entered, shown in (chat.turn(), chat.turn()))
        print(
            f"After 3 s of typing: first answer in {first * 1000:.0f} ms, the "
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
    parts = {each.__name__: each for each in (answers, pastes, long, litellm, mcp, tokens)}
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    for part in sys.argv[1:] or parts:
        with new_home() as server:
            parts[part](server)
