"""Merges the two searches into one list of hits."""

import heapq
from collections.abc import Mapping
from typing import Literal, NamedTuple

from octitui.knowledge.store import Store, as_array

Mode = Literal["hybrid", "semantic", "keyword"]
CANDIDATES = 50  # from each search
KEYWORD_SHARE = 0.2  # see benchmarks/retrieval.py


class Hit(NamedTuple):
    path: str
    line: int
    page: int
    trail: str
    text: str
    score: float
    stamp: str  # of the file when it was indexed

    @property
    def place(self) -> str:
        """What follows the path in a citation."""
        return f":{self.line}" if self.line else f", page {self.page}" if self.page else ""


def merged(
    words: Mapping[int, float], cosines: Mapping[int, float], share: float = KEYWORD_SHARE
) -> dict[int, float]:
    """A weighted sum. Unlike ranks, scores tell a weak best match from a strong one."""
    # A passage that missed a full list can have scored up to that list's last.
    floor = min(words.values()) / 2 if len(words) >= CANDIDATES else 0
    # One that is not embedded yet is taken to be as near as the typical candidate.
    typical = sum(cosines.values()) / len(cosines) if cosines else 0
    return {
        passage: share * words.get(passage, floor) + (1 - share) * cosines.get(passage, typical)
        for passage in words.keys() | cosines.keys()
    }


async def best(store: Store, scores: Mapping[int, float], limit: int) -> list[Hit]:
    chosen = heapq.nlargest(limit, scores, key=lambda passage: (scores[passage], -passage))
    rows = await store.database.read(
        """SELECT passages.id, stamp, path, line, page, trail, text
        FROM passages JOIN files ON files.id = file
        WHERE passages.id IN (SELECT value FROM json_each(?))""",
        as_array(chosen),
    )
    hits = {row[0]: Hit._make((*row[2:], round(scores[row[0]], 4), row[1])) for row in rows}
    return [hits[passage] for passage in chosen if passage in hits]
