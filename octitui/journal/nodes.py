"""Agents, their steps and their conversations, as the events so far leave them."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from octitui.journal.events import (
    AgentStarted,
    AgentStatus,
    ApprovalRequested,
    Call,
    Caller,
    CommandStarted,
    File,
    Held,
    Look,
    PipelineMoved,
    PipelineStarted,
    PromptSet,
    Reply,
    ResultRequested,
    ToolFinished,
    ToolOutcome,
    Usage,
)

_SUBJECT_ARGUMENTS: tuple[str, ...] = (
    "command",
    "pattern",
    "path",
    "source",
    "task",
    "title",
    "skill",
    "query",
    "url",
)
_SUBJECT_ARGUMENTS += ("code", "message", "subject", "to", "container", "image")
_SUBJECT_ARGUMENTS += ("name", "element", "text", "revision", "number", "id")


class Spend(Struct, eq=False):
    tokens: int = 0
    calls: int = 0
    priced: float = 0.0  # dollars, of the calls whose price is known
    unpriced: bool = False

    def add(self, usage: Usage) -> None:
        self.tokens += usage.tokens
        self.calls += 1
        self.priced += usage.cost or 0.0
        self.unpriced |= usage.cost is None

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.priced


class Message(Struct, eq=False):
    text: str
    by: Literal["user", "engine", "review", "thread"]
    parts: tuple[int, ...] = ()
    role: str = "user"
    shown: str | None = None
    files: tuple[File, ...] = ()
    at: float = 0.0


class Timed(Struct, eq=False, kw_only=True):
    started_at: float | None = None
    ended_at: float | None = None

    @property
    def seconds(self) -> float:
        return (self.ended_at or time.time()) - self.started_at if self.started_at else 0.0


class ModelStep(Timed, eq=False):
    node: "AgentNode"
    number: int
    model: str
    prompt: PromptSet
    # The request held the first `history_length` entries. The list itself only ever grows.
    history: list["Entry"]
    history_length: int
    status: Literal["pending", "running", "ok", "error"] = "running"
    text: str = ""
    thinking: str = ""
    reply: Reply | None = None
    error: str = ""
    error_status: int | None = None
    retries: int = 0
    is_aside: bool = False
    edited_request: str = ""
    replayed: bool = False
    calls: list["ToolStep"] = []

    @property
    def provider_fields(self) -> dict[str, Any]:
        return dict(self.reply.extra.get("provider_specific_fields", {})) if self.reply else {}


class ToolStep(Timed, eq=False, dict=True):
    node: "AgentNode"
    number: int
    call: Call
    status: Literal["pending", "asking", "running"] | ToolOutcome = "pending"
    by: Literal["model"] | Caller = "model"
    approval: ApprovalRequested | None = None
    command: CommandStarted | None = None
    request: ResultRequested | None = None
    result: ToolFinished | None = None
    children: tuple["AgentNode", ...] = ()
    edited_arguments: str | None = None
    edited_output: str | None = None

    @property
    def arguments_text(self) -> str:
        return self.edited_arguments or self.call.arguments

    @cached_property
    def arguments(self) -> dict[str, Any] | None:
        """None if what the model wrote is not a JSON object."""
        try:
            return msgspec.json.decode(self.arguments_text.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            return None

    def edit_arguments(self, text: str) -> None:
        self.edited_arguments = text
        vars(self).pop("arguments", None)

    @property
    def output(self) -> str:
        return self.edited_output or (self.result.output if self.result else "")

    @property
    def value(self) -> Any:
        """The output as a protocol's variable or a client gets it."""
        if self.edited_output or (self.result and self.result.is_json):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(self.output)
        return self.output

    @property
    def look(self) -> Look | None:
        """If it is a protocol's."""
        if not (block := self.node.start.block):
            return None
        of_skill = self.call.name.startswith("octavus_skill_") and (self.arguments or {}).get(
            "skill"
        )
        own = block.tools.get(f"skill {of_skill}") or block.tools.get(self.call.name)
        return own or Look("name", self.call.name)

    @property
    def replayed(self) -> bool:
        return bool(self.result and self.result.replayed)

    @property
    def stale(self) -> bool:
        return bool(self.result and self.result.stale)

    @property
    def subject(self) -> str:
        """The argument that says best what the call is about."""
        arguments = self.arguments or {}
        return next((str(arguments[name]) for name in _SUBJECT_ARGUMENTS if name in arguments), "")


Step = ModelStep | ToolStep
Entry = Message | Step


class Conversation(Struct, eq=False):
    """What one model sees. A child has its own, and all turns of the root share one."""

    history: list[Entry] = []
    prompt: PromptSet | None = None
    seen: dict[str, str] = {}
    last_usage: Usage | None = None


class AgentNode(Timed, eq=False):
    start: AgentStarted
    parent: "AgentNode | None"
    conversation: Conversation
    model: str
    status: AgentStatus = "running"
    error: str = ""
    waiting_for: str = ""
    given_output: str = ""
    objections: int = 0  # how often its answer was sent back
    active_at: float = 0.0
    said_by_user: list[Message] = []  # the task, and what was added
    steps: list[Step] = []
    children: list["AgentNode"] = []
    spend: Spend = field(default_factory=Spend)  # with all below it

    threads: dict[str, Conversation] = {}  # of a trigger or a worker
    values: dict[str, Any] = {}  # a worker's variables

    holds: dict[int, Held] = {}  # by step
    next_request: ModelStep | None = None  # while it is held before a model call
    extensions: dict[str, float] = {}  # of its caps, by unit
    idle_seconds: float = 0.0
    idle_since: float | None = None  # it is held, or all that it waits for are

    @property
    def seconds(self) -> float:
        end = self.idle_since or self.ended_at or time.time()
        return max(0.0, end - self.start.at - self.idle_seconds)

    def held_step(self) -> "Step | None":
        number = next(iter(self.holds), None)
        if number is None:
            return None
        return self.steps[number] if number < len(self.steps) else self.next_request

    @property
    def id(self) -> str:
        return self.start.agent

    @property
    def role(self) -> str:
        return self.start.role

    @property
    def name(self) -> str:
        """As messages call it, such as "qa n4"."""
        return f"{self.role} {self.id}"

    @property
    def is_in_sight(self) -> bool:
        """Whether a block's doings reach the user. A worker passes them on only if it streams."""
        above = (each.start.block for each in self.lineage() if each is not self)
        return all(block.look.display == "stream" for block in above if block and not block.tools)

    @property
    def speaks_in_chat(self) -> bool:
        block = self.start.block
        is_own = block and self.depth == 1 and not block.independent
        return bool(is_own and block and block.look.display == "stream") or not self.parent

    @property
    def announcement(self) -> str:
        """What an add-message block says to the user in the assistant's name."""
        is_in_chat = self.parent and self.conversation is self.root.conversation
        said = (each for each in self.said_by_user if is_in_chat and each.role == "assistant")
        return next((each.shown or each.text for each in said), "")

    @property
    def succeeded(self) -> bool:
        return self.status in ("ok", "cache_hit")

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def output(self) -> str:
        """The last thing that the agent said, which is partial if it failed."""
        said = (s.text for s in reversed(self.steps) if isinstance(s, ModelStep) and not s.is_aside)
        return self.given_output or next(filter(None, said), "")

    @property
    def tool_steps(self) -> list[ToolStep]:
        return [step for step in self.steps if isinstance(step, ToolStep)]

    @property
    def root(self) -> "AgentNode":
        return self.parent.root if self.parent else self

    @property
    def current_step(self) -> Step | None:
        for step in reversed(self.steps):
            if step.status in ("running", "asking"):
                return step
            if isinstance(step, ModelStep):
                break
        return None

    def lineage(self) -> Iterator["AgentNode"]:
        """This agent, then its ancestors."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    def subtree(self) -> Iterator["AgentNode"]:
        yield self
        for child in self.children:
            yield from child.subtree()


class Pipeline(Struct, eq=False):
    start: PipelineStarted
    place: PipelineMoved
    attempts: list[AgentNode] = []
    fresh_attempts: list[AgentNode] = []  # since it last moved
    results: dict[int, AgentNode] = {}  # by stage

    @property
    def id(self) -> str:
        return self.start.pipeline

    @property
    def stage_name(self) -> str:
        return self.start.stages[min(self.place.stage, len(self.start.stages) - 1)]
