"""What evolution learns from: a log in each skill's .evolution folder."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

READ_BYTES = 1_000_000


class Signal(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    type: Literal["invocation", "feedback", "analysis", "evolution", "rollback"]
    ts: float = msgspec.field(default_factory=lambda: round(time.time(), 3))
    success: bool | None = None
    latency_ms: int | None = None
    token_usage: int | None = None
    error: str | None = None
    positive: bool | None = None
    comment: str | None = None
    query: str | None = None
    snapshot: str | None = None


def evolution_folder(folder: Path) -> Path:
    return folder / ".evolution"


def add_signal(folder: Path, signal: Signal) -> None:
    evolution_folder(folder).mkdir(exist_ok=True)
    with (evolution_folder(folder) / "signals.jsonl").open("ab") as file:
        file.write(msgspec.json.encode(signal) + b"\n")


def read_signals(folder: Path) -> list[Signal]:
    """The newest ones. A line that a crash cut short is passed over."""
    signals = []
    with (
        suppress(FileNotFoundError),
        (evolution_folder(folder) / "signals.jsonl").open("rb") as file,
    ):
        file.seek(max(0, file.seek(0, 2) - READ_BYTES))
        for line in file:
            with suppress(ValueError):
                signals.append(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=Signal))
    return signals
