"""The child's end of a worker. See `worker.py`."""

import asyncio
import gc
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import msgspec

from octitui.processes.commands import end_children
from octitui.processes.worker import Answer

Method = Callable[..., AsyncGenerator[Any, None]]


def serve(*methods: Method) -> None:
    gc.freeze()
    gc.enable()
    asyncio.run(_serve({method.__name__: method for method in methods}))


async def _serve(methods: dict[str, Method]) -> None:
    # Libraries print. The pipe gets a descriptor of its own, and stdout goes where stderr does.
    sys.stdout = sys.stderr
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    running: dict[int, asyncio.Task[None]] = {}

    def send(answer: Answer) -> None:
        pipe.write(msgspec.json.encode(answer) + b"\n")
        pipe.flush()

    async def answer(call: int, method: str, arguments: dict[str, Any]) -> None:
        try:
            async with aclosing(methods[method](**arguments)) as items:
                async for item in items:
                    send(Answer(call, item))
            send(Answer(call, done=True))
        except Exception as error:
            send(Answer(call, error=str(error) or type(error).__name__))

    def receive(call: int, method: str | None, arguments: dict[str, Any]) -> None:
        if method:
            running[call] = loop.create_task(answer(call, method, arguments))
        elif task := running.pop(call, None):
            task.cancel()

    def read() -> None:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):
                loop.call_soon_threadsafe(receive, *msgspec.json.decode(line))
        end_children()  # the parent is gone, however it went
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    await asyncio.Event().wait()
