"""Turns a typed message or a trigger into a turn."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from octitui.agent.loop import Agent, start_node
from octitui.agent.session import Session
from octitui.config.settings import Lane
from octitui.display import one_line, well_formed
from octitui.errors import OctituiError, suggest
from octitui.journal import events as e
from octitui.protocols.execution import Execution
from octitui.protocols.host import Host
from octitui.protocols.protocol import Protocol
from octitui.protocols.templates import as_text
from octitui.protocols.threads import block_setup, settings_of
from octitui.protocols.toolkit import Toolkit
from octitui.protocols.values import (
    InputError,
    Scope,
    Values,
    checked,
    is_file,
    json_or_text,
    take_in,
)
from octitui.swarm.attachments import mentioned_files

if TYPE_CHECKING:
    from octitui.protocols.service import Protocols

CHAT = "user-message"


def message_input(protocol: Protocol, trigger: str = CHAT) -> str:
    """The input that typed text fills."""
    inputs = protocol.inputs(trigger)
    fitting = (name for name, each in inputs.items() if each.type == "string" and not each.optional)
    return "USER_MESSAGE" if "USER_MESSAGE" in inputs else next(fitting, "")


def named_trigger(protocol: Protocol, name: str) -> str:
    if protocol.is_worker:
        return ""
    if name not in protocol.document.triggers:
        raise InputError(
            f'{protocol.slug} has no trigger "{name}". {suggest(name, protocol.document.triggers)}'
        )
    return name


class Triggers:
    def __init__(self, service: "Protocols") -> None:
        self._service, self._config = service, service.parts.config

    def lane(self, session: Session) -> Lane:
        """The model that the top bar shows, and that warms up."""
        if chosen := session.model or self._service.override:
            return Lane(chosen)
        if (host := self._service.hosts.get(session)) and (protocol := host.entry.protocol):
            scope = Scope(protocol, {}, host.chosen.input, session.state.values)
            for thread in filter(
                None, [protocol.document.agent, *protocol.document.steps.values()]
            ):
                try:
                    return Lane(settings_of(thread, scope)["model"])
                except (OctituiError, KeyError):
                    continue
        return Lane(session.state.turns[-1].model if session.state.turns else "")

    def send(self, session: Session, message: str) -> asyncio.Task[None]:
        """While a tool waits for its result, the message is that."""
        host = self._service.hosts.get(session)
        if host and session.turn and (step := next(iter(host.waiting), None)):
            if message.lower().startswith("error:"):
                host.answer(step, error=message[6:].strip())
            else:
                host.answer(step, json_or_text(message))
            return session.turn
        return self.fire(session, CHAT, {}, message)

    def fire(
        self, session: Session, name: str, input: Mapping[str, Any], message: str = ""
    ) -> asyncio.Task[None]:
        """It stops the execution that is running. Wrong input raises, and stops nothing."""
        given = msgspec.json.decode(self._config.secrets.mask(msgspec.json.encode(input).decode()))
        if host := self._service.hosts.get(session):
            self.checked(host, name, given, message)
            if (lane := self.lane(session)).primary and message:
                self._service.parts.models.check(lane.primary)
        for turn in session.state.turns[-1:]:
            session.stop(turn.id if turn.id in session.running else "")
        return self._service.swarm.submit(
            session, partial(self._start, session, name, given, message)
        )

    def checked(self, host: Host, name: str, given: Values, message: str = "") -> e.Trigger:
        protocol = host.entry.usable()
        name = named_trigger(protocol, name)
        if message:
            if not (field := message_input(protocol, name)):
                raise InputError(f"{name or protocol.slug} has no text input. Use /trigger.")
            given = given | {field: message}
        if not protocol.is_worker:
            try:
                checked(protocol, protocol.document.input, host.chosen.input)
            except InputError as error:
                raise InputError(
                    f"{error} Give it with --input NAME=VALUE, or with /protocol."
                ) from None
        return e.Trigger(name, checked(protocol, protocol.inputs(name), given))

    async def _with_files(
        self, session: Session, protocol: Protocol, trigger: e.Trigger, message: str
    ) -> e.Trigger:
        """The files that a message names with @ go to the trigger's first input for files."""
        schemas = {
            name: protocol.types.of(each) for name, each in protocol.inputs(trigger.name).items()
        }
        field = next((name for name, schema in schemas.items() if is_file(schema)), "")
        if not (paths := await mentioned_files(self._config, session, message)):
            return trigger
        if not field:
            session.notice(
                f"Nothing was attached: {trigger.name} has no input of type file.", "warning"
            )
            return trigger
        files = await asyncio.to_thread(
            list, map(partial(take_in, self._config.paths.outputs), paths)
        )
        return e.Trigger(
            trigger.name, trigger.input | {field: files if "items" in schemas[field] else files[0]}
        )

    async def _start(self, session: Session, name: str, given: Values, message: str) -> None:
        service, host = self._service, await self._service.host(session)
        await asyncio.to_thread(service.library.at, host.entry.folder)  # takes in any new save
        protocol, trigger = host.entry.usable(), self.checked(host, name, given, message)
        if "@" in message:
            trigger = await self._with_files(session, protocol, trigger, message)
        setting = service.swarm.turns.setting(session)
        if not session.state.protocol or session.state.protocol.input != host.chosen.input:
            session.record(host.chosen)
        setup = block_setup(protocol.slug, self.lane(session))
        task = (
            trigger.input.get(message_input(protocol, trigger.name))
            if trigger.name == CHAT
            else None
        )
        task = task or _as_command(trigger)
        root = start_node(
            session, setup, as_text(task), is_command=True, setting=setting, trigger=trigger
        )
        await Agent(service.parts.gate, session, setup, root).run(self.carry_out)

    async def carry_out(self, root: Agent) -> str:
        """Also for a turn that is replayed or resumed, which runs on today's files."""
        session, trigger = root.session, root.node.start.trigger
        assert trigger
        host = await self._service.host(session)
        toolkit = Toolkit(self._service, host, session, host.entry)
        protocol = toolkit.protocol
        name = named_trigger(protocol, trigger.name)
        for node in reversed(
            list(root.node.subtree())
        ):  # a worker that a model called is not resumed
            if node.status == "running" and any(
                n.start.spawn_step is not None for n in node.lineage()
            ):
                session.record(e.AgentFinished("interrupted", agent=node.id))
        own = {k: v for k, v in host.chosen.input.items() if k not in protocol.inputs(name)}
        execution = Execution(root, toolkit, protocol.inputs(name), own | trigger.input)
        return await execution.run(protocol.blocks(name))


def _as_command(trigger: e.Trigger) -> str:
    given = (f"{name}={one_line(as_text(value), 60)}" for name, value in trigger.input.items())
    return well_formed(" ".join(filter(None, ["/trigger", trigger.name, *given])))
