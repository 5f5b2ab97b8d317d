"""Every command, pane, server route and Python call, on a small home and on a large one.

    python -m benchmarks.interfaces [commands] [panes] [routes] [python]

A command's time is the best of three. The others are timed the first time in a process, and then
again (median of 9). Left out is what waits for a person or an outside service, and the
approving and revoking of keys.
"""

import asyncio
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from shlex import split

import aiohttp

from benchmarks.homes import QUERIES, add_turns, new_home
from benchmarks.terminal_probe import Chat, Terminal
from octitui import Engine
from octitui.config.paths import Paths, bundled
from tests.helpers import OCTITUI, octitui
from tests.remote_client import Client, say, until_end

# Each round leaves the home as it found it. Those with ! have nothing to do, and exit 1.
COMMANDS = f"""
--help; run 'Fix the build'; sessions; sessions needle; trace; replay --check; replay
export -o HOME/out.json; import HOME/out.json; resume; !stop; trust; doctor; config list
config set theme abyss; keys create a-key; keys list; list; search tea; ask tea; skill why qr-code
skill new fresh -d 'Brews tea.'; skill pack fresh -o HOME/fresh.zip; skill off fresh; skill on fresh
remove fresh; add HOME/fresh.zip --yes; !skill test fresh; remove  fresh; skill copy qr-code
evolve --check; remove qr-code; hooks new failure-alert; hooks list; hooks resume failure-alert
hooks test failure-alert --dry-run; hooks pause failure-alert; hooks log; hooks slack-manifest
knowledge index HOME/note.md; knowledge search '{QUERIES[0]}'; knowledge search --mode=keyword tea
knowledge stats; knowledge forget HOME/note.md; validate {bundled("protocols")}
"""
# Each pane, and text that shows once it is drawn.
PANES = {
    "swarm": "Agents",
    "skills": " runs",
    "hooks": "Recurring tasks",
    "protocols": "triggers:",
    "knowledge": "Sources",
    "sessions": "Search what was said",
}
ROUNDS = 10
times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timing(label: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    times[label].append(time.perf_counter() - began)


def commands(model):
    home = Paths.find().home
    (home / "note.md").write_text("# Tea\n\nSteep it for three minutes.")
    for _ in range(3):
        for line in COMMANDS.strip().replace("\n", "; ").split("; "):
            with timing(label := line.lstrip("!").split(" /")[0]):
                done = octitui(*split(line.lstrip("!").replace("HOME", str(home))))
            assert bool(done.returncode) == line.startswith("!"), (line, done.stdout, done.stderr)
            times[label] = [min(times[label])]
        for made in ("hooks/failure-alert.yaml", "out.json", "fresh.zip"):
            (home / made).unlink()


def panes(model):
    with Terminal(OCTITUI) as terminal:
        chat = Chat(terminal, model, "\r", 60)
        times["Launch to typing"].append(chat.ready() - terminal.started)
        time.sleep(3)
        times["A turn"] += [
            shown - entered for entered, shown in (chat.turn() for _ in range(ROUNDS))
        ]
        for pane, sign in PANES.items():
            terminal.send(f"\x1bOR/{pane}")  # F3 leads to the prompt
            time.sleep(0.5)
            sent = terminal.send("\r")
            time.sleep(1)
            times[f"/{pane}"].append(terminal.wait_for(sign, 30, sent) - sent)


async def _requests(client: Client) -> None:
    async def call(path, body=None, status=200):
        with timing(
            f"{'GET' if body is None else 'POST'} {path.format_map(defaultdict(lambda: ':id'))}"
        ):
            return await client.call(path.format(id=known), body, status)

    known = ""
    for path in ("/agent/health", "/agent/skills", "/agent/skills/export", "/octavus-stream/info"):
        await call(path)
    await call("/agent/register", {"email": "someone@example.com"}, 201)
    await call("/agent/ask", {"query": "what is two and two"})
    await call("/agent/feedback", {"skillName": "qr-code", "positive": True})
    await call("/api/agents")
    await call("/api/agents/explainer")
    for agent in ("explainer", "octitui"):
        known = (await call("/api/agent-sessions", {"agentId": agent}))["sessionId"]
        said = [{"role": "user", "parts": [{"type": "text", "text": "Earlier"}]}]
        await call("/api/agent-sessions/{id}/restore", {"messages": said})
        with timing(f"A turn of {agent} over SSE"):
            await client.stream(known, say("Fix the build"))
        with timing(f"A turn of {agent} over a socket"):
            async with client.socket(known) as socket:
                await socket.send_json({"type": "trigger", **say("Fix the tests")})
                await until_end(socket)
        await call("/api/agent-sessions/{id}?format=ui")
    described = {"filename": "a", "mediaType": "text/plain", "size": 2**20}
    wanted = {"sessionId": known, "files": [described]}
    [file] = (await call("/api/files/upload-urls", wanted))["files"]
    with timing("PUT a file of 1 MB"):
        (await client.http.put(file["uploadUrl"], data=b"x" * 2**20)).raise_for_status()
    with timing("GET a file of 1 MB"):
        assert len(await (await client.http.get(file["downloadUrl"])).read()) == 2**20
    stage = {"name": "Plan", "role": "writing", "prompt": "Plan", "requiresApproval": True}
    job = {"title": "Notes", "description": "Write", "stages": [stage, stage | {"name": "Do"}]}
    known = (await call("/api/pipelines", job, 202))["id"]
    while (await call("/api/pipelines/{id}"))["status"] == "running":
        await asyncio.sleep(0.02)
    await call("/api/pipelines/{id}/answer", {"answer": "stop"})


def routes(model):
    async def visit(url, key):
        async with aiohttp.ClientSession() as http:
            for _ in range(ROUNDS):
                await _requests(Client(http, url, None, key))

    key = octitui("keys", "create").stdout.strip()
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*OCTITUI, "start", "--port", "0"], **piped) as server:
        try:
            with timing("start, until it listens"):
                url = next(line for line in server.stdout if "http://" in line).split()[2]
            asyncio.run(visit(url.rstrip("."), key))
        finally:
            server.terminate()


def python(model):
    async def use():
        with timing("Engine.open"):
            engine = await (opening := Engine.open()).__aenter__()
        for query in QUERIES[:ROUNDS]:
            with timing("engine.run"):
                async for _ in engine.run(query, session := engine.new_session()):
                    pass
            with timing("engine.open_session"):
                await engine.open_session(session.id)
            with timing("engine.route"):
                await engine.route(f"Help me to {query}")
            with timing("engine.ask"):
                await engine.ask(f"I want to {query}")
            with timing("engine.open_protocol"):
                session = await engine.open_protocol("explainer")
            with timing("engine.trigger"):
                await engine.trigger(session, "user-message", {"USER_MESSAGE": query})
        with timing("Closing the engine"):
            await opening.__aexit__(None, None, None)

    asyncio.run(use())


def measure(large: bool, parts: list[str]) -> dict[str, str]:
    with new_home(large) as model:
        asyncio.run(add_turns(model, 1, 1))
        octitui("search", "tea", check=True)  # reads and embeds the skills, which is done once
        for part in (commands, panes, routes, python):
            if part.__name__ in (parts or [part.__name__]):
                part(model)
    return {
        label: f"{first * 1000:.0f}"
        + (f", then {statistics.median(rest) * 1000:.1f}" if rest else "")
        for label, (first, *rest) in times.items()
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # so that both start cold
        small, large = fresh.map(partial(measure, parts=sys.argv[1:]), (False, True))
    print(f"{'Milliseconds':48}{'Small home':20}Large home")
    for label in small:
        print(f"{label[:46]:48}{small[label]:20}{large[label]}")
