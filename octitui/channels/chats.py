"""Each chat or thread of a channel is a session, which asks for its approvals there."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from octitui.agent.access import Access, own_folders
from octitui.agent.session import Session
from octitui.display import one_line
from octitui.engine import Engine
from octitui.errors import OctituiError
from octitui.hooks.occurrences import Occurrence, about_message
from octitui.hooks.runner import Runner
from octitui.journal import events as e
from octitui.journal.nodes import ToolStep
from octitui.swarm.pipelines.cards import describe
from octitui.tools.messaging.addresses import Channel

KEPT_CHATS, SHOWN_DETAIL = 100, 3000
FIRST_WAIT, LONGEST_WAIT = 1.0, 60
_ANSWER = re.compile(r"/?(yes|no|session)(?:[ _]*(\d+))?[.!]?", re.I)
_ANSWERS: dict[str, e.Answer] = {"yes": "once", "no": "no", "session": "session"}
_HELP = "Write what you want done. /stop stops the work, and /new starts a new chat."


@dataclass(slots=True)
class _Chat:
    channel: Channel
    session: Session
    questions: dict[int, ToolStep] = field(default_factory=dict)
    unanswered: list[int] = field(default_factory=list)  # asked here since the user last wrote


class Chats:
    def __init__(self, engine: Engine, kind: str, runner: Runner) -> None:
        self._engine, self._kind, self._runner = engine, kind, runner
        self.messenger, self.store = engine.hooks.messenger, runner.store
        self._bot = self.messenger.bots[kind]
        self._chats: dict[Channel, _Chat] = {}
        self._ignored: set[str] = set()
        self._wait, self._told = FIRST_WAIT, ""

    async def keep_connected(self, receive: Callable[["Chats"], Awaitable[None]]) -> None:
        try:
            while True:
                try:
                    await receive(self)
                except OctituiError as error:
                    self._bot.connection = f"not connected: {error}"
                    # One dropped connection is no news.
                    if self._wait > FIRST_WAIT and str(error) != self._told:
                        self._engine.hooks.warn(f"No messages arrive. {error}")
                        self._told = str(error)
                wait, self._wait = self._wait, min(self._wait * 2, LONGEST_WAIT)
                await asyncio.sleep(wait)
        finally:
            self._bot.connection = "not listening here"

    def connected(self) -> None:
        self._bot.connection, self._wait, self._told = "connected", FIRST_WAIT, ""

    async def receive(self, channel: Channel, user: str, text: str) -> None:
        """Returns at once: the work and the answer go on in the background."""
        command, is_listed = text.strip().lower(), user in self._bot.settings.users
        if command == "/id":
            self._say(channel, f"This chat is {channel}, and your user id is {user}.")
        elif not is_listed:
            if user not in self._ignored:
                self._ignored.add(user)
                problem = f"{self._bot.name} user {one_line(user, 40)} wrote, and was ignored."
                self._engine.hooks.warn(
                    f"{problem} To let them in, add that to {self._kind}.users."
                )
        elif command in ("/start", "/help", ""):
            self._say(channel, _HELP)
        elif command in ("/stop", "/new"):
            (await self._chat(channel)).session.stop()
            if command == "/new":
                del self._chats[channel]
                await self.store.set_mark(_mark(channel), "")
                self._say(channel, "This is a new chat.")
        else:
            chat = await self._chat(channel)
            if not self._take_answer(chat, command):
                said = about_message(
                    self._engine.config.secrets.mask(text), channel.type, channel.id, user
                )
                self._engine.hooks.fire(Occurrence("message_received", said))
                self._send_to_root(chat, text)

    async def _chat(self, channel: Channel) -> _Chat:
        engine, chat = self._engine, self._chats.pop(channel, None)
        if not chat:
            name = await self.store.mark(_mark(channel))
            if name and await engine.journal.updated_at(name):
                session = self.messenger.sessions.get(name) or await engine.open_session(name)
            else:
                session = engine.new_session()
                await self.store.set_mark(_mark(channel), session.id)
            chat = _Chat(channel, session)
        for old in [key for key, each in self._chats.items() if not each.session.busy][
            :-KEPT_CHATS
        ]:
            del self._chats[old]
        self._chats[channel] = chat
        chat.session.access = await asyncio.to_thread(self._access, channel)
        return chat

    def _access(self, channel: Channel) -> Access:
        paths, folder = self._engine.config.paths, self._bot.settings.workspace
        own = own_folders(paths) / channel.type / re.sub(r"[^\w-]", "_", channel.id)
        workspace = (paths.workspace / Path(folder).expanduser()).resolve() if folder else own
        return Access(str(channel), workspace, attended=True)

    def _send_to_root(self, chat: _Chat, text: str) -> None:
        is_joining = chat.session.busy
        try:
            turn = self._engine.send(chat.session, text)
        except OctituiError as error:
            return self._say(chat.channel, str(error))
        if is_joining:
            return None
        stop_listening = chat.session.listen(lambda event: self._report(chat, event))

        def finish(turn: asyncio.Task[None]) -> None:
            stop_listening()
            unread, chat.session.queued[:] = chat.session.queued[:], []
            if not turn.cancelled() and (error := turn.exception()):
                self._say(chat.channel, self._runner.explain(error))
            elif unread:
                self._say(chat.channel, f"This was not read, so send it again: {unread[0]}")

        return turn.add_done_callback(finish)

    def _report(self, chat: _Chat, event: e.Event) -> None:
        state = chat.session.state
        if isinstance(event, e.ApprovalRequested):
            self._runner.in_background(self._ask(chat, state.asking[-1], event))
        elif isinstance(event, e.AgentFinished) and not (root := state.agents[event.agent]).parent:
            if root.status != "ok":
                return self._say(chat.channel, root.error)
            cards = [f"{card.attempts[-1].output}\n\n{describe(card)}" for card in state.cards]
            self._say(chat.channel, "\n\n".join([root.output, *cards]), is_markdown=True)
        return None

    async def _ask(self, chat: _Chat, step: ToolStep, request: e.ApprovalRequested) -> None:
        chat.questions[number := len(chat.questions) + 1] = step
        detail, ways = request.detail, f'Answer "yes {number}" or "no {number}".'
        if cut := len(detail[SHOWN_DETAIL:]):
            detail = f"{detail[:SHOWN_DETAIL]}\n[{cut:,} more characters are not shown here.]"
        if request.rules:
            ways += f' "session {number}" allows {", ".join(request.rules)} in this chat.'
        lead = f"{step.node.name} asks to use {request.tool}. {request.reason}".strip()
        subject = request.subject if request.syntax == "diff" else ""
        text = "\n\n".join(filter(None, [lead, subject, detail, ways]))
        try:
            await self.messenger.send(chat.channel, text, is_markdown=False)
        except OctituiError:
            if not self._engine.gate.approvals.attended:  # nobody else could answer
                chat.session.answer(step.node.id, step.number, "no")
            raise
        chat.unanswered.append(number)

    def _take_answer(self, chat: _Chat, text: str) -> bool:
        """An answer without a number counts only where it can mean just one question."""
        unanswered, chat.unanswered = chat.unanswered, []
        match = _ANSWER.fullmatch(text)
        if not (match and (match[2] or chat.session.state.asking)):
            return False
        numbers = [int(match[2][:9])] if match[2] else unanswered
        step = chat.questions.get(numbers[0]) if len(numbers) == 1 else None
        if step and step.status == "asking":
            chat.session.answer(step.node.id, step.number, _ANSWERS[match[1]])
        elif step:
            self._say(chat.channel, "That has been answered already.")
        elif waiting := [n for n, each in chat.questions.items() if each.status == "asking"]:
            self._say(chat.channel, f'Say which one, as in "{match[1]} {waiting[0]}".')
        else:
            return False
        return True

    def _say(self, channel: Channel, text: str, is_markdown: bool = False) -> None:
        self._runner.in_background(self.messenger.send(channel, text, is_markdown))


def _mark(channel: Channel) -> str:
    return f"session {channel} {channel.thread}"
