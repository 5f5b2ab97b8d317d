"""Time hooks at scale, in the real app in a pseudo-terminal.

    python -m benchmarks.hooks

load_ms        reading and checking 1,000 hooks, which happens after the first paint
match_us       finding the hooks of one event among 1,000 (median of 500): of mixed triggers, and
               all on one tool with a condition each
call_ms        what a hook adds to a tool call: a guard that lets it by, and a command's feedback
idle_cpu_pct   of one core over 10 s, with no hooks and with 1,000 of mixed triggers
burst          1,000 signed webhooks, 50 at a time, to one hook and over 100, while keys are
               typed. Lost ones got a 202, and neither ran nor still wait.
"""

import asyncio
import json
import os
import re
import sqlite3
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import aiohttp

from benchmarks.homes import new_home, write_many
from benchmarks.terminal_probe import Terminal
from octitui import Engine
from octitui.config.paths import Paths
from octitui.hooks.occurrences import Occurrence
from tests.helpers import MODEL, OCTITUI, Chat, call
from tests.hook_helpers import SECRET, WEBHOOK, shell, signed, when, write_hook
from tests.scripted_model import ScriptedModel
from tests.web_service import WebService

WEBHOOKS, IDLE_SECONDS, CALLS = 1000, 10, 40


async def matching() -> tuple[int, int]:
    async with Engine.open(MODEL) as engine:
        began = time.perf_counter()
        await engine.hooks.load()
        loaded, times = time.perf_counter() - began, []
        for number in range(500):
            made = {"name": "shell", "args": {"command": f"make target{number % 250 * 4}x"}}
            began = time.perf_counter()
            found = await engine.hooks.index.matches(Occurrence("tool_executed", {"tool": made}))
            times.append(time.perf_counter() - began)
            assert len(found) == 1
    return round(loaded * 1e3), round(statistics.median(times) * 1e6)


async def call_seconds(model: ScriptedModel) -> float:
    async with Engine.open(MODEL) as engine:
        chat = Chat(engine, engine.new_session(), model)
        await chat.use(call("list_dir"))
        began = time.perf_counter()
        steps = await chat.use(*(call("glob", pattern=f"*.{n}") for n in range(CALLS)))
        assert all(step.status == "ok" for step in steps)
        return (time.perf_counter() - began) / CALLS


def added_to_a_call() -> dict[str, float]:
    with new_home() as model:
        home = Paths.find().home
        bare = asyncio.run(call_seconds(model))
        locks = [when("tool.args.pattern", "matches", r"\.lock$")]
        write_hook(home, "a", "before_tool", {"type": "deny"}, conditions=locks)
        guard = asyncio.run(call_seconds(model))
        after = {"type": "tool_executed", "tools": ["glob"], "feedback": True}
        write_hook(home, "a", after, shell("true {{tool.args.pattern}}"), allow=["shell"])
        feedback = asyncio.run(call_seconds(model))
    return {"guard": round((guard - bare) * 1e3, 2), "feedback": round((feedback - bare) * 1e3, 1)}


@contextmanager
def app() -> Iterator[Terminal]:
    with Terminal([*OCTITUI, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        yield terminal


def idle_cpu() -> float:
    with app() as terminal:
        time.sleep(6)
        before = terminal.usage()[0]
        time.sleep(IDLE_SECONDS)
        return round((terminal.usage()[0] - before) / IDLE_SECONDS * 100, 1)


async def send_all(address: str, hooks: int) -> tuple[Counter[int], set[int]]:
    async def send(number: int) -> int:
        body = json.dumps({"n": number, "padding": "x" * 10_000}).encode()
        headers = {**signed(body), "X-GitHub-Delivery": str(number)}
        async with http.post(f"{address}p{number % hooks}", data=body, headers=headers) as reply:
            return reply.status

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=50)) as http:
        statuses = await asyncio.gather(*map(send, range(WEBHOOKS)))
    return Counter(statuses), {number for number, each in enumerate(statuses) if each == 202}


async def type_during(terminal: Terminal, work: asyncio.Task) -> list[float]:
    delays = []
    while not work.done():
        sent = terminal.send(mark := f"\x15k{len(delays)}k")
        delays.append(await asyncio.to_thread(terminal.wait_for, mark[1:]) - sent)
        await asyncio.sleep(0.03)
    return delays


async def burst(home: Path, hooks: int, sink: WebService) -> dict[str, object]:
    for number in range(hooks):
        action = {"type": "webhook", "url": f"{sink.url}/in", "body": {"n": "{{webhook.body.n}}"}}
        write_hook(home, f"h{number}", {**WEBHOOK, "path": f"p{number}"}, action)
    sink.requests.clear()
    with app() as terminal:
        terminal.send("/hooks log\r")
        terminal.wait_for("listening on", 30)
        address = re.findall(r"listening on (\S+)", terminal.text())[0]
        terminal.send("/")
        await asyncio.sleep(1)
        began = time.perf_counter()
        sending = asyncio.create_task(send_all(f"http://{address}/api/webhooks/", hooks))
        delays = await type_during(terminal, sending)
        seconds, (statuses, accepted) = time.perf_counter() - began, sending.result()
        await asyncio.sleep(3)
    ran = Counter(int(each.json["n"]) for each in sink.requests)
    with closing(sqlite3.connect(home / "hooks.db")) as database:
        rows = database.execute("SELECT event ->> '$.webhook.body.n' FROM queue")
        waiting = {number for (number,) in rows}
    return {
        "seconds": round(seconds, 2),
        "replies": dict(statuses),
        "ran": len(ran),
        "waiting": len(waiting),
        "lost": len(accepted - ran.keys() - waiting),
        "ran_twice": ran.total() - len(ran),
        "key_median_ms": round(statistics.median(delays) * 1e3),
        "key_worst_ms": round(max(delays) * 1e3),
    }


def main() -> None:
    with WebService() as sink:
        os.environ["HOOK_SECRET"] = SECRET
        sink.on("POST /in", "")
        with new_home():
            write_many(Paths.find().home, one_tool=True)
            _, crowded = asyncio.run(matching())
        with new_home():
            without = idle_cpu()
            write_many(Paths.find().home)
            load, mixed = asyncio.run(matching())
            results: dict[str, object] = {
                "load_ms": load,
                "match_us": {"mixed": mixed, "one tool": crowded},
                "idle_cpu_pct": {"no hooks": without, "1,000 hooks": idle_cpu()},
            }
        results["call_ms"] = added_to_a_call()
        for hooks in (1, 100):
            with new_home():
                results[f"burst to {hooks}"] = asyncio.run(burst(Paths.find().home, hooks, sink))
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
