"""A request taken apart: where each piece comes from, its size, and what is new in it."""

from typing import Literal

from msgspec import Struct

from octitui.journal.events import PartStored
from octitui.journal.nodes import Entry, Message, ModelStep, ToolStep
from octitui.journal.requests import as_message
from octitui.journal.state import SessionState

CHARACTERS_PER_TOKEN, MEDIA_TOKENS = 4, 1500


class Section(Struct, frozen=True):
    source: str
    text: str
    tokens: int  # an estimate: providers count only whole requests
    change: Literal["", "new", "changed", "removed"]
    before: str = ""  # its text in the step before, if it changed


def step_before(step: ModelStep, state: SessionState) -> ModelStep | None:
    """The last request of the same conversation. For a root, that may be in an earlier turn."""
    steps = state.model_steps
    earlier = steps[: steps.index(step)] if step.started_at else steps
    conversation = step.node.conversation
    return next(
        (s for s in reversed(earlier) if s.node.conversation is conversation and not s.is_aside),
        None,
    )


def sections(step: ModelStep, state: SessionState) -> list[Section]:
    previous = None if step.is_aside else step_before(step, state)
    old, found = _fixed_parts(previous, state.parts), []
    for source, text in _fixed_parts(step, state.parts).items():
        before = old.pop(source, None)
        if before is None or before == text:
            found.append(_section(source, text, "new" if previous and before is None else ""))
        else:
            found.append(
                Section(source, text, len(text) // CHARACTERS_PER_TOKEN, "changed", before)
            )
    found += [Section(source, text, 0, "removed") for source, text in old.items()]
    known = set(previous.history[: previous.history_length]) if previous else set()
    history = step.history[: step.history_length]
    if dropped := len(known - set(history)):
        found.append(Section(f"{dropped} messages of history", "", 0, "removed"))
    for entry in history:
        change: Literal["", "new"] = "new" if previous and entry not in known else ""
        found.append(_section(*_history_text(entry, state.parts), change))
        for number in entry.parts if isinstance(entry, Message) else ():
            part = state.parts[number]
            media = Section(part.source, f"({part.media})", MEDIA_TOKENS, change)
            found.append(media if part.media else _section(part.source, part.text, change))
    return found


def _section(source: str, text: str, change: Literal["", "new"]) -> Section:
    return Section(source, text, len(text) // CHARACTERS_PER_TOKEN, change)


def _fixed_parts(step: ModelStep | None, parts: list[PartStored]) -> dict[str, str]:
    found: dict[str, str] = {}
    for part in (parts[n] for n in (*step.prompt.system, *step.prompt.tools)) if step else ():
        found[part.source] = (
            f"{found[part.source]}\n\n{part.text}" if part.source in found else part.text
        )
    return found


def _history_text(entry: Entry, parts: list[PartStored]) -> tuple[str, str]:
    match entry:
        case Message():
            return (entry.role if entry.by in ("user", "thread") else "engine note"), entry.text
        case ToolStep():
            return f"result of {entry.call.name}", as_message(entry, parts, "")["content"]
        case ModelStep():
            calls = (f"{call.call.name} {call.arguments_text}" for call in entry.calls)
            return "reply", "\n".join([entry.text, *calls]).strip()
