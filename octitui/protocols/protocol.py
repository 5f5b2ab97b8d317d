"""A protocol as it was loaded. It never changes, so an execution keeps what it started with."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from octitui.config.yaml_reader import Keys, Lines
from octitui.errors import Issue
from octitui.protocols.shapes import Blocks, Document, Resource, Value
from octitui.protocols.templates import Template
from octitui.protocols.types import Types
from octitui.skills.skill import Skill


class Reference(NamedTuple):
    description: str
    text: str


@dataclass
class Protocol:
    file: Path
    source: str
    document: Document
    lines: Lines
    slug: str
    name: str
    description: str = ""
    is_worker: bool = False
    types: Types = field(init=False)
    prompt_texts: dict[str, str] = field(default_factory=dict)
    prompts: dict[str, Template] = field(default_factory=dict)
    references: dict[str, Reference] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)  # those in its own folder
    code: str = ""  # of tools.py
    code_version: str = ""  # changes with any Python file beside it
    functions: dict[str, str] = field(default_factory=dict)  # by the tool that each one runs
    issues: list[Issue] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def declared(self) -> Mapping[str, Value | Resource]:
        return {**self.document.resources, **self.document.variables, **self.document.input}

    @cached_property
    def outputs(self) -> set[str]:
        handlers = (self.document.steps, *self.document.handlers.values())
        return {block.output for blocks in handlers for block in blocks.values() if block.output}

    def blocks(self, trigger: str) -> Blocks:
        return self.document.steps if self.is_worker else self.document.handlers[trigger]

    def inputs(self, trigger: str) -> dict[str, Value]:
        return self.document.input if self.is_worker else self.document.triggers[trigger].input

    def missing(self, given: Collection[str]) -> list[str]:
        """The inputs that a session still needs."""
        needed = [] if self.is_worker else self.types.of_all(self.document.input)["required"]
        return [name for name in needed if name not in given]

    @property
    def greeting(self) -> str:
        others = [name for name in self.document.triggers if name != "user-message"]
        ways = ["Type a message"] * ("user-message" in self.document.triggers)
        ways += [f"/trigger {name}" for name in others] + ["/trigger runs it"] * self.is_worker
        about = f"{self.name}. {self.description}" if self.description else self.name
        return f"{about}\n{' · '.join(ways)} · /protocols edits it"

    def line(self, keys: Keys) -> int:
        """Of the key, or else of the nearest one above it."""
        return next(
            (self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), 1
        )

    def error(self, keys: Keys, message: str) -> None:
        self.issues.append(Issue(self.file, self.line(keys), "error", message, ".".join(keys)))

    def warn(self, keys: Keys, message: str) -> None:
        self.issues.append(Issue(self.file, self.line(keys), "warning", message, ".".join(keys)))
