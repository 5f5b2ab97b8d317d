from pathlib import Path

from octitui.agent.parts import Parts
from octitui.errors import Issue
from octitui.swarm.service import Swarm


class Hooks:
    def __init__(self, parts: Parts, swarm: Swarm) -> None:
        self._parts, self._swarm = parts, swarm

    def check(self, path: Path) -> list[Issue]:
        raise NotImplementedError
