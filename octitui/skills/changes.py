"""The changes that a model may propose to a skill, and how each is made to its text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from octitui.errors import OctituiError
from octitui.skills.front_matter import read_document, scalar, with_field, with_metadata
from octitui.skills.reader import parse_skill
from octitui.skills.skill import Skill
from octitui.tools.text_changes import unified_diff

# The part of a Skill that each field may alter. Nothing else may.
_ALTERS = {"description": "description", "triggers": "triggers", "requires": "needs"}
_DATA = re.compile(r"^```json\n(.*)\n```\s*\Z", re.S | re.M)


class StaleError(OctituiError):
    pass


class Change(Struct, frozen=True):
    field: Literal["description", "triggers", "instructions", "requires"]
    proposed: str | list[str] | dict[str, Any]
    original: str | list[str] | None = None
    rationale: str = ""

    @property
    def is_safe(self) -> bool:
        """The field sets the risk, whatever the model says."""
        return self.field in ("description", "triggers")


class Proposal(Struct, frozen=True):
    changes: tuple[Change, ...]
    evidence: str | list[str] = ""

    @property
    def reasons(self) -> str:
        lines = [f"- {each.field}: {each.rationale or 'no reason given'}" for each in self.changes]
        return "\n".join([_flat(self.evidence, " "), *lines]).strip()

    def as_markdown(self, skill: Skill, text: str) -> str:
        diff = unified_diff(text, changed(skill.file, text, self.changes))
        data = msgspec.json.format(msgspec.json.encode(self)).decode()
        quoted = "\n".join(f"> {line}" for line in self.reasons.split("\n"))
        indented = "\n".join(f"    {line}" for line in diff.split("\n"))
        review = (
            "Approve or reject it with `octitui evolve --review`. The JSON below is what counts."
        )
        sections = (
            f"# Proposal for {skill.name}",
            quoted,
            indented,
            review,
            f"```json\n{data}\n```\n",
        )
        return "\n\n".join(sections)

    @classmethod
    def from_markdown(cls, text: str) -> "Proposal":
        """Raises ValueError."""
        if not (data := _DATA.search(text)):
            raise ValueError("it does not end in a block of JSON")
        return msgspec.json.decode(data[1], type=cls)


def _flat(value: object, between: str = ", ") -> str:
    if isinstance(value, dict):
        return msgspec.json.encode(value).decode()
    return between.join(value) if isinstance(value, list) else str(value or "")


def changed(file: Path, text: str, changes: Sequence[Change]) -> str:
    for change in changes:
        before = parse_skill(file, text)
        text = _edited(before, text, change)
        after, allowed = parse_skill(file, text), _ALTERS.get(change.field, "examples")
        expected = replace(before, faults=after.faults, **{allowed: getattr(after, allowed)})
        if after != expected or len(after.faults) > len(before.faults):
            raise StaleError(f"the change to its {change.field} would leave SKILL.md faulty")
    return text


def _edited(skill: Skill, text: str, change: Change) -> str:
    original, proposed = _flat(change.original), _flat(change.proposed)
    if change.is_safe:
        current = skill.description if change.field == "description" else _flat([*skill.triggers])
        original, proposed = " ".join(original.split()), " ".join(proposed.split())
        if original not in current or (change.field == "description" and not original):
            raise StaleError(f"its {change.field} no longer says what the change replaces")
        new = (
            current.replace(original, proposed, 1)
            if original
            else f"{current}, {proposed}".lstrip(", ")
        )
        if change.field in read_document(text).fields or change.field == "description":
            return with_field(text, change.field, scalar(new))
        return with_metadata(text, change.field, new)
    if not original and change.field == "requires":
        return with_metadata(text, "requires", proposed)
    if not original:
        return f"{text.rstrip()}\n\n{proposed.strip()}\n"
    at = len(text.rstrip()) - len(read_document(text).body)
    header, body = text[:at], text[at:]
    if (body if change.field == "instructions" else header).count(original) != 1:
        raise StaleError(
            f"the text that the change to its {change.field} replaces is not there once"
        )
    if change.field == "instructions":
        return header + body.replace(original, proposed)
    return header.replace(original, proposed) + body
