"""One firing of one hook."""

import os
from dataclasses import dataclass, field

from octitui.hooks.definition import Hook
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.store import Source


@dataclass(eq=False, slots=True)
class Run:
    hook: Hook
    event: Occurrence
    source: Source = "hook"
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    is_kept: bool = False  # in the database, so that it outlives this process
    # How far it has come, which after a crash says what must not be done again.
    session: str = ""
    is_sending: bool = False
