"""Questions and a status line on stderr, for commands that run in a terminal."""

import asyncio
import os
import shutil
import sys
import threading
from collections.abc import Collection
from concurrent.futures import Future
from functools import cache

import click

from octitui.display import one_line


async def choose(question: str, answers: Collection[str], default: str) -> str:
    """Ask until the user types one of the answers, without holding up the agents."""
    while True:
        answer = (await read_line(f"{question} [{default}]")).lower() or default
        if (answer := {"yes": "y", "no": "n"}.get(answer, answer)) in answers:
            return answer


async def read_line(question: str) -> str:
    if sys.platform != "win32":
        import termios

        termios.tcflush(0, termios.TCIFLUSH)  # what was typed before the question is no answer
    click.echo(f"{question}: ", nl=False, err=True)
    if not (typed := await next_line()):
        raise click.Abort
    return typed.decode(errors="replace").strip()


async def confirm(question: str) -> bool:
    return await choose(f"{question} y or n", ("y", "n"), "n") == "y"


def next_line() -> asyncio.Future[bytes]:
    """From the descriptor: a thread that waits inside sys.stdin makes Python abort at exit."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(os.read(0, 4096)), daemon=True).start()
    return asyncio.wrap_future(line)


@cache
def shows_status() -> bool:
    """In a log it would be noise. Asked once, since each asking lets other threads in."""
    return sys.stderr.isatty()


def show_status(text: str) -> None:
    """One line that the next replaces."""
    if shows_status():
        line = one_line(text, max(2, shutil.get_terminal_size().columns - 2))
        click.echo(f"\r\x1b[K\x1b[?7l{click.style(line, dim=True)}\x1b[?7h\r", nl=False, err=True)
