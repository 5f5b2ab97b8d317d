"""The /agent routes: ask a question, and the skill that fits answers it."""

import asyncio
import re
import time
import uuid
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from octitui.agent.session import Session
from octitui.errors import FileError
from octitui.journal.events import HistoryCompacted
from octitui.journal.nodes import Message, ModelStep
from octitui.server.chat import IDLE_SECONDS
from octitui.server.chats import MAX_IN_MEMORY, Chats
from octitui.server.errors import RefusedError
from octitui.server.guard import body, disconnection, first_of, keyed, reply
from octitui.server.keys import Key, Terms
from octitui.server.wire import Json
from octitui.skills.adapters import adapter_of
from octitui.skills.service import Listing
from octitui.skills.syncing import Sync, export

KEPT_MESSAGES, FREE_PER_MINUTE, FREE_PER_DAY = 50, 10, 100
MAX_METADATA_BYTES = 64_000


class _Register(msgspec.Struct):
    email: str

    def __post_init__(self) -> None:
        if len(self.email) > 254 or not re.fullmatch(r"[\w.+'-]+@[\w.-]+", self.email):
            raise ValueError("email must be an address, as in name@example.com")


class _Ask(msgspec.Struct, rename="camel"):
    query: str
    agent_id: Annotated[str, msgspec.Meta(max_length=100)] | None = None
    session_id: str | None = None
    metadata: Json | None = None


class _Feedback(msgspec.Struct, rename="camel"):
    skill_name: str
    positive: bool
    comment: str | None = None


class _Sync(msgspec.Struct, rename="camel"):
    cloud_url: str | None = None
    force: bool = False


@dataclass
class _Talk:
    key: str
    session: Session
    used_at: float = field(default_factory=time.monotonic)
    metadata: Json = field(default_factory=dict)
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)


def _trim(session: Session) -> None:
    """Leave room for one more question and its answer. What is kept starts with a question."""
    history = session.state.conversation.history
    said = [
        n
        for n, e in enumerate(history)
        if isinstance(e, Message) or (isinstance(e, ModelStep) and e.text)
    ]
    if len(said) > KEPT_MESSAGES - 2:
        kept = (
            n
            for n in said[2 - KEPT_MESSAGES :]
            if isinstance(m := history[n], Message) and m.by == "user"
        )
        session.record(HistoryCompacted(next(kept, len(history))))


class Gateway:
    def __init__(self, chats: Chats) -> None:
        self._chats, self._engine, self._skills = chats, chats.engine, chats.engine.skills
        self._talks: dict[str, _Talk] = {}  # the one that was used last comes last
        self._version = version("octitui")
        self.routes = [
            Route("/agent/health", self.health),
            Route("/agent/register", self.register, methods=["POST"]),
            Route("/agent/ask", keyed(self.ask), methods=["POST"]),
            Route("/agent/feedback", keyed(self.feedback), methods=["POST"]),
            Route("/agent/skills", keyed(self.skills)),
            Route("/agent/skills/export", keyed(self.export)),
            Route("/agent/sync", keyed(self.sync), methods=["POST"]),
        ]

    async def health(self, request: Request) -> Response:
        skills = len(await self._chats.published())
        return reply({"status": "ok", "skills": skills, "version": self._version, "auth": True})

    async def register(self, request: Request) -> Response:
        email, keys = (await body(request, _Register)).email, self._chats.keys
        keys.pace("register", FREE_PER_MINUTE)
        key_id, token = await keys.create(Terms(email, FREE_PER_MINUTE, FREE_PER_DAY), "pending")
        self._chats.registered(key_id, email)
        answer = {
            "success": True,
            "apiKey": token,
            "tier": "free",
            "limits": {"requestsPerMinute": FREE_PER_MINUTE, "requestsPerDay": FREE_PER_DAY},
            "message": (
                f"Keep this key. It works once the server's owner has approved it as {key_id}."
            ),
        }
        return reply(answer, 201)

    async def _talk(self, key: Key, name: str | None) -> tuple[str, _Talk]:
        """An id that is unknown, expired or another key's starts a new session."""
        now = time.monotonic()
        for old, talk in list(self._talks.items()):
            if talk.used_at > now - IDLE_SECONDS and len(self._talks) < MAX_IN_MEMORY:
                break
            del self._talks[old]
        if not name or name not in self._talks or self._talks[name].key != key.id:
            name, talk = str(uuid.uuid4()), _Talk(key.id, await self._chats.session_for(key))
        else:
            talk = self._talks.pop(name)
        talk.used_at, self._talks[name] = now, talk
        return name, talk

    async def ask(self, request: Request, key: Key) -> Json:
        wanted = await body(request, _Ask)
        self._chats.admit()
        name, talk = await self._talk(key, wanted.session_id)
        merged = talk.metadata | (wanted.metadata or {})
        if len(msgspec.json.encode(merged)) > MAX_METADATA_BYTES:
            raise RefusedError(400, f"A session's metadata may take {MAX_METADATA_BYTES} bytes.")
        talk.metadata = merged
        async with talk.turns:
            _trim(talk.session)
            asking = self._engine.ask(
                wanted.query, talk.session, await self._chats.published(), True
            )
            if not (answer := await first_of(asking, disconnection(request.receive))):
                raise RefusedError(400, "The client has left.")
        if answer.error:
            raise RefusedError(500, answer.error)
        said = {"response": answer.text, "skill": answer.skill, "sessionId": name}
        said |= {"confidence": answer.confidence, "metadata": talk.metadata}
        said["agentId"] = wanted.agent_id or "external-agent"
        if setup := answer.setup:
            lacks = {"type": setup.type, "skillName": setup.skill, "missing": setup.missing}
            return {"success": False, **lacks, **said}
        return {"success": True, **said}

    async def feedback(self, request: Request, key: Key) -> Json:
        given = await body(request, _Feedback)
        if given.skill_name not in await self._chats.published():
            raise RefusedError(400, f'No skill "{given.skill_name[:100]}" is served here.')
        await self._skills.rate(
            given.skill_name, given.positive, given.comment or "", source="gateway"
        )
        return {"success": True}

    async def skills(self, request: Request, key: Key) -> Json:
        names = set(await self._chats.published())
        served = [
            e
            for e in await self._skills.listing()
            if e.entry.skill.name in names and not e.entry.bar
        ]
        return {"skills": await asyncio.to_thread(list, map(_describe, served))}

    async def export(self, request: Request, key: Key) -> Json:
        return await asyncio.to_thread(export, self._skills, await self._chats.published())

    async def sync(self, request: Request, key: Key) -> Json:
        wanted, url = await body(request, _Sync), self._engine.config.settings.gateway.cloud_url
        if not url or (wanted.cloud_url or url).rstrip("/") != url.rstrip("/"):
            raise RefusedError(
                400, "It syncs only from the address that its owner set in gateway.cloudUrl."
            )
        report = await Sync(self._skills, force=wanted.force).from_cloud(url)
        return {"success": True} | {
            k: getattr(report, k) for k in ("added", "updated", "skipped", "errors")
        }


def _describe(listing: Listing) -> Json:
    skill = listing.entry.skill
    try:
        adapter: str = adapter_of(skill).kind
    except FileError:
        adapter = skill.adapter
    return {
        "name": skill.name,
        "description": skill.description,
        "adapter": adapter,
        "tags": skill.tags,
        "rating": listing.tally.stars,
        "invocations": listing.tally.runs,
    }
