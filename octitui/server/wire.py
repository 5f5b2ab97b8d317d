"""The one place where the journal's events become those of the Octavus SDK 2.0."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from octitui.agent.session import Session
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, ModelStep, ToolStep
from octitui.server.errors import RefusedError

Json = dict[str, Any]
Link = Callable[[e.File], str]
OWN_TYPES = re.compile(
    r"start|finish|error|source|file-available|resource-update|(client-)?tool-request"
    r"|(block|text|reasoning|tool-input|tool-output)-.*"
)
_SWARM = e.Block(e.Look("stream"), "main")
_STREAMED = e.Look("stream")
_BY_STATUS = {
    0: "provider_error",
    401: "authentication_error",
    402: "quota_exceeded_error",
    403: "permission_error",
    404: "not_found_error",
    408: "provider_timeout",
    429: "rate_limit_error",
    503: "provider_overloaded",
    504: "provider_timeout",
    529: "provider_overloaded",
}
_BY_ENDING = {
    "tool_error": "tool_error",
    "denied": "permission_error",
    "budget": "quota_exceeded_error",
}


def event(kind: str, **fields: Any) -> Json:
    """The SDK drops an event in which an unset field is null."""
    return {"type": kind} | {name: value for name, value in fields.items() if value is not None}


def refusal(error: RefusedError) -> Json:
    return event(
        "error",
        errorType=error.code,
        message=str(error),
        source="client" if error.status < 500 else "platform",
        retryable=error.status == 429,
        retryAfter=error.retry_after,
    )


def execution_id(session: Session, root: AgentNode) -> str:
    return f"{session.id}-{root.id}"


def block_of(node: AgentNode) -> e.Block | None:
    """None if a client sees nothing of the node. The swarm's root counts as one block."""
    if not node.parent:
        return None if node.start.trigger else _SWARM
    return node.start.block if node.is_in_sight else None


def look_of(step: ToolStep) -> e.Look:
    return step.look or _STREAMED


def shown_arguments(step: ToolStep) -> Json:
    return (step.arguments or {}) if look_of(step).display in ("description", "stream") else {}


def failure_of(step: ToolStep) -> str:
    is_open = look_of(step).display in ("description", "stream")
    return (step.output or "It was stopped.") if is_open else "The call failed."


def file_part(file: e.File, link: Link, call: str | None = None) -> Json:
    facts = {"mediaType": file.media, "url": link(file), "filename": file.name, "size": file.size}
    return event("file-available", id=file.id, **facts, toolCallId=call)


def sources_of(step: ToolStep) -> Iterator[Json]:
    hits = step.value if step.call.name in ("octavus_web_search", "web_search") else ()
    for number, hit in enumerate(hits if isinstance(hits, list) else ()):
        if isinstance(hit, dict) and isinstance(url := hit.get("url"), str):
            title = str(hit.get("title") or url)
            yield event(
                "source", sourceType="url", id=f"{step.call.id}-{number}", url=url, title=title
            )


def tool_call(step: ToolStep) -> Json:
    """As a client is asked to make it."""
    assert step.request
    call = {"toolCallId": step.call.id, "toolName": step.request.tool, "args": step.arguments or {}}
    if step.by != "block" or not step.node.parent:
        return call | {"source": "llm"}
    return call | {"source": "block", "blockIndex": step.node.parent.children.index(step.node)}


class Wire:
    """One execution.

    Workers run side by side, but a client knows one open block, so each is reopened for its news.
    """

    def __init__(self, session: Session, root: AgentNode, link: Link) -> None:
        self._session, self.root, self._link = session, root, link
        self.id = execution_id(session, root)
        self.answered: set[str] = set()  # calls whose results the client gave, and so has
        self._block: tuple[AgentNode, str] | None = None
        self._part: tuple[str, ModelStep, str] | None = None
        self._unsaid: dict[ModelStep, list[tuple[str, str]]] = {}
        self._open_calls: list[ToolStep] = []
        self._numbers = 0

    def start(self) -> Json:
        return event("start", messageId=self.id, executionId=self.id)

    def feed(self, happened: e.Event) -> Iterator[Json]:
        """Call it as the event is applied: it reads the session's state."""
        if isinstance(happened, e.ValueSet) and happened.is_resource and not happened.agent:
            if running := [n for n in self.root.children if n.status == "running"]:
                yield from self._enter(running[-1])
            yield {"type": "resource-update", "name": happened.name, "value": happened.value}
        node = self._session.state.agents.get(happened.agent)
        if node is self.root and isinstance(happened, e.AgentFinished):
            yield from self._end()
        elif node and block_of(node):
            yield from self._about_block(node, happened)
        elif node and node.start.block and isinstance(happened, e.ToolFinished):
            yield from (file_part(file, self._link) for file in happened.files)

    def _about_block(self, node: AgentNode, happened: e.Event) -> Iterator[Json]:
        match happened:
            case e.AgentStarted() if node.start.spawn_step is None:
                yield from self._enter(node)
            case e.AgentFinished():
                yield from self._close_calls(node)
                if self._block and self._block[0] is node:
                    yield from self._leave()
            case e.TextStreamed():
                step = node.steps[happened.step]
                assert isinstance(step, ModelStep)
                yield from self._say("reasoning", step, happened.thinking)
                yield from self._say("text", step, happened.text)
            case e.MessageAdded() if node.announcement:
                yield from self._whole_text(node, node.announcement)
            case e.ModelRetried():
                yield from self._close_part()
            case e.ModelFinished():
                step = node.steps[happened.step]
                assert isinstance(step, ModelStep)
                yield from self._speak(step)
                if self._part and self._part[1] is step:
                    yield from self._close_part()
                for call in step.calls:
                    yield from self._announce(call)
            case e.CallAdded():
                yield from self._announce(node.tool_steps[-1])
            case e.ToolFinished():
                step = node.steps[happened.step]
                assert isinstance(step, ToolStep)
                yield from self._conclude(step)

    def _new_id(self, kind: str) -> str:
        self._numbers += 1
        return f"{self.id}-{kind}{self._numbers}"

    def _enter(self, node: AgentNode) -> Iterator[Json]:
        if self._block and self._block[0] is node:
            return
        yield from self._leave()
        block, self._block = block_of(node) or _SWARM, (node, self._new_id("block"))
        display = block.look.display
        yield event(
            "block-start",
            blockId=self._block[1],
            blockName=node.start.task if node.parent else "Answer",
            blockType=node.role if node.parent else "next-message",
            display="description" if display == "title" else display,
            description=None if display in ("hidden", "name") else block.look.label or None,
            outputToChat=not block.independent,
            thread=block.thread or None,
        )

    def _leave(self) -> Iterator[Json]:
        yield from self._close_part()
        if self._block:
            yield event("block-end", blockId=self._block[1])
        self._block = None

    def _close_part(self) -> Iterator[Json]:
        if self._part:
            yield event(f"{self._part[0]}-end", id=self._part[2])
        self._part = None

    def _say(self, kind: str, step: ModelStep, text: str) -> Iterator[Json]:
        block = block_of(step.node)
        if not (text and block and block.look.display == "stream") or step.is_aside:
            return
        self._unsaid.setdefault(step, []).append((kind, text))
        # While another worker is in mid-sentence, this one waits.
        if not self._part or self._part[1] is step or self._part[1].ended_at:
            yield from self._speak(step)

    def _speak(self, step: ModelStep) -> Iterator[Json]:
        for kind, text in self._unsaid.pop(step, ()):
            yield from self._delta(kind, step, text)

    def _delta(self, kind: str, step: ModelStep, text: str) -> Iterator[Json]:
        yield from self._enter(step.node)
        if not self._part or self._part[:2] != (kind, step):
            yield from self._close_part()
            self._part = kind, step, self._new_id(kind)
            shape = (block_of(step.node) or _SWARM).response_type if kind == "text" else ""
            yield event(f"{kind}-start", id=self._part[2], responseType=shape or None)
        yield {"type": f"{kind}-delta", "id": self._part[2], "delta": text}

    def _announce(self, step: ToolStep) -> Iterator[Json]:
        look, call = look_of(step), step.call
        if look.display == "hidden":
            return
        yield from self._enter(step.node)
        self._open_calls.append(step)
        yield event(
            "tool-input-start", toolCallId=call.id, toolName=call.name, title=look.label or None
        )
        if look.display == "stream" and step.by != "block":
            yield event("tool-input-delta", toolCallId=call.id, inputTextDelta=call.arguments)
        yield event("tool-input-end", toolCallId=call.id)
        yield event(
            "tool-input-available",
            toolCallId=call.id,
            toolName=call.name,
            input=shown_arguments(step),
        )

    def _conclude(self, step: ToolStep) -> Iterator[Json]:
        call, is_announced = step.call.id, step in self._open_calls
        if is_announced:
            self._open_calls.remove(step)
        if call in self.answered:
            return
        if is_announced:
            yield from self._enter(step.node)
            if step.status != "ok":
                yield event("tool-output-error", toolCallId=call, error=failure_of(step))
            else:
                output = step.value if look_of(step).display in ("description", "stream") else None
                yield {"type": "tool-output-available", "toolCallId": call, "output": output}
        yield from sources_of(step)
        for file in step.result.files if step.result else ():
            yield file_part(file, self._link, call if is_announced else None)

    def _close_calls(self, node: AgentNode) -> Iterator[Json]:
        for step in [each for each in self._open_calls if each.node is node]:
            yield from self._conclude(step)

    def _whole_text(self, node: AgentNode, text: str) -> Iterator[Json]:
        yield from self._enter(node)
        yield from self._close_part()
        yield event("text-start", id=(part := self._new_id("text")))
        yield event("text-delta", id=part, delta=text)
        yield event("text-end", id=part)

    def _end(self) -> Iterator[Json]:
        root = self.root
        if root.given_output and not root.start.trigger:  # a command's, which no model streamed
            yield from self._whole_text(root, root.given_output)
        yield from self._close_calls(root)
        yield from self._leave()
        steps = [step for node in root.subtree() for step in node.steps]
        last = max(steps, key=lambda step: step.ended_at or 0, default=None)
        if root.status not in ("ok", "cancelled"):
            yield _failure(root, last)
            return
        is_cut = isinstance(last, ModelStep) and last.reply and last.reply.finish == "length"
        yield event("finish", finishReason="length" if is_cut else "stop", executionId=self.id)


def _failure(root: AgentNode, last: ModelStep | ToolStep | None) -> Json:
    if isinstance(last, ModelStep) and (status := last.error_status) is not None:
        name, _, model = last.model.partition("/")
        return event(
            "error",
            errorType=_BY_STATUS.get(status, "provider_error"),
            message=root.error,
            source="provider",
            retryable=status in (0, 1, 408, 409, 429) or status >= 500,
            provider={"name": name, "model": model}
            | ({"statusCode": status} if status > 1 else {}),
        )
    call = last.call if isinstance(last, ToolStep) and last.status != "ok" else None
    return event(
        "error",
        errorType=_BY_ENDING.get(root.status, "execution_error"),
        message=root.error or root.status,
        source="tool" if call else "platform",
        retryable=False,
        tool={"name": call.name, "callId": call.id} if call else None,
    )
