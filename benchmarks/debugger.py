"""Time the debugger at scale, in the real app in a pseudo-terminal.

    python -m benchmarks.debugger

key_p95_ms      echo of 150 keys while 1 or 20 agents each stream 50 chunks a second
open_ms         /sessions ID until the end of a session of 10,000 steps shows (median of 5)
swarm_pane_ms   /swarm until that session's tree shows, the pane being built then
"""

import asyncio
import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.homes import new_home
from benchmarks.terminal_probe import Terminal, markdown
from octitui import Engine
from octitui.config.paths import Paths
from tests.helpers import MODEL, OCTITUI, call, on, spawn
from tests.scripted_model import ScriptedModel

KEYS, STEPS = 150, 10_000


@contextmanager
def app() -> Iterator[Terminal]:
    with Terminal([*OCTITUI, "-m", MODEL, "--yes"]) as terminal:
        terminal.wait_for("for commands", 30)
        time.sleep(1.5)
        yield terminal


def key_echo(model: ScriptedModel, agents: int, pane: str) -> float:
    def group(prefix: str, count: int) -> list[dict]:
        return [spawn("general", f"{prefix} {n}", parallelGroup="g") for n in range(count)]

    parts = min(agents, 4)
    model.rules[:] = [
        on("leaf", text=markdown(20_000), rate=50),
        *(on(f"part {n}", *group(f"leaf {n}", agents // parts)) for n in range(parts)),
        on("go", *group("part", parts)),
    ]
    model.requests.clear()
    with app() as terminal:
        terminal.send(f"go\r/{pane}\r")
        while sum(each["user"].startswith("leaf") for each in model.requests) < agents:
            time.sleep(0.05)
        time.sleep(1)
        dice, sent = random.Random(0), {}
        for _ in range(KEYS // 50):
            time.sleep(0.2)
            word = "QZ"
            terminal.send("\x15" + word)  # Ctrl+U, so that the word stays on one line
            for _ in range(50):
                time.sleep(dice.uniform(0.05, 0.15))
                word += dice.choice("BCDFHJKVWXZ")
                sent[terminal.send(word[-1])] = word
        time.sleep(0.5)
        delays = [terminal.wait_for(word, 10, at) - at for at, word in sent.items()]
    return round(1000 * statistics.quantiles(delays, n=20)[18], 1)


async def record_long_session(model: ScriptedModel) -> str:
    """Through the real engine: each turn has two children that read 20 files."""
    reads = [call("read_file", path="notes.txt")]
    async with Engine.open(MODEL) as engine:
        session = engine.new_session()
        while sum(len(node.steps) for node in session.state.agents.values()) < STEPS:
            turn = len(session.state.turns)
            model.rules[:] = [
                on("job", spawn("qa", f"a{turn}"), spawn("review", f"b{turn}")),
                *({"user": rf"\A{name}\d", "calls": reads, "times": 20} for name in "ab"),
                {"text": markdown(1000), "chunk": 500},
            ]
            await engine.send(session, f"job {turn}")
            model.requests.clear()
        model.rules[:] = [{"text": "THE LAST ANSWER"}]
        await engine.send(session, "finish")
    return session.id


def opening(session: str) -> dict[str, float]:
    def shown_after(terminal: Terminal, keys: str, text: str) -> float:
        terminal.send(keys)
        time.sleep(0.3)
        began = terminal.send("\r")
        time.sleep(1.5)
        return 1000 * (terminal.wait_for(text, 30, began) - began)

    runs = []
    for _ in range(5):
        with app() as terminal:
            opened = shown_after(terminal, f"/sessions {session}", "THE LAST ANSWER")
            runs.append((opened, shown_after(terminal, "/swarm", "Task and result")))
    opened, pane = (round(statistics.median(times)) for times in zip(*runs, strict=True))
    return {"open_ms": opened, "swarm_pane_ms": pane}


def main() -> None:
    sys.setswitchinterval(0.0005)  # so that the model's threads cannot hold up the stamping
    with new_home() as model:
        Path("notes.txt").write_text(markdown(2000))
        Paths.find().config.write_text("limits: {agent: {spawns: 5}, spawns_per_reply: 5}")
        echoes = {
            f"{pane}, {agents} streaming": key_echo(model, agents, pane)
            for pane in ("chat", "swarm")
            for agents in (1, 20)
        }
        session = asyncio.run(record_long_session(model))
        print(json.dumps({"key_p95_ms": echoes, **opening(session)}))


if __name__ == "__main__":
    main()
