"""The table of slash commands that need no screen."""

import re
from collections.abc import Awaitable, Callable

from msgspec import Struct

from octitui.agent.session import Session
from octitui.engine import Engine

# Returns what to show. A command may also start a turn, which the front then follows.
Handler = Callable[[Engine, Session, str], Awaitable[str]]
_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.S)


class Command(Struct, frozen=True):
    name: str
    description: str
    usage: str
    group: str
    run: Handler


COMMANDS: dict[str, Command] = {}


def command(name: str, usage: str = "") -> Callable[[Handler], Handler]:
    """The handler's docstring is the description, and its module is its group in the help."""

    def register(run: Handler) -> Handler:
        group = run.__module__.rpartition(".")[2].capitalize()
        COMMANDS[name] = Command(name, (run.__doc__ or "").rstrip("."), usage, group, run)
        return run

    return register


def read_command(text: str) -> tuple[str, str] | None:
    """A command's name and argument. "/var/log is full" is no command."""
    text = text.strip()
    if re.match(r"!\s*[^\s!\[]", text):
        return "shell", text[1:].strip()
    match = _COMMAND.fullmatch(text)
    return (match[1].lower(), (match[2] or "").strip()) if match else None


def first_word(text: str) -> tuple[str, str]:
    """And the rest, whatever white space is between them."""
    word, *rest = text.split(None, 1) or [""]
    return word, "".join(rest)
