"""Time the large home's 100,000 passages, and the app while it indexes.

    python -m benchmarks.knowledge

Queries are those of questions.tsv, embedded by the real model.
"""

import asyncio
import random
import statistics
import time

from benchmarks.debugger import app
from benchmarks.homes import QUERIES, new_home
from benchmarks.retrieval import MODES, SOURCES
from octitui import Engine

KEYS = 100


async def in_python() -> None:
    async with Engine.open() as engine:
        library = await engine.knowledge.open()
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
        began = time.perf_counter()
        await library.index(["docs"])
        print(f"Checking the unchanged folder: {time.perf_counter() - began:.2f} s")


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
    with new_home(large=True):
        asyncio.run(in_python())
    with new_home():
        key_echo("at rest", "")
        key_echo("while indexing with the real model", f"/index {SOURCES / 'howto'}\r")
