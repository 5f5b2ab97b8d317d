"""What hooks fire on, with the values that their conditions and templates see."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from octitui.agent.session import Session
from octitui.hooks.definition import Trigger, TriggerType, subject_of
from octitui.journal.nodes import AgentNode, ToolStep

_SELECTORS = {"message": "channelType", "agent": "role", "tool": "name", "webhook": "path"}


class Occurrence(Struct, frozen=True):
    type: TriggerType
    values: dict[str, Any]
    chain: tuple[str, ...] = ()  # the keys of the hooks that led to it
    session: Session | None = None

    @property
    def selector(self) -> str:
        """What a trigger's own keys choose by: the channel type, role, tool or path."""
        subject = subject_of(self.type)
        return str(self.values.get(subject, {}).get(_SELECTORS.get(subject), "")).lower()

    def encode(self) -> str:
        return msgspec.json.encode({"type": self.type, **self.values}).decode()

    @classmethod
    def decode(cls, text: str) -> "Occurrence":
        values = msgspec.json.decode(text)
        return cls(values.pop("type"), values)


def ending_of(node: AgentNode) -> TriggerType | None:
    if node.status in ("running", "cancelled", "interrupted", "stale"):
        return None
    return "agent_completed" if node.succeeded else "agent_failed"


def is_agent(node: AgentNode) -> bool:
    """Not a turn that the engine carries out itself, unless it is a protocol's."""
    return bool(node.start.trigger) or not (node.start.is_command or node.start.block)


def about_agent(node: AgentNode) -> dict[str, Any]:
    topic = node.start.label or node.start.lane
    own = {"id": node.id, "role": node.role, "topic": topic, "status": node.status}
    return {"agent": {**own, "output": node.output, "error": node.error}}


def about_call(step: ToolStep, result: str) -> dict[str, Any]:
    call = {"name": step.call.name, "args": step.arguments or {}, "result": result}
    return {"tool": call, **about_agent(step.node)}


def about_message(content: str, kind: str, channel: str, user: str) -> dict[str, Any]:
    said = {"content": content, "channelType": kind, "channelId": channel, "userId": user}
    return {"message": said}


def about_slot(trigger: Trigger, time: datetime) -> dict[str, Any]:
    return {"schedule": {"cronExpression": trigger.cron, "scheduledTime": time.isoformat()}}


def about_webhook(path: str, headers: dict[str, str], body: Any) -> dict[str, Any]:
    return {"webhook": {"path": path, "method": "POST", "headers": headers, "body": body}}
