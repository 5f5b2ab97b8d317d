"""A session's messages as clients read them back, and as they restore them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec

from octitui.agent.loop import Agent
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, Message, ModelStep, ToolStep
from octitui.protocols.values import json_or_text
from octitui.server.chat import Chat
from octitui.server.wire import (
    Json,
    Link,
    block_of,
    event,
    execution_id,
    failure_of,
    file_part,
    look_of,
    shown_arguments,
    sources_of,
)

RESTORED = "restore"  # the role of the turn that holds restored messages


class _Part(msgspec.Struct):
    type: str
    text: str = ""
    thread: str | None = None


class Restored(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    parts: list[_Part]

    @property
    def text(self) -> str:
        own = (each for each in self.parts if each.type == "text" and each.thread in (None, "main"))
        return "\n\n".join(each.text for each in own).strip()


def iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def restore(chat: Chat, messages: Sequence[Restored], root: Agent) -> str:
    session, mask = chat.session, root.gate.config.secrets.mask
    if chat.host:
        session.record(chat.host.chosen)
    for each in (each for each in messages if each.text and each.role != "system"):
        session.record(e.MessageAdded(mask(each.text), role=each.role, agent=root.node.id))
    return ""


def ui_messages(chat: Chat) -> Iterator[Json]:
    for root in chat.session.state.turns:
        name, at = execution_id(chat.session, root), iso(root.start.at)
        on_main = (n for n in (root, *root.children) if n.conversation is root.conversation)
        said = [
            each
            for node in on_main
            for each in node.said_by_user
            if each.role == "user" or node is root
        ]
        for number, message in enumerate(said):
            parts = [event("text", text=message.shown or message.text, status="done")]
            parts += [file_part(file, chat.link) | {"type": "file"} for file in message.files]
            yield {
                "id": f"{name}-{number}",
                "role": message.role,
                "status": "done",
                "createdAt": at,
                "parts": parts,
            }
        if parts := [part for node in root.subtree() for part in _parts(node, chat.link)]:
            status = "streaming" if root.status == "running" else "done"
            yield {
                "id": name,
                "role": "assistant",
                "status": status,
                "createdAt": at,
                "parts": parts,
            }


def _parts(node: AgentNode, link: Link) -> Iterator[Json]:
    if not (block := block_of(node)):
        return
    if node.announcement:
        yield event("text", text=node.announcement, status="done")
    thread = {} if block.thread in ("", "main") else {"thread": block.thread}
    if (
        node.role in ("set-resource", "serialize-thread", "run-worker")
        and block.look.display != "hidden"
    ):
        status = "running" if node.status == "running" else "done"
        yield event(
            "operation",
            operationId=node.id,
            name=block.look.label,
            operationType=node.role,
            status=status,
        )
    for step in node.steps:
        if isinstance(step, ToolStep):
            yield from (part | thread for part in _call_parts(step, link))
        elif (
            block.look.display == "stream"
            and (thread or not block.independent)
            and not step.is_aside
        ):
            yield from (part | thread for part in _reply_parts(step, block))
    if node.given_output and not node.parent:
        yield event("text", text=node.given_output, status="done")


def _reply_parts(step: ModelStep, block: e.Block) -> Iterator[Json]:
    status = "streaming" if step.status == "running" else "done"
    if step.thinking:
        yield event("reasoning", text=step.thinking, status=status)
    if step.text and block.response_type and not step.calls:
        value = json_or_text(step.text)
        name = f"{step.node.id}-{step.number}"
        yield event("object", id=name, typeName=block.response_type, object=value, status=status)
    elif step.text:
        yield event("text", text=step.text, status=status)


def _call_parts(step: ToolStep, link: Link) -> Iterator[Json]:
    look = look_of(step)
    if look.display != "hidden":
        status = "done" if step.status == "ok" else "error" if step.ended_at else "running"
        yield event(
            "tool-call",
            toolCallId=step.call.id,
            toolName=step.call.name,
            displayName=look.label or None,
            args=shown_arguments(step) if look.display == "stream" or not step.ended_at else {},
            result=step.value if look.display == "stream" and status == "done" else None,
            error=failure_of(step) if status == "error" else None,
            status=status,
        )
    yield from sources_of(step)
    for file in step.result.files if step.result else ():
        yield file_part(file, link, step.call.id) | {"type": "file"}


def chat_messages(chat: Chat) -> Iterator[Json]:
    """The main thread as the model has it, hidden messages too."""
    for number, entry in enumerate(chat.session.state.conversation.history):
        if isinstance(entry, Message):
            role, is_visible, at = entry.role, entry.by in ("user", "thread"), entry.at
        elif isinstance(entry, ModelStep) and entry.text:
            role, is_visible, at = "assistant", True, entry.started_at or 0
        else:
            continue
        yield {
            "id": f"{chat.session.id}-m{number}",
            "role": role,
            "content": entry.text,
            "createdAt": iso(at or chat.created_at),
            "parts": [{"type": "text", "visible": is_visible, "content": entry.text}],
        }
