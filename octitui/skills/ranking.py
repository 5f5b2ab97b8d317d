"""Scores every skill for a request, by meaning, by words, by past use and by rating."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from octitui.models.embedded.encoder import unit
from octitui.models.embeddings import Vectors
from octitui.skills.keywords import Keywords, content_words
from octitui.skills.records import UNUSED_RATING, Usage
from octitui.skills.skill import Match, Skill

WORD_WEIGHT, WORD_HALF = 0.2, 10
USE_WEIGHT, USE_HALF = 0.2, 2  # without this handicap, used skills crowd out the others
RATING_WEIGHT = 0.05
BUNDLED_HANDICAP = 0.05  # in a close call, the skill that the user chose to install wins
DESCRIPTION_WEIGHT = 2  # in past requests
FEW_CHANGES, SHORT = 20, 200
Scores = NDArray[np.float64]


class Card(NamedTuple):
    """All that a skill is ranked by."""

    skill: Skill
    confirmed: tuple[str, ...] = ()
    rating: float = UNUSED_RATING

    @classmethod
    def of(cls, skill: Skill, usage: Usage) -> "Card":
        return cls(skill, usage.confirmed.get(skill.name, ()), usage.of(skill.name).rating)

    @property
    def heading(self) -> str:
        skill = self.skill
        labels = ", ".join((*skill.tags, *skill.triggers))
        return f"{skill.name.replace('-', ' ')}: {skill.description} {labels}".rstrip()

    @property
    def requests(self) -> tuple[str, ...]:
        return *self.skill.examples, *self.confirmed

    @property
    def text(self) -> str:
        return "\n".join((self.heading, *self.requests))

    @property
    def standing(self) -> tuple[float, float]:
        """What its score gains by its rating and its source, and what it loses by its use."""
        uses = len(self.confirmed) + len(self.skill.examples)
        favour = RATING_WEIGHT * (self.rating - UNUSED_RATING)
        return favour - BUNDLED_HANDICAP * self.skill.is_bundled, -USE_WEIGHT * uses / (
            uses + USE_HALF
        )

    @property
    def digest(self) -> bytes:
        return blake2b(self.text.encode(errors="replace"), digest_size=16).digest()

    def to_embed(self) -> list[str]:
        """A short description goes in three forms, which evens out the accidents of its wording."""
        forms = [self.heading]
        if len(self.heading) <= SHORT:
            forms += [self.skill.description, " ".join(content_words(self.heading))]
        return [*forms, *self.requests]

    def blend(self, embedded: Vectors) -> Vectors:
        """Its vector, from those of `to_embed`."""
        forms, requests = np.split(embedded, [len(embedded) - len(self.requests)])
        return unit(DESCRIPTION_WEIGHT * unit(forms.sum(axis=0)) + requests.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Index:
    cards: Sequence[Card]
    keywords: Keywords
    standings: Scores  # a row of `Card.standing` for each
    vectors: "Vectors | None" = None
    model: str = ""  # that made the vectors
    problem: str = ""  # why there are none

    @classmethod
    def of(cls, cards: Sequence[Card], old: "Index | None") -> "Index":
        """With keywords only. Those of `old` are used again if little has changed."""
        standings = np.array([card.standing for card in cards]).reshape(-1, 2)
        if old and len(cards) == len(old.cards):
            changed = [row for row, card in enumerate(cards) if card != old.cards[row]]
            if len(changed) <= FEW_CHANGES:
                keywords = old.keywords
                for row in changed:
                    keywords = keywords.with_row(row, cards[row].text)
                return cls(cards, keywords, standings)
        return cls(cards, Keywords([card.text for card in cards]), standings)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {card.skill.name: row for row, card in enumerate(self.cards)}

    def with_card(self, card: Card, vector: "Vectors | None", instead_of: str = "") -> "Index":
        """A copy with the card in the place of the skill of its name, or of `instead_of`."""
        row = self.rows.get(instead_of, self.rows.get(card.skill.name, len(self.cards)))
        vectors = None
        if self.vectors is not None and vector is not None:
            vectors = np.vstack([self.vectors[:row], vector, self.vectors[row + 1 :]])
        cards = [*self.cards[:row], card, *self.cards[row + 1 :]]
        keywords = self.keywords.with_row(row, card.text)
        standings = np.vstack([self.standings[:row], card.standing, self.standings[row + 1 :]])
        return replace(self, cards=cards, keywords=keywords, standings=standings, vectors=vectors)

    def scores(self, query: str, vector: "Vectors | None", weight: float = WORD_WEIGHT) -> Scores:
        """With no vector, a skill that shares no word with the query scores 0."""
        words, (favour, use) = self.keywords.scores(query), self.standings.T
        words /= words + WORD_HALF
        if self.vectors is None or vector is None:
            scores: Scores = np.where(words > 0, np.maximum(words + WORD_WEIGHT * favour, 0.001), 0)
        else:
            scores = self.likeness(vector) + weight * words + favour + use
        return scores

    def likeness(self, vector: Vectors) -> Scores:
        """Not by matmul: for one vector, waking its threads costs more than they save."""
        assert self.vectors is not None
        cosines: Scores = np.vecdot(self.vectors, vector)
        return cosines

    def best(self, scores: Scores, limit: int, among: Collection[str] | None = None) -> list[Match]:
        matches: list[Match] = []
        rows = np.arange(len(scores))
        if among is None and limit < len(scores):  # sorting them all would take most of the time
            rows = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
        for row in rows[np.argsort(-scores[rows], kind="stable")]:
            if len(matches) == limit or not scores[row]:
                break
            if among is None or self.cards[row].skill.name in among:
                matches.append(Match(self.cards[row].skill, float(scores[row])))
        return matches
