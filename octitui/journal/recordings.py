"""A session's events as one piece: for replaying, and as a file that opens on another machine."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from octitui.errors import SetupError
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode
from octitui.journal.state import SessionState

FORMAT, VERSION, MAX_BYTES = "octitui-session", 1, 500 * 10**6


# A file must not name a process to end, or the model for the turns that follow.
_LOCAL = e.CommandStarted | e.ModelChosen


class Recording:
    def __init__(self, session: str, events: list[e.Event], is_foreign: bool = False) -> None:
        self.id, self.events, self.state = session, events, SessionState()
        self.by_agent: defaultdict[str, list[e.Event]] = defaultdict(list)
        for event in events:
            self.state.apply(event)
            self.by_agent[event.agent].append(event)
        self.is_foreign = is_foreign or bool(self.state.origin and self.state.origin.is_foreign)

    def replayable_turns(self) -> list[AgentNode]:
        return [root for root in self.state.turns if root.children or not root.start.is_command]

    def _start_of(self, turn: AgentNode | None) -> int:
        return next(
            (n for n, event in enumerate(self.events) if turn and event is turn.start),
            len(self.events),
        )

    def before(self, turn: AgentNode | None) -> Iterator[e.Event]:
        """As a copy holds them. All parts come along, so that their numbers stay the same."""
        end = self._start_of(turn)
        for position, event in enumerate(self.events):
            is_wanted = position < end or isinstance(event, e.PartStored)
            if is_wanted and not isinstance(event, e.Forked | e.FilesRestored | e.CommandStarted):
                is_result = isinstance(event, e.ModelFinished | e.ToolFinished)
                yield replace(event, replayed=True) if is_result else event

    def during(self, turn: AgentNode) -> list[e.Event]:
        turns = [*self.state.turns, None]
        return self.events[self._start_of(turn) : self._start_of(turns[turns.index(turn) + 1])]


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _File(_Header):
    session: str = ""
    events: list[e.Event] = []


def _portable(event: e.Event) -> e.Event:
    """Snapshots mean something only on the machine that made them."""
    has_versions = isinstance(event, e.ToolFinished | e.FilesRestored)
    return replace(event, versions={}) if has_versions else event


def export(recording: Recording, mask: Callable[[str], str]) -> bytes:
    """JSON, with one event on each line so that two exports can be compared."""
    events = (_portable(each) for each in recording.events if not isinstance(each, _LOCAL))
    lines = ",\n".join(msgspec.json.encode(event).decode() for event in events)
    head = f'"format": "{FORMAT}", "version": {VERSION}, "session": "{recording.id}"'
    return mask(f'{{{head}, "events": [\n{lines}\n]}}\n').encode()


def read_export(path: Path) -> Recording:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise SetupError(f"{path} is not a file of up to 500 MB. Check the path.")
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        header = msgspec.json.decode(data, type=_Header)
        if header.format != FORMAT:
            raise SetupError(f"{path} is not an exported session. Make one with `octitui export`.")
        if header.version > VERSION:
            raise SetupError(
                f"{path} is from a newer octitui (format {header.version}). Update first."
            )
        content = msgspec.json.decode(data, type=_File)
        events = [_portable(each) for each in content.events if not isinstance(each, _LOCAL)]
        recording = Recording(content.session, events, is_foreign=True)
        _check(recording)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, AssertionError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "its events do not fit together"
        raise SetupError(f"{path} is damaged: {cause}. Export it again.") from error
    return recording


def _check(recording: Recording) -> None:
    state = recording.state
    if not state.turns:
        raise ValueError("it has no turns")
    if not all(
        re.fullmatch(r"\w{1,20}", name) for name in (recording.id, *state.agents, *state.pipelines)
    ):
        raise ValueError("an id in it is malformed")
    if len(state.agents) != sum(isinstance(event, e.AgentStarted) for event in recording.events):
        raise ValueError("two agents have one id")
    used = [n for step in state.model_steps for n in (*step.prompt.system, *step.prompt.tools)]
    used += [n for event in recording.events for n in getattr(event, "parts", ())]
    in_order = all(part.part == number for number, part in enumerate(state.parts))
    if not in_order or not all(0 <= number < len(state.parts) for number in used):
        raise ValueError("a part of a prompt is missing")
    for node in state.agents.values():
        state.setting_of(node)
        if node.depth > (12 if node.start.block else 2) or any(
            step.number != n for n, step in enumerate(node.steps)
        ):
            raise ValueError("its tree is malformed")
