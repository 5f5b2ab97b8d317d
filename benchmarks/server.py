"""The server under load, and what it adds to the first token. It runs as `octitui start`.

python -m benchmarks.server
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil

from octitui import Engine
from octitui.journal.events import TextStreamed
from tests.helpers import MODEL, OCTITUI, octitui
from tests.remote_client import Client, say, text_of

SESSIONS, WORDS, RUNS = 200, 300, 40
LONG = "".join(f"w{number:03} " for number in range(WORDS))


async def median_ms(measure):
    return statistics.median([await measure() for _ in range(RUNS)][5:]) * 1000


async def first_line(request, wanted):
    began = time.perf_counter()
    async with request as response:
        while wanted not in await response.content.readline():
            pass
        took = time.perf_counter() - began
        await response.read()
    await asyncio.sleep(0.02)
    return took


async def first_tokens(client, base):
    body = {"model": "scripted", "stream": True, "messages": [{"role": "user", "content": "go"}]}
    bare = await median_ms(
        lambda: first_line(client.http.post(f"{base}/chat/completions", json=body), b'"ok"')
    )
    print(f"First token from the model itself: {bare:.1f} ms")
    async with Engine.open(MODEL) as engine:
        for agent in ("explainer", "octitui"):

            async def in_process(agent=agent):
                session = (
                    engine.new_session()
                    if agent == "octitui"
                    else await engine.open_protocol(agent)
                )
                began = time.perf_counter()
                events = engine.run("do the work", session)
                times = [time.perf_counter() async for e in events if isinstance(e, TextStreamed)]
                return times[0] - began

            async def served(agent=agent):
                return await first_line(
                    client.post(await client.session(agent), say("do the work")), b"text-delta"
                )

            own, remote = await median_ms(in_process), await median_ms(served)
            print(f"First token of {agent}: {own:.1f} ms from Python, {remote:.1f} ms over SSE")


async def crowd(client, server):
    sessions = [await client.session("explainer") for _ in range(SESSIONS)]
    began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    streams = await asyncio.gather(*(client.stream(each, say("long")) for each in sessions))
    whole = sum(text_of(events) == LONG for events in streams)
    print(
        f"{SESSIONS} streams of 6 s at once: {whole} whole and in order, "
        f"{time.perf_counter() - began:.1f} s, {sum(server.cpu_times()[:2]) - cpu:.1f} s of CPU, "
        f"{server.memory_info().rss / 2**20:.0f} MB"
    )


async def main(url, base, server):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        client = Client(http, url, None, octitui("keys", "create").stdout.strip())
        await first_tokens(client, base)
        await crowd(client, server)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (rules := Path(folder, "rules.json")).write_text(
            json.dumps([{"user": "long", "text": LONG, "chunk": 5, "rate": 50}])
        )
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        model = subprocess.Popen([sys.executable, "-m", "tests.scripted_model", rules], **piped)
        base = f"{model.stdout.readline().strip()}/v1"
        os.environ |= {
            "OCTITUI_HOME": f"{folder}/home",
            "OPENAI_API_BASE": base,
            "OPENAI_API_KEY": "none",
        }
        os.chdir(folder)
        server = subprocess.Popen([*OCTITUI, "start", "--port", "0", "-m", MODEL], **piped)
        try:
            url = server.stdout.readline().split()[2].rstrip(".")
            asyncio.run(main(url, base, psutil.Process(server.pid)))
        finally:
            for process in (server, model):
                process.terminate()
                process.wait()
