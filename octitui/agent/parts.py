"""What every feature is built on."""

from contextlib import AsyncExitStack
from typing import NamedTuple

from octitui.agent.gate import Gate
from octitui.agent.toolbox import Toolbox
from octitui.config.store import Config
from octitui.journal.store import Journal
from octitui.models.client import Models
from octitui.models.lanes import Lanes


class Parts(NamedTuple):
    config: Config
    journal: Journal
    models: Models
    lanes: Lanes
    gate: Gate
    toolbox: Toolbox
    closing: AsyncExitStack  # unwound when the engine closes, after its turns have ended
