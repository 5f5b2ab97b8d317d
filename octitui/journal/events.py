"""Everything that happens in a session. These names and fields are the stored format."""

import time
from typing import Any, Literal

from msgspec import Struct, field

from octitui.config.settings import Mode

AgentStatus = Literal[
    "running",
    "ok",
    "cache_hit",
    "contract_failed",
    "budget",
    "timeout",
    "provider_error",
    "tool_error",
    "denied",
    "concurrency_limit",
    "cancelled",
    "interrupted",
    "stale",  # it passed, but on files that have changed since
]
ToolOutcome = Literal["ok", "error", "denied", "interrupted", "skipped"]
# A file before and after, each as "mode hash" in the snapshots, or "" if it was absent.
Versions = dict[str, tuple[str, str]]
UNKNOWN_VERSION = "?"  # the file may have been there, but was not stored
Answer = Literal["once", "session", "always", "no"]
Level = Literal["info", "narration", "warning", "error"]
Caller = Literal["user", "scorer", "router", "block", "provider"]
Display = Literal["hidden", "name", "description", "title", "stream"]
Exposure = Literal["credentials", "private", "outside"]
PipelineStatus = Literal[
    "running", "awaiting_approval", "paused", "completed", "failed", "cancelled"
]


def now() -> float:
    return round(time.time(), 3)


class Value(Struct, frozen=True, omit_defaults=True):
    pass


class Call(Value, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, which need not be JSON
    extra: dict[str, Any] = {}


class Usage(Value, frozen=True):
    input: int = 0  # with the cached and cache-written tokens
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    cost: float | None = None  # None: the price is unknown
    estimated: bool = False  # the server sent no counts

    @property
    def tokens(self) -> int:
        return self.input - self.cached + self.output


class Reply(Value, frozen=True):
    text: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    finish: str = "stop"
    usage: Usage = Usage()
    extra: dict[str, Any] = {}  # what the provider needs back, such as thinking signatures


class File(Value, frozen=True):
    """One in the outputs folder."""

    id: str
    name: str
    media: str
    size: int


class Look(Value, frozen=True):
    """How much of a protocol's block or tool its user sees."""

    display: Display
    label: str = ""


class Block(Value, frozen=True):
    """A step of a protocol's handler. Its kind is the node's role, and its name the task."""

    look: Look
    thread: str = ""  # the conversation that it works on, if any
    independent: bool = False  # its reply stays out of the main thread
    response_type: str = ""
    tools: dict[str, Look] = {}


class Trigger(Value, frozen=True):
    name: str  # "" for a worker that is run by itself
    input: dict[str, Any] = {}


class Setting(Value, frozen=True):
    """What shaped a turn from outside, for resuming or replaying it."""

    mode: Mode = "ask"
    model: str | None = None  # from -m
    tools: tuple[str, ...] = ()  # all that were available


class Fact(Value, frozen=True, kw_only=True, tag=True):
    agent: str = ""
    at: float = field(default_factory=now)


class PartStored(Fact, frozen=True):
    """A piece of a prompt, stored once in a session. Later events refer to it by number."""

    part: int
    source: str
    text: str
    media: str = ""  # the type of an image or a PDF, whose text is then base64


class AgentStarted(Fact, frozen=True):
    """With no parent, this is a turn, and the task is the user's message."""

    role: str
    task: str
    model: str
    lane: str
    parent: str | None = None
    spawn_step: int | None = None
    label: str = ""
    parts: tuple[int, ...] = ()  # sent along with the task
    is_command: bool = False  # a turn that the engine carries out: no model sees its task
    setting: int | None = None  # of a turn: the part that holds its Setting
    stage: tuple[str, int] | None = None  # a pipeline, and a place in it
    trigger: Trigger | None = None  # of a turn that a protocol's handler carries out
    block: Block | None = None


class MessageAdded(Fact, frozen=True):
    text: str
    by: Literal["user", "engine", "review", "thread"] = "user"  # a thread's was shown there
    parts: tuple[int, ...] = ()
    role: Literal["user", "assistant", "system"] = "user"
    shown: str | None = None  # to the user, in place of the text
    files: tuple[File, ...] = ()
    thread: str = ""  # one of the agent's threads, in place of its own conversation


class MessageWithdrawn(Fact, frozen=True):
    """A turn's message got no reply and went back to the prompt, so no model may act on it."""


class PromptSet(Fact, frozen=True):
    """All of a request but its history. It holds for a conversation until the next of these."""

    system: tuple[int, ...]
    tools: tuple[int, ...]
    options: dict[str, Any]
    cache_marks: bool = False
    small: bool = False
    cache_ttl: str = ""


class ModelStarted(Fact, frozen=True):
    step: int
    model: str
    # A request outside the conversation, such as for a summary: its prompt and its one message.
    aside: tuple[PromptSet, str] | None = None
    edited: str = ""  # the body that was sent instead, as JSON


class TextStreamed(Fact, frozen=True):
    step: int
    text: str = ""
    thinking: str = ""


class ModelRetried(Fact, frozen=True):
    """What the step has streamed so far is void."""

    step: int
    reason: str
    wait: float


class ModelFinished(Fact, frozen=True):
    """Each call in the reply becomes a tool step, numbered on from this one."""

    step: int
    reply: Reply
    replayed: bool = False


class ModelFailed(Fact, frozen=True):
    step: int
    error: str
    text: str = ""  # what had arrived
    status: int | None = None  # HTTP's, or 0 if the server was not reached


class CallAdded(Fact, frozen=True):
    """A tool step that no model asked for. It is no part of the history."""

    call: Call
    by: Caller


class ApprovalRequested(Fact, frozen=True):
    step: int
    tool: str
    subject: str
    detail: str
    syntax: Literal["shell", "diff", "text"]
    reason: str = ""
    rules: tuple[str, ...] = ()  # what "session" and "always" would allow


class ApprovalAnswered(Fact, frozen=True):
    step: int
    answer: Answer


class ResultRequested(Fact, frozen=True):
    """A declared tool has nothing to run, so its call waits for the user or a client."""

    step: int
    tool: str  # as the session's protocol calls it, which a worker's name for it need not be


class ToolStarted(Fact, frozen=True):
    """Committed after approval and before any effect."""

    step: int


class CommandStarted(Fact, frozen=True):
    step: int
    pid: int


class ToolFinished(Fact, frozen=True):
    step: int
    outcome: ToolOutcome
    output: str
    diff: str = ""
    changed: tuple[str, ...] = ()
    seen: dict[str, str] = {}  # the hash of each file as the agent now knows it
    exit_code: int | None = None
    versions: Versions = {}
    replayed: bool = False
    stale: bool = False
    files: tuple[File, ...] = ()
    is_json: bool = False  # the output stands for a value


class AgentFinished(Fact, frozen=True):
    status: AgentStatus
    error: str = ""
    output: str = ""  # if it is not the last thing that the agent's model said


class Held(Fact, frozen=True):
    """Before a model call, `step` is the number that the call will get."""

    step: int
    when: Literal["before", "after"]
    cause: Literal["pause", "breakpoint", "budget"]
    reason: str = ""


class Released(Fact, frozen=True):
    step: int


class StepEdited(Fact, frozen=True):
    """The first version stays in the event that brought it."""

    step: int
    what: Literal["arguments", "result"]
    text: str


class BudgetExtended(Fact, frozen=True):
    """For the agent and its ancestors."""

    unit: str
    amount: float


class Resumed(Fact, frozen=True):
    """A turn that a crash cut off goes on."""

    cut_at: float


class Forked(Fact, frozen=True):
    """The session is made from another. `turn` is the one that it replays, or goes back to."""

    kind: Literal["replay", "rewind", "import"]
    source: str
    turn: str = ""
    is_foreign: bool = False  # it comes from a file, however indirectly


class FilesRestored(Fact, frozen=True):
    """By a rewind or a redo."""

    versions: Versions


class HistoryCompacted(Fact, frozen=True):
    """The first entries of a history give way to a summary. With no agent, it is the root's."""

    dropped: int
    summary: str = ""


class ModelChosen(Fact, frozen=True):
    """The root's model for the rest of the session."""

    model: str


class ProtocolChosen(Fact, frozen=True):
    """The session is a chat with this protocol."""

    slug: str
    folder: str  # from the workspace, if it is inside
    input: dict[str, Any] = {}


class ValueSet(Fact, frozen=True):
    """A protocol's variable or resource. With an agent, it is that worker's own."""

    name: str
    value: Any
    is_resource: bool = False


class SkillsPinned(Fact, frozen=True):
    """All that are pinned to the session from here on."""

    skills: tuple[str, ...]


class Exposed(Fact, frozen=True):
    """The session has read something that the flow guard cares about."""

    kind: Exposure
    source: str


class PipelineStarted(Fact, frozen=True):
    pipeline: str
    title: str
    stages: tuple[str, ...]
    plan: dict[str, Any]
    step: int | None = None  # the call that started it


class PipelineMoved(Fact, frozen=True):
    """All that is needed to go on from here, in this process or another."""

    pipeline: str
    status: PipelineStatus
    stage: int
    result: str = ""  # the agent whose work on a stage now counts
    feedback: str = ""  # for the next attempt at `stage`
    retries: int = 0
    card: Literal["", "approval", "qa"] = ""
    note: str = ""


class Noticed(Fact, frozen=True):
    text: str
    level: Level = "info"


class Progressed(Fact, frozen=True):
    """What an agent is waiting for, such as a download. Shown live and never stored."""

    text: str


Event = (
    PartStored
    | AgentStarted
    | MessageAdded
    | PromptSet
    | ModelStarted
    | TextStreamed
    | ModelRetried
    | ModelFinished
    | ModelFailed
    | ApprovalRequested
    | ApprovalAnswered
    | ToolStarted
    | CommandStarted
    | ToolFinished
    | AgentFinished
    | CallAdded
    | MessageWithdrawn
    | Held
    | Released
    | StepEdited
    | BudgetExtended
    | Resumed
    | Forked
    | FilesRestored
    | HistoryCompacted
    | ModelChosen
    | SkillsPinned
    | ProtocolChosen
    | ValueSet
    | ResultRequested
    | Exposed
    | PipelineStarted
    | PipelineMoved
    | Noticed
    | Progressed
)
