"""Search by words, with BM25. What the user types is never FTS5 syntax."""

import math
import re
import unicodedata
from itertools import accumulate, pairwise

import regex

from octitui.journal.database import Database

MAX_TERMS = 24
MAX_SCORED = 2000  # passages. Scoring is the cost, so the commonest words only add to a score.
HEADING_WEIGHT = 2.0
_UNSPACED = (
    "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese, Korean
)
STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can
    could d did do does doesn doing don for from get had has have he her here him his how i if in
    into is isn it its just ll m me more most my no nor not of on or our out over re s she should
    so some such t than that the their them then there these they this those to too under up us ve
    very was we were what when where which while who whom why will with would you your""".split()  # noqa: SIM905
)


def searchable(text: str) -> str:
    """With ligatures undone, and each character of a script without spaces as a word."""
    if text.isascii():
        return text
    return re.sub(f"[{_UNSPACED}]", r" \g<0> ", unicodedata.normalize("NFKC", text))


def terms(query: str) -> list[str]:
    """Each in quotes, which leaves FTS5 nothing to interpret."""
    text, words = unicodedata.normalize("NFKC", query).lower(), []
    for run in re.findall(f"[{_UNSPACED}]+", text):
        words += list(map(" ".join, pairwise(run))) or [run]
    text = re.sub(f"[{_UNSPACED}]", " ", text)
    words += [word for word in regex.findall(r"[\w\p{M}]+", text) if word.strip("_")]
    joined = re.findall(r"\b\w+(?:[.:/-]\w+)+", text)  # "os.path" also counts as a whole
    telling = [word for word in words if word not in STOP_WORDS] + joined
    return [f'"{word}"' for word in dict.fromkeys(telling or words)][:MAX_TERMS]


async def match(database: Database, query: str, limit: int, scope: str = "") -> dict[int, float]:
    """The best passages by id. A score near 1 means that every word is there.

    `scope` is a JSON list of the only ids to consider.
    """
    counting = "SELECT count(*) FROM words WHERE words MATCH ?"
    counts = {term: n for term in terms(query) for (n,) in await database.read(counting, term)}
    if not (present := sorted(filter(counts.get, counts), key=counts.__getitem__)):
        return {}
    rare = sum(n <= MAX_SCORED for n in accumulate(map(counts.__getitem__, present)))
    found: dict[int, float] = {}

    async def rank(expression: str, among: str = "", *values: str) -> None:
        # The plus keeps SQLite from looking each candidate up, which would start BM25 anew.
        only = f"AND +rowid IN ({among})" if among else ""
        ranking = f"""SELECT rowid, -bm25(words, {HEADING_WEIGHT}, 1) AS score FROM words
            WHERE words MATCH ? {only} ORDER BY score DESC LIMIT ?"""
        for passage, score in await database.read(ranking, expression, *values, limit):
            found[passage] = max(score, found.get(passage, 0))

    if scope:
        await rank(" OR ".join(present), "SELECT value FROM json_each(?)", scope)
    elif rare:
        rarest, others = " OR ".join(present[:rare]), " OR ".join(present[rare:])
        await rank(rarest)
        if others:
            await rank(f"({rarest}) AND ({others})")
    else:  # every word is common: those that have them all, or else the most telling
        some = f"SELECT rowid FROM words WHERE words MATCH ? LIMIT {MAX_SCORED}"
        for expression in dict.fromkeys(" AND ".join(present[:n]) for n in (MAX_TERMS, 2, 1)):
            if len(found) < limit:
                await rank(expression, some, expression)
    [(total,)] = await database.read("SELECT total(passages) FROM files")
    # FTS5's own weight of each word, which is about what one mention of it scores.
    weights = (math.log(max(1.000001, (total - n + 0.5) / (n + 0.5))) for n in counts.values())
    full = sum(weights)
    return {passage: score / full for passage, score in found.items()}
