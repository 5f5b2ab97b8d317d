"""A role is a Markdown file: what an agent is for, what it may touch, and its prompt."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from octitui.agent.tool import Tool
from octitui.agent.toolbox import Toolbox, any_grants
from octitui.config.yaml_reader import read_front_matter
from octitui.errors import FileError, suggest

WorkLane = Literal["everyday", "build", "verify", "research"]


class _FrontMatter(Struct):
    description: str
    tools: tuple[str, ...] = ()
    lane: WorkLane = "everyday"
    name: str = ""  # other programs write one; here the file's name counts


class Role(Struct, frozen=True):
    name: str
    description: str
    tools: tuple[str, ...]  # each a family, `family:read` for its reads only, or a tool's name
    lane: WorkLane
    prompt: str

    def allows(self, tool: Tool) -> bool:
        return any_grants(self.tools, tool)


def read_role(path: Path, text: str, toolbox: Toolbox) -> Role:
    front, prompt = read_front_matter(path, text, _FrontMatter)
    if not prompt:
        raise FileError(
            path, text.rstrip().count("\n") + 1, "Write the role's prompt below this line."
        )
    entries = tuple(re.findall(r"[^\s,]+", " ".join(front.tools).lower()))
    for entry in entries:
        if not toolbox.accepts(entry):
            lower = text.lower()
            line = lower.count("\n", 0, lower.find(entry, lower.find("tools:"))) + 1
            hint = suggest(entry, toolbox.accepted_entries())
            raise FileError(path, line, f'There is no tool "{entry}". {hint}')
    return Role(path.stem.lower(), " ".join(front.description.split()), entries, front.lane, prompt)
