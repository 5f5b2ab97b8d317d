"""Finds the hooks that an occurrence fires."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

from octitui.display import one_line
from octitui.hooks.definition import Condition, Hook, HookFile, Trigger, TriggerType
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.templates import MISSING, as_text, look_up
from octitui.tools.messaging.addresses import channel_type

PATTERN_SECONDS = 1
KEPT_SELECTORS = 1000
TOO_SLOW = f"A pattern took over {PATTERN_SECONDS} s on this event. Make it simpler."


@lru_cache(4096)
def compiled(pattern: str) -> Any:
    import regex

    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"The pattern is wrong: {error}. Put \\ before ( [ * + or ?.") from error


def selects(trigger: Trigger, selector: str) -> bool:
    if trigger.type == "webhook":
        return trigger.route == selector
    globs = (*trigger.roles, *trigger.tools, *map(channel_type, trigger.channel_types))
    return not globs or any(fnmatchcase(selector, each.lower()) for each in globs)


def conditions_of(file: HookFile) -> tuple[Condition, ...]:
    pattern = file.trigger.pattern
    own = [Condition("message.content", "matches", (pattern,))] if pattern else []
    return (*file.conditions, *own)


def holds(condition: Condition, found: Any) -> bool:
    """Raises TimeoutError if a pattern is too slow."""
    operator, wanted = condition.operator, [*map(_composed, condition.value)]
    if found is MISSING:
        return False
    if operator == "contains":
        return wanted[0] in (map(_composed, found) if isinstance(found, list) else _composed(found))
    if operator == "matches":
        search = compiled(wanted[0]).search
        return bool(search(_composed(found), timeout=PATTERN_SECONDS, concurrent=True))
    if operator in ("equals", "in"):
        return any(_equals(found, each) for each in wanted)
    try:
        return (
            float(found) > float(wanted[0]) if operator == "gt" else float(found) < float(wanted[0])
        )
    except (TypeError, ValueError, OverflowError):
        return False


def _composed(value: Any) -> str:
    """macOS keeps an accent apart from its letter."""
    return normalize("NFC", as_text(value))


def _equals(found: Any, wanted: str) -> bool:
    if isinstance(found, float):
        with suppress(ValueError):
            return found == float(wanted)
    return _composed(found) == (wanted.lower() if isinstance(found, bool) else wanted)


def why_not(file: HookFile, event: Occurrence) -> str:
    """What keeps the hook from firing on the event, or "". Call it in a thread."""
    if file.trigger.type != event.type:
        return f"This is a {event.type} event."
    if not selects(file.trigger, event.selector):
        return f'The trigger leaves out "{one_line(event.selector, 60)}".'
    for condition in conditions_of(file):
        found = look_up(event.values, condition.field)
        try:
            if not holds(condition, found):
                seen = "missing" if found is MISSING else f'"{one_line(as_text(found), 60)}"'
                return f"Not met: {condition}. It is {seen}."
        except TimeoutError:
            return TOO_SLOW
    return ""


class Match(NamedTuple):
    hook: Hook
    error: str = ""  # why it is not known whether it matches


class _Candidate(NamedTuple):
    hook: Hook
    quick: tuple[Condition, ...]
    has_pattern: bool


class Index:
    """The enabled hooks by trigger, the highest priority first."""

    def __init__(self, hooks: Iterable[Hook] = ()) -> None:
        self.by_type: dict[TriggerType, list[Hook]] = defaultdict(list)
        for hook in sorted(hooks, key=lambda each: (-each.file.priority, each.id)):
            if hook.file.enabled:
                self.by_type[hook.file.trigger.type].append(hook)
        self.by_type = dict(self.by_type)
        self._selected = lru_cache(KEPT_SELECTORS)(self._select)

    def _select(self, kind: TriggerType, selector: str) -> list[_Candidate]:
        found = []
        for hook in self.by_type.get(kind, ()):
            if selects(hook.file.trigger, selector):
                conditions = conditions_of(hook.file)
                quick = tuple(each for each in conditions if each.operator != "matches")
                found.append(_Candidate(hook, quick, quick != conditions))
        return found

    def candidates(self, kind: TriggerType, selector: str) -> list[Hook]:
        return [each.hook for each in self._selected(kind, selector.lower())]

    async def matches(self, event: Occurrence, awaited: bool = False) -> list[Match]:
        """Patterns can be slow, so they come last, in a thread."""
        fields: dict[str, Any] = {}
        left = []
        for candidate in self._selected(event.type, event.selector):
            for condition in candidate.quick:
                if (field := condition.field) not in fields:
                    fields[field] = look_up(event.values, field)
                found = fields[field]
                is_plain = found.__class__ is str and found.isascii()
                is_text_test = is_plain and condition.operator == "equals"
                if not (found == condition.value[0] if is_text_test else holds(condition, found)):
                    break
            else:
                if candidate.hook.file.is_awaited == awaited:
                    left.append(candidate)
        if any(each.has_pattern for each in left):
            return await asyncio.to_thread(_with_patterns, left, event)
        return [Match(each.hook) for each in left]


def _with_patterns(candidates: list[_Candidate], event: Occurrence) -> list[Match]:
    reasons = [(each.hook, why_not(each.hook.file, event)) for each in candidates]
    return [Match(hook, reason) for hook, reason in reasons if reason in ("", TOO_SLOW)]
