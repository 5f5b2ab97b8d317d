"""What a hook's file can say."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from octitui.config.rules import Rule

TriggerType = Literal[
    "schedule",
    "webhook",
    "message_received",
    "agent_started",
    "agent_completed",
    "agent_failed",
    "before_tool",
    "tool_executed",
    "permission_requested",
]
ActionType = Literal["spawn_agent", "notify", "execute_tool", "webhook", "n8n_workflow", "deny"]
Operator = Literal["equals", "contains", "matches", "gt", "lt", "in"]
Method = Literal["POST", "GET", "PUT", "PATCH", "DELETE"]
Missed = Literal["once", "skip"]


class Trigger(Struct, frozen=True, rename="camel", omit_defaults=True):
    type: TriggerType
    channel_types: tuple[str, ...] = ()
    pattern: str = ""
    roles: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    path: str = ""
    secret: str = ""
    cron: str = ""
    at: str = ""
    timezone: str = ""
    missed: Missed = "once"
    feedback: bool = False

    @property
    def route(self) -> str:
        return self.path.strip("/ ").removeprefix("api/webhooks/").lower()


class Condition(Struct, frozen=True):
    field: str
    operator: Operator
    value: tuple[str, ...]  # as written, so that 1.10 and "no" stay what they are

    def __str__(self) -> str:
        return f"{self.field} {self.operator} {', '.join(self.value)}"


class Action(Struct, frozen=True, rename="camel", omit_defaults=True):
    type: ActionType
    notify_channels: tuple[str, ...] = ()
    message: str = ""
    prompt: str = ""
    role: str = ""
    model: str = ""
    url: str = ""
    method: Method = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    workflow_id: str = ""
    data: Any = None
    tool: str = ""
    args: dict[str, Any] = {}
    feedback: bool = False


class HookFile(Struct, frozen=True, rename="camel", omit_defaults=True):
    trigger: Trigger
    action: Action
    name: str = ""
    description: str = ""
    conditions: tuple[Condition, ...] = ()
    enabled: bool = True
    priority: int = 0
    cooldown_seconds: Annotated[float, Meta(ge=0)] = 0
    max_executions: Annotated[int, Meta(ge=1)] | None = None
    feedback: bool = False
    allow: tuple[Rule, ...] = ()
    tools: tuple[str, ...] | None = None
    workspace: str = ""

    @property
    def gives_feedback(self) -> bool:
        return self.feedback or self.trigger.feedback or self.action.feedback

    @property
    def is_awaited(self) -> bool:
        """Whether a tool call waits for it."""
        return self.trigger.type == "before_tool" or self.gives_feedback


class Hook(NamedTuple):
    key: str  # of its log and state: its id, which for a project's hook follows "<folder>/"
    path: Path
    file: HookFile
    digest: str

    @property
    def id(self) -> str:
        return id_of(self.key)

    @property
    def title(self) -> str:
        return self.file.name or self.id


def id_of(key: str) -> str:
    return key.rpartition("/")[2]


class Kind(NamedTuple):
    """The keys of one type of trigger or action. Those that it cannot do without come first."""

    keys: tuple[str, ...]
    required: int = 0


TRIGGERS: dict[TriggerType, Kind] = {
    "schedule": Kind(("cron", "at", "timezone", "missed")),
    "webhook": Kind(("path", "secret"), 2),
    "message_received": Kind(("channelTypes", "pattern")),
    "agent_started": Kind(("roles",)),
    "agent_completed": Kind(("roles",)),
    "agent_failed": Kind(("roles",)),
    "before_tool": Kind(("tools",)),
    "tool_executed": Kind(("tools", "feedback")),
    "permission_requested": Kind(("tools",)),
}
ACTIONS: dict[ActionType, Kind] = {
    "spawn_agent": Kind(("prompt", "role", "model", "notifyChannels"), 1),
    "notify": Kind(("notifyChannels", "message"), 2),
    "execute_tool": Kind(("tool", "args"), 1),
    "webhook": Kind(("url", "method", "headers", "body"), 1),
    "n8n_workflow": Kind(("workflowId", "data"), 1),
    "deny": Kind(("message",)),
}
_VARIABLES = {
    "schedule": ("cronExpression", "scheduledTime"),
    "webhook": ("path", "method", "headers", "body"),
    "message": ("content", "channelType", "channelId", "userId"),
    "agent": ("id", "role", "topic", "status", "output", "error"),
    "tool": ("name", "args", "result"),
}


def subject_of(trigger: TriggerType) -> str:
    """The first word of the trigger's variables."""
    first = trigger.partition("_")[0]
    return first if first in _VARIABLES else "tool"


def variables_of(trigger: TriggerType) -> list[str]:
    subject = subject_of(trigger)
    subjects = [subject, "agent"] if subject == "tool" else [subject]
    return [f"{each}.{name}" for each in subjects for name in _VARIABLES[each]]
