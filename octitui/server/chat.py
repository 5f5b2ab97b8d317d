"""One caller's session with an agent, and the execution that is streamed to them."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import msgspec

from octitui.agent.session import Session
from octitui.engine import Engine
from octitui.errors import OctituiError
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, ToolStep
from octitui.protocols.host import Host
from octitui.server.errors import RefusedError
from octitui.server.outbox import Outbox
from octitui.server.wire import Json, Link, Wire, event, refusal, tool_call

SWARM = "octitui"
IDLE_SECONDS = 30 * 60


class Result(msgspec.Struct, rename="camel"):
    tool_call_id: str
    result: Any = None
    error: str | None = None


class Chat:
    def __init__(self, engine: Engine, session: Session, key: str, agent: str, link: Link) -> None:
        self._engine, self.session, self.key, self.agent = engine, session, key, agent
        self.link = link  # as the newest request would reach a file
        self.created_at = self.used_at = time.time()
        self.sockets: set[Outbox] = set()
        self.turns = asyncio.Lock()
        self._wire: Wire | None = None
        self._reader: Outbox | None = None
        self._turn: asyncio.Task[None] | None = None
        self._is_starting = False
        self._expiry: asyncio.TimerHandle | None = None
        session.listen(self._hear)

    @property
    def host(self) -> Host | None:
        return self._engine.protocols.hosts.get(self.session)

    async def trigger(self, name: str, input: Json, reader: Outbox) -> None:
        """It stops the execution that is running, unless it is itself refused."""
        start: Callable[[], asyncio.Task[None]]
        if host := self.host:
            self._engine.protocols.triggers.checked(host, name, input)
            start = partial(self._engine.trigger, self.session, name, input)
        else:
            if name != "user-message" or not isinstance(text := input.get("USER_MESSAGE"), str):
                raise RefusedError(
                    400, f"{SWARM} has one trigger, user-message, with the text USER_MESSAGE."
                )
            start = partial(self._engine.send, self.session, text)
        async with self.turns:
            self.leave(reader)  # a socket would take the old stream's end for the new one's
            await self.stop()
            self._turn = start()
            self._wire, self._reader, self._is_starting = None, reader, True
            self._turn.add_done_callback(self._after_turn)

    async def stop(self) -> None:
        if self.session.turn and self.session.busy:
            if self.session.running or self._is_starting:  # else it is only being saved
                self.session.cancel_turn()
            await asyncio.wait([self.session.turn])
        if self._turn and self._turn.done():
            self._after_turn(self._turn)  # its callback may be due still

    def leave(self, reader: Outbox) -> None:
        """The client is gone, or wants no more. An execution that is paused stays so."""
        if reader is self._reader:
            self._reader = None
            self.session.cancel_turn()
            reader.discard()

    def resume(self, execution: str, results: Sequence[Result], reader: Outbox) -> None:
        wire, host = self._wire, self.host
        if not (wire and host and host.waiting and wire.id == execution) or self._reader:
            raise RefusedError(409, f'No execution "{execution[:100]}" waits for results here.')
        waiting = {step.call.id: step for step in host.waiting}
        for each in results:
            if each.tool_call_id not in waiting and each.tool_call_id not in wire.answered:
                raise RefusedError(400, f'No call "{each.tool_call_id[:100]}" waits for a result.')
        self._reader = reader
        reader.put(wire.start())
        for each in results:
            if step := waiting.pop(each.tool_call_id, None):
                wire.answered.add(each.tool_call_id)
                host.answer(step, each.result, each.error)
        self._pause_if_waiting()

    def publish(self, message: Json, sender: Outbox | None = None) -> None:
        """A custom event, such as typing, for the sockets that are bound to the session."""
        for socket in self.sockets - {sender}:
            socket.put(message)

    def _hear(self, happened: e.Event) -> None:
        self.used_at = happened.at
        if self._is_starting and isinstance(happened, e.AgentStarted):
            root = self.session.state.agents[happened.agent]
            self._wire, self._is_starting = (
                Wire(self.session, root, lambda file: self.link(file)),
                False,
            )
            self._send(self._wire.start())
        if not self._wire:
            return
        for each in self._wire.feed(happened):
            self._send(each)
        if isinstance(happened, e.ResultRequested | e.ToolFinished | e.AgentFinished):
            self._pause_if_waiting()

    def _send(self, message: Json) -> None:
        if reader := self._reader:
            reader.put(message)
            if message["type"] in ("finish", "error"):
                self._reader = None
                if not reader.is_socket:
                    reader.close()

    def _pause_if_waiting(self) -> None:
        wire, reader, waiting = self._wire, self._reader, self.host.waiting if self.host else {}
        nodes = (agent.node for agent in self.session.running.values())
        if not (wire and reader and waiting and all(_only_waits(node, waiting) for node in nodes)):
            return
        calls = [tool_call(step) for step in waiting]
        if reader.is_socket:
            self._send(event("client-tool-request", executionId=wire.id, toolCalls=calls))
        else:
            self._send(event("tool-request", toolCalls=calls))
        reason = "client-tool-calls" if reader.is_socket else "tool-calls"
        self._send(event("finish", finishReason=reason, executionId=wire.id))
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._give_up, wire)

    def _give_up(self, wire: Wire) -> None:
        if wire is self._wire and not self._reader:
            self.session.cancel_turn()

    def _after_turn(self, turn: asyncio.Task[None]) -> None:
        """A turn that never began, or could not be saved, has not ended its stream."""
        if turn is not self._turn:
            return
        self._turn = None
        self.session.queued.clear()
        error = None if turn.cancelled() else turn.exception()
        if isinstance(error, OctituiError):
            self._send(refusal(RefusedError.of(error)))
        elif error:
            self._engine.config.report_bug(error)
            self._send(refusal(RefusedError(500, "The server hit a bug.")))
        self._send(event("finish", finishReason="stop"))
        self._wire, self._is_starting = None, False


def _only_waits(node: AgentNode, waiting: Collection[ToolStep]) -> bool:
    def is_running(nodes: Sequence[AgentNode]) -> bool:
        return any(each.status == "running" for each in nodes)

    open_steps = [step for step in node.steps if not step.ended_at]
    if not open_steps:
        return is_running(node.children)
    return all(
        isinstance(s, ToolStep) and (s in waiting or is_running(s.children)) for s in open_steps
    )
