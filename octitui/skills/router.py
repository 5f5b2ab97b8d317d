"""Keeps the index in step with the library and with use, and ranks skills with it."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from octitui.errors import OctituiError
from octitui.models.embedded.server import Progress, ignore_progress
from octitui.models.embeddings import DEFAULT_MODEL, Embedder, Vectors
from octitui.skills.keywords import is_foreign
from octitui.skills.library import Library
from octitui.skills.ranking import WORD_WEIGHT, Card, Index, Scores
from octitui.skills.records import Records
from octitui.skills.skill import Match, Skill

FLOOR = 0.2  # a skill that scores less has nothing to do with the request
FOREIGN_WORD_WEIGHT = 0.6
SAVED_TOGETHER, REMEMBERED_TEXTS, MAX_QUERY = 32, 2000, 4000
BY_KEYWORDS = "Skills are ranked by keywords only."


class Ranking(NamedTuple):
    source: Index
    scores: Scores
    problem: str  # why it is by keywords only, if it is
    is_foreign: bool

    @property
    def floor(self) -> float:
        """The scale of other models' scores is not known."""
        return FLOOR if self.source.model == DEFAULT_MODEL and not self.problem else 0

    def best(self, limit: int, among: Collection[str] | None = None) -> list[Match]:
        return self.source.best(self.scores, limit, among)

    def score_of(self, name: str) -> float:
        return float(self.scores[self.source.rows[name]])

    def place_of(self, name: str) -> int | None:
        """From 1. None if it scores too little to be offered."""
        score = self.score_of(name)
        return int((self.scores > score).sum()) + 1 if score > self.floor else None


class Router:
    def __init__(self, library: Library, records: Records, embedder: Embedder) -> None:
        self._library, self._records, self._embedder = library, records, embedder
        self._basis: tuple[object, object] = None, None
        self._plain: Index | None = None
        self._full: Index | None = None
        self._building = asyncio.Lock()
        self._embedding: asyncio.Task[Index] | None = None
        self._stored: tuple[str, dict[bytes, bytes]] = "", {}
        self._remembered: dict[tuple[str, str], Vectors] = {}

    async def keywords(self) -> Index:
        """An index that needs no embedding model."""
        async with self._building:
            shelf, usage = await self._library.shelf(), await self._records.usage()
            if not self._plain or self._basis[0] is not shelf or self._basis[1] is not usage:
                offered = (skill for skill in shelf.usable.values() if skill.for_models)
                self._plain = await asyncio.to_thread(
                    lambda: Index.of([Card.of(skill, usage) for skill in offered], self._plain)
                )
                self._basis = shelf, usage
            return self._plain

    async def index(
        self, progress: Progress = ignore_progress, patience: float | None = None
    ) -> Index:
        """After `patience` seconds it makes do with keywords, and embedding goes on."""
        while True:
            plain, full = await self.keywords(), self._full
            if full and full.cards is plain.cards and full.model == self._embedder.name:
                return full
            if not plain.cards:
                return plain
            if not self._embedder.is_available:
                fix = "To rank by meaning too, run `octitui onboard --skills`, or /skill-index."
                return replace(plain, problem=f"{BY_KEYWORDS} {fix}")
            if not self._embedding or self._embedding.done():
                self._embedding = asyncio.create_task(self._with_vectors(plain, progress))
            done, _ = await asyncio.wait([self._embedding], timeout=patience)
            if not done:
                return replace(plain, problem="Until they are indexed, skills rank by keywords.")
            if (built := done.pop().result()).problem:
                return built

    async def _with_vectors(self, plain: Index, progress: Progress) -> Index:
        model = self._embedder.name
        try:
            if self._stored[0] != model:
                self._stored = model, await self._records.vectors(model)
            digests = await asyncio.to_thread(lambda: [card.digest for card in plain.cards])
            stored = self._stored[1]
            new = [pair for pair in zip(digests, plain.cards, strict=True) if pair[0] not in stored]
            for start in range(0, len(new), SAVED_TOGETHER):
                if len(new) > SAVED_TOGETHER:
                    progress(f"Indexing skills: {start:,} of {len(new):,}", 0, 0)
                await self._embed_cards(model, dict(new[start : start + SAVED_TOGETHER]))
        except OctituiError as error:
            return replace(plain, problem=f"{BY_KEYWORDS} {error}")
        rows = [stored[digest] for digest in digests]
        if len(set(map(len, rows))) > 1:
            return self._start_over(plain)
        vectors = np.frombuffer(b"".join(rows), np.float32).reshape(len(rows), -1)
        self._full = replace(plain, vectors=vectors, model=model)
        return self._full

    def _start_over(self, index: Index) -> Index:
        """A server may put another model behind the same name."""
        self._stored, self._remembered, self._full = (self._embedder.name, {}), {}, None
        problem = f"{BY_KEYWORDS} The embedding model has changed, so they are indexed anew."
        return replace(index, vectors=None, problem=problem)

    async def _embed_cards(self, model: str, cards: dict[bytes, Card]) -> None:
        texts = [card.to_embed() for card in cards.values()]
        embedded = await self._embedder.embed([text for own in texts for text in own])
        parts = np.split(embedded, np.cumsum([len(own) for own in texts])[:-1])
        made = {
            digest: card.blend(part).tobytes()
            for (digest, card), part in zip(cards.items(), parts, strict=True)
        }
        owners = (repr(card.skill.path) for card in cards.values())
        await self._records.save_vectors(model, zip(owners, made, made.values(), strict=True))
        self._stored[1].update(made)

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        """The workbench asks for the same few texts at every key."""
        model, known = self._embedder.name, self._remembered
        if len(known) > REMEMBERED_TEXTS:
            known = self._remembered = {}
        if new := list({text for text in texts if (model, text) not in known}):
            known |= zip(
                ((model, text) for text in new), await self._embedder.embed(new), strict=True
            )
        return np.array([known[model, text] for text in texts])

    async def with_draft(
        self, index: Index, draft: Skill, instead_of: str = "", learned: bool = True
    ) -> Index:
        """The index as it would be with this skill saved. `learned` keeps its past requests."""
        card = Card.of(draft, self._records.latest)
        card, vector = card if learned else card._replace(confirmed=()), None
        if index.vectors is not None:
            try:
                vector = card.blend(await self._embed(card.to_embed()))
            except OctituiError as error:
                index = replace(index, problem=f"{BY_KEYWORDS} {error}")
        return index.with_card(card, vector, instead_of)

    async def rank(self, query: str, index: Index | None = None) -> Ranking:
        index, query, vector = index or await self.index(), query[:MAX_QUERY], None
        problem = index.problem
        if index.vectors is not None:
            try:
                [vector] = await self._embed([query])
            except OctituiError as error:
                problem = f"{BY_KEYWORDS} {error}"
            if vector is not None and len(vector) != index.vectors.shape[1]:
                return await self.rank(query, self._start_over(index))
        # The default model reads English only, so in another script the words count for more.
        foreign = is_foreign(query)
        weight = FOREIGN_WORD_WEIGHT if foreign and index.model == DEFAULT_MODEL else WORD_WEIGHT
        return Ranking(index, index.scores(query, vector, weight), problem, foreign)

    async def close(self) -> None:
        if self._embedding:
            self._embedding.cancel()
            with suppress(asyncio.CancelledError):
                await self._embedding
