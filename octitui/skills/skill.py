"""A skill, as its SKILL.md describes it."""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from octitui.config.files import decode, read_bytes
from octitui.config.paths import bundled
from octitui.errors import Issue

_BUNDLED = f"{bundled('skills')}/"


class Key(Struct, frozen=True, array_like=True):
    name: str
    description: str = ""
    required: bool = True


class Hint(Struct, frozen=True, array_like=True):
    """How to install programs. It is shown, and never run."""

    how: str
    bins: tuple[str, ...] = ()
    os: tuple[str, ...] = ()


class Needs(Struct, frozen=True, omit_defaults=True):
    os: tuple[str, ...] = ()
    bins: tuple[str, ...] = ()
    any_bins: tuple[str, ...] = ()
    keys: tuple[Key, ...] = ()
    config: tuple[str, ...] = ()
    always: bool = False
    homepage: str = ""
    hints: tuple[Hint, ...] = ()


class Skill(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    description: str
    path: str  # of its SKILL.md
    title: str = ""
    aliases: tuple[str, ...] = ()
    version: str = ""
    tags: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()  # requests that it is meant for
    needs: Needs = Needs()
    secrets: tuple[Key, ...] = ()  # for its scripts in the sandbox, from its own .env
    adapter: str = ""  # if it declares one
    endpoint: str = ""
    bearer: str = ""  # the name of the key that its endpoint gets
    enabled: bool = True
    for_users: bool = True
    for_models: bool = True
    faults: tuple[tuple[int, str], ...] = ()
    is_broken: bool = False

    @property
    def file(self) -> Path:
        return Path(self.path)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def is_bundled(self) -> bool:
        return self.path.startswith(_BUNDLED)

    @property
    def warnings(self) -> list[Issue]:
        """Of a broken skill, the error that stops it."""
        return [
            Issue(self.file, line, "error" if self.is_broken else "warning", message)
            for line, message in self.faults
        ]

    @property
    def body(self) -> str:
        """Read from disk each time, so that a large library costs no memory."""
        from octitui.skills.front_matter import read_document

        return read_document(decode(self.file, read_bytes(self.file))).whole_body

    def instructions(self, query: str = "", folder: str = "") -> str:
        """The body as a model gets it. `folder` is where the model finds the skill's files."""
        names = "|".join(map(re.escape, (self.name, *self.aliases)))
        elsewhere = rf"""(?<![^\s"'`(=])(?!\w+://)[^\s"'`(=]{{0,200}}?\bskills/(?:{names})(?=/)"""
        places = rf"\{{baseDir\}}|\$\{{?CLAUDE_SKILL_DIR\}}?|{elsewhere}"
        body = re.sub(places, lambda _: folder or str(self.folder), self.body)
        return body.replace("$ARGUMENTS", query)


class Match(NamedTuple):
    skill: Skill
    score: float

    @property
    def name(self) -> str:
        return self.skill.name
