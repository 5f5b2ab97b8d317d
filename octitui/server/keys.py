"""API keys, what each may do, and which sessions it owns. Only a key's hash is stored."""

import asyncio
import hmac
import math
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec

from octitui.agent.access import Access, own_folders
from octitui.config.paths import Paths
from octitui.config.rules import Rule
from octitui.display import columns
from octitui.errors import SetupError
from octitui.journal.database import Database
from octitui.journal.migrations import Migrations
from octitui.server.errors import RefusedError

Status = Literal["pending", "active", "revoked"]
MAX_PENDING = 100
MIGRATIONS: Migrations = (
    (
        """CREATE TABLE keys (
            id TEXT PRIMARY KEY,
            hash TEXT NOT NULL UNIQUE,
            status TEXT NOT NULL,
            signing_secret TEXT NOT NULL,
            terms TEXT NOT NULL,
            created_at REAL NOT NULL,
            day TEXT NOT NULL DEFAULT '',
            used INTEGER NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE chats (
            session TEXT PRIMARY KEY,
            key TEXT NOT NULL,
            agent TEXT NOT NULL,
            input TEXT NOT NULL,
            created_at REAL NOT NULL
        )""",
    ),
)


class Terms(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    per_minute: int = 6000
    per_day: int = 1_000_000
    tools: tuple[str, ...] = ("filesystem", "swarm", "skills")
    allow: tuple[str, ...] = ()
    workspace: str = ""  # by default, an empty folder of its own


class Key(msgspec.Struct, frozen=True):
    id: str
    status: Status
    signing_secret: str
    terms: Terms
    created_at: float
    used_today: int

    def access(self, paths: Paths) -> Access:
        terms, own = self.terms, own_folders(paths) / "keys" / self.id
        workspace = Path(terms.workspace) if terms.workspace else own
        return Access(f"key {terms.name}", workspace, terms.tools, tuple(map(Rule, terms.allow)))

    def sign(self, *facts: object) -> str:
        return hmac.new(self.signing_secret.encode(), repr(facts).encode(), sha256).hexdigest()

    def as_data(self) -> dict[str, Any]:
        terms = msgspec.to_builtins(self.terms)
        return {"id": self.id, "status": self.status, **terms, "usedToday": self.used_today}


def as_table(keys: Sequence[Key]) -> str:
    rows = [
        [
            k.id,
            k.terms.name,
            k.status,
            f"{k.terms.per_minute:,} a minute",
            f"{k.used_today:,} of {k.terms.per_day:,} today",
        ]
        for k in keys
    ]
    return columns(rows) or "There are no keys. Make one with: octitui keys create"


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


def _hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


class Keys:
    """Each request reads the database, so a change by another process holds at once."""

    def __init__(self, paths: Paths) -> None:
        self._path, self._opening = paths.home / "server.db", asyncio.Lock()
        self._database: Database | None = None
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)

    async def database(self) -> Database:
        async with self._opening:
            self._database = self._database or await Database.open(self._path, MIGRATIONS)
            return self._database

    async def close(self) -> None:
        if self._database:
            await self._database.close()

    async def _where(self, condition: str, *values: Any) -> list[Key]:
        rows = await (await self.database()).read(
            f"""SELECT id, status, signing_secret, terms, created_at, iif(day = ?, used, 0)
            FROM keys WHERE {condition} ORDER BY created_at""",
            *(_today(), *values),
        )
        return [Key(*row[:3], msgspec.json.decode(row[3], type=Terms), *row[4:]) for row in rows]  # type: ignore[call-arg]

    async def all(self) -> list[Key]:
        return await self._where("1")

    async def create(self, terms: Terms, status: Status = "active") -> tuple[str, str]:
        """Returns the key's id, and the key, which cannot be had again."""
        if status == "pending" and len(await self._where("status = 'pending'")) >= MAX_PENDING:
            raise RefusedError(429, "Too many keys wait for approval. Try again later.", 3600)
        key_id, database = secrets.token_hex(4), await self.database()
        token = f"ak_{key_id}{secrets.token_hex(20)}"
        database.write(
            "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, '', 0)",
            *(key_id, _hash(token), status, secrets.token_hex(32)),
            *(msgspec.json.encode(terms).decode(), time.time()),
        )
        await database.commit()
        return key_id, token

    async def set_status(self, name: str, status: Status) -> Key:
        """By its id, its name or the key itself. A revoked key stays so."""
        condition = "status != 'revoked' AND (? IN (id, json_extract(terms, '$.name')) OR hash = ?)"
        found = await self._where(condition, name.strip(), _hash(name.strip()))
        if len(found) != 1:
            problem = "Several keys have that name" if found else "There is no such key"
            raise SetupError(f"{problem}. Use an id from `octitui keys list`.")
        (database := await self.database()).write(
            "UPDATE keys SET status = ? WHERE id = ?", status, found[0].id
        )
        await database.commit()
        return found[0]

    async def active(self, token: str = "", key_id: str = "") -> Key:
        key = next(iter(await self._where("hash = ? OR id = ?", _hash(token), key_id)), None)
        if key and key.status == "pending":
            raise RefusedError(401, "This key waits for the approval of the server's owner.")
        if not key or key.status != "active":
            raise RefusedError(
                401, "Send a valid key, as Authorization: Bearer <key> or X-API-Key."
            )
        return key

    async def count(self, key: Key) -> None:
        """One request against the key's limits."""
        if key.used_today >= key.terms.per_day:
            raise RefusedError(
                402, f"This key has used its {key.terms.per_day} requests for the day (UTC)."
            )
        self.pace(key.id, key.terms.per_minute)
        update = "UPDATE keys SET used = iif(day = ?1, used + 1, 1), day = ?1 WHERE id = ?2"
        (await self.database()).write(update, _today(), key.id)

    def pace(self, who: str, per_minute: int) -> None:
        recent, now = self._recent[who], time.monotonic()
        while recent and recent[0] <= now - 60:
            recent.popleft()
        if len(recent) >= per_minute:
            wait = math.ceil(recent[0] + 60 - now)
            raise RefusedError(429, f"Over {per_minute} requests a minute. Wait {wait} s.", wait)
        recent.append(now)
