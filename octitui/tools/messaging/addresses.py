"""A channel is written `type:id`."""

import re
from typing import NamedTuple

from octitui.display import one_line

EXAMPLES = "telegram:55501234, slack:C07REVIEWS, chat:current or chat:<session id>"
_IDS = {
    "telegram": r"-?\d+|@\w{4,}",
    "slack": r"[A-Za-z0-9]{2,}|#[\w-]+",
    "chat": r"current|[0-9a-f]{4,}",
}


class Channel(NamedTuple):
    type: str
    id: str
    thread: str = ""

    def __str__(self) -> str:
        return f"{self.type}:{self.id}"


def channel_type(name: str) -> str:
    name = name.strip().lower()
    return "chat" if name == "webchat" else name


def read_channel(text: str) -> Channel:
    """Raises ValueError, with examples."""
    name, _, target = text.partition(":")
    kind, target = channel_type(name), target.strip()
    target = target.lower() if kind == "chat" else target
    if kind not in _IDS or not re.fullmatch(_IDS[kind], target, re.ASCII):
        raise ValueError(f'"{one_line(text, 60)}" is not a channel. Write it as {EXAMPLES}.')
    return Channel(kind, target)
