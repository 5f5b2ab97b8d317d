"""All that differs from one agent to another."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from octitui.agent.outputs import MAX_RESULT_CHARACTERS
from octitui.agent.tool import Tool
from octitui.config.settings import Lane
from octitui.errors import OctituiError
from octitui.journal.events import AgentStatus
from octitui.journal.nodes import AgentNode

if TYPE_CHECKING:
    from octitui.agent.loop import Agent


class Part(NamedTuple):
    """A piece of a prompt, and where it comes from."""

    source: str
    text: str
    media: str = ""


class Abilities(NamedTuple):
    """All that a prompt needs to know of a model."""

    small: bool
    calls_tools: bool = True
    model: str = ""


class Narrate(Protocol):
    def __call__(self, moment: str, **values: object) -> None: ...


class AgentFailedError(OctituiError):
    def __init__(self, status: AgentStatus, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.status, self.output = status, output


class Prompt(Struct, frozen=True):
    system: list[Part]
    tools: dict[str, Tool]
    options: dict[str, Any] = {}  # further fields of the request
    cache: Literal["auto", "extended", "off"] = "auto"


class AgentSetup(Struct, frozen=True):
    role: str
    lane_name: str
    lane: Lane
    # Asked before each model call, so that saved files and a change of mode apply at once.
    prompt: Callable[[AgentNode, Abilities], Prompt]
    attach: Callable[[str], Awaitable[list[Part]]]  # the files that a user's message names
    narrate: Narrate
    available: Sequence[Tool]  # to any role
    summary_model: str | None = None
    at_once: bool = False  # the calls of one reply run side by side
    result_limit: int = MAX_RESULT_CHARACTERS
    checks_files: bool = False  # its review looks at the workspace
    # Judges an answer. It returns what to send back, or "" to accept, or raises AgentFailedError.
    review: Callable[["Agent"], Awaitable[str]] | None = None
