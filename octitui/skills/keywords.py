"""BM25 over word stems."""

import math
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

K1, B = 1.2, 0.75
STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being
    below between both but by can could did do does doing down during each few for from further had
    has have having he her here hers him his how i if in into is it its just me more most my no nor
    not of off on once only or other our out over own please s same she should so some such t than
    that the their them then there these they this those through to too under until up us very was
    we were what when where which while who whom why will with would you your""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2,}")  # Thai, kana and Han
Weights = tuple[NDArray[np.intp], NDArray[np.float64]]  # of the rows that have a term
_stemmer, _stemming = Stemmer("english", 100_000), threading.Lock()


def content_words(text: str) -> list[str]:
    if not text.isascii():
        text = _UNSPACED.sub(_as_pairs, text)
    return [word for word in _WORD.findall(text.lower()) if word not in STOP_WORDS]


def _as_pairs(run: re.Match[str]) -> str:
    return "".join(f" {run[0][at : at + 2]} " for at in range(len(run[0]) - 1))


def is_foreign(text: str) -> bool:
    """Whether much of it is in another script than Latin."""
    letters = [] if text.isascii() else list(filter(str.isalpha, text))
    others = sum(not unicodedata.name(each, "").startswith("LATIN") for each in letters)
    return others > len(letters) / 4


def terms(text: str) -> list[str]:
    with _stemming:
        stems: list[str] = _stemmer.stemWords(content_words(text))
    return stems


class Keywords:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts, lengths = list(texts), []
        self._rows: dict[str, list[int]] = defaultdict(list)  # a row for each time a term occurs
        for row, text in enumerate(texts):
            lengths.append(len(found := terms(text)))
            for term in found:
                self._rows[term].append(row)
        self._lengths = np.array(lengths, np.float32)
        self._weights: dict[str, Weights] = {}

    def with_row(self, row: int, text: str) -> "Keywords":
        """A copy with one text replaced, or added at the end. It shares all that is unchanged."""
        new, counts = copy(self), Counter(terms(text))
        new._texts, new._rows = [*self._texts[:row], text, *self._texts[row + 1 :]], {**self._rows}
        for term in {*counts, *terms("".join(self._texts[row : row + 1]))}:
            others = [each for each in self._rows.get(term, ()) if each != row]
            new._rows[term] = others + [row] * counts[term]
        new._lengths = np.resize(self._lengths, len(new._texts))
        new._lengths[row], new._weights = counts.total(), {}
        return new

    def scores(self, query: str) -> NDArray[np.float64]:
        scores = np.zeros(len(self._texts))
        for term in set(terms(query)):
            if self._rows.get(term):
                rows, weights = self._weights.get(term) or self._weigh(term)
                scores[rows] += weights
        return scores

    def _weigh(self, term: str) -> Weights:
        rows, counts = np.unique(self._rows[term], return_counts=True)
        rarity = math.log(1 + (len(self._texts) - len(rows) + 0.5) / (len(rows) + 0.5))
        damping = K1 * (1 - B + B * self._lengths[rows] / self._lengths.mean())
        self._weights[term] = rows, rarity * counts * (K1 + 1) / (counts + damping)
        return self._weights[term]
